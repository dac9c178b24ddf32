"""The map of `retape explore`."""

from playwright.sync_api import expect

from tests.support.cli import python
from tests.support.viewer import PHONE, fits

# It tries /zebra again, but not /apple. After that it makes one more call, so the fault is not at the last step.
AGENT = python(
    "url = env['API_BASE_URL']\n"
    "for _ in range(3):\n"
    "    if get(url + '/zebra') == 'ok': break\n"
    "answer = get(url + '/apple'); get(url + '/end'); print(answer)"
)


def test_the_map_groups_failures_and_a_cell_opens_its_run_where_the_fault_struck(retape, page):
    retape.write(
        "s.yaml", "{id: <b>a, input: '', expected_answer: ok, mocks: [{when: {upstream: api}, reply: {text: ok}}]}"
    )
    retape.write("f.yaml", "rules: [{fault: error}, {fault: unauthorized}]")
    retape.run(
        "explore", "s.yaml", "--faults", "f.yaml", "--depth", "2", "--budget", "12", "--html", "out.html", *AGENT
    )
    page.set_viewport_size(PHONE)
    page.goto((retape.folder / "out.html").as_uri())
    single = page.locator(".map").first
    expect(single.locator("th")).to_contain_text(["Call", "error", "unauthorized", "/zebra", "/apple", "/end"])
    expect(single.locator(".cell")).to_have_text(["✓", "✓", "✗1", "✗1", "✓", "✓"])
    expect(page.locator("section", has_text="Failures by cause")).to_contain_text(
        "Cause 1: wrong answer after error or unauthorized on"
    )
    expect(page.locator(".explored h3").first).to_contain_text("After error on")
    expect(page.locator(".explored")).to_contain_text("untried")
    assert fits(page)

    for position, step, fault in ((1, 0, "unauthorized"), (2, 1, "error")):
        single.locator(".cell").nth(position).click()
        expect(page.locator(f"#step-{step}.chosen")).to_contain_text(f"Fault: {fault}")
        page.go_back()
    page.get_by_role("link", name="Show on the map").first.click()
    page.reload()
    expect(page.locator(".cell:not([hidden])")).to_have_text(["✗1", "✗1"])
