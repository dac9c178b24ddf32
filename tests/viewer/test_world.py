"""The page of a world file."""

import json

from playwright.sync_api import expect

from tests.support.viewer import HOSTILE

EDITED = f"""\ufeff# by hand
format: 1
upstreams:
  shop:
    unrecorded: {{"DELETE /orders/{{id}}": {{}}}}
    routes:
      GET /report:
        does: read
        doubt: {json.dumps(HOSTILE)}
        recorded: [{{inputs: {{}}, answer: {{status: 200, body: {"x" * 300}}}, evidence: day.yaml 4}}]
summary:
  shop GET /report: {{answers: everything}}
"""


def test_a_learned_world_shows_what_each_route_answers_and_why(retape, upstream, page):
    service = upstream(lambda h: h.reply({"id": int(h.path[-1]), "status": f"state {h.path[-1]}"}))
    with retape.record(service, "-c", "orders.yaml") as server:
        for number in (1, 2, 3):
            server.send(f"/api/orders/{number}")
    retape.ok("world", "learn", "orders.yaml", "-o", "world.yaml")
    retape.ok("view", "world.yaml", "-o", "world.html")
    page.goto((retape.folder / "world.html").as_uri())
    route = page.locator("#route-0")
    for text in ("GET /orders/{id}", "by rule", "reads /orders", "records that no recording shows"):
        expect(route).to_contain_text(text)
    expect(route.locator(".evidence")).to_contain_text("orders.yaml")
    expect(route.locator(".evidence")).to_contain_text("3 of its 3 recordings")
    route.get_by_text("Inputs and rules").click()
    route.get_by_role("link", name="/orders", exact=True).click()
    page.wait_for_url("**/*open=route-0*")
    page.reload()
    expect(route.get_by_text("path.id: required")).to_be_visible()
    expect(page.locator(".chosen")).to_contain_text("3 records")
    assert "is a world" in retape.run("diff", "world.yaml", "orders.yaml").stderr


def test_an_edited_world_shows_its_gaps_and_handlers_on_a_phone(retape, page):
    retape.write("retape.yaml", "handlers: {shop: {POST /refund: handlers.py:refund}}")
    retape.ok("view", retape.write("world.yaml", EDITED.replace("\n", "\r\n")), "-o", "world.html")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((retape.folder / "world.html").as_uri() + "#?open=route-0")
    expect(page.locator(".route .badge")).to_have_text(["only as recorded", "answers nothing", "by a handler"])
    expect(page.locator("#route-0")).to_contain_text(f"any other request, because {HOSTILE}")
    expect(page.get_by_text("Evidence: day.yaml 4")).to_be_visible()
    expect(page.locator("#route-0")).not_to_contain_text("everything")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_label("Filter").select_option("Routes with gaps")
    expect(page.locator(".route:visible")).to_have_count(2)


def test_a_mistake_in_a_world_is_named_with_its_line(retape):
    result = retape.run("view", retape.write("world.yaml", EDITED.replace("does: read", "does: peek")), "-o", "w.html")
    assert (result.returncode, "world.yaml:8" in result.stderr) == (2, True)
