"""A link opens what its sender saw: after a reload, after a restart, and from a saved file."""

import socket
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.cli import Server, send
from tests.support.viewer import LANDED, long_run, page_of, two_runs


@pytest.mark.parametrize("size", [(1280, 720), (360, 640)], ids=["desktop", "phone"])
def test_a_link_lands_on_its_step(tmp_path, page, size):
    def lands_on(number):
        expect(page.locator(f"#step-{number}.chosen")).to_be_visible()
        page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        assert page.evaluate(LANDED) == f"#{number}"

    page.set_viewport_size({"width": size[0], "height": size[1]})
    url = page_of(tmp_path, long_run())
    for number in (150, 3, 262, 90):
        page.goto(f"{url}#step-{number}")
        lands_on(number)
    assert page.evaluate("document.documentElement.scrollWidth") == size[0]

    page.get_by_label("Filter").select_option("Model calls")
    page.locator("#step-263").scroll_into_view_if_needed()
    page.get_by_role("link", name="#263", exact=True).click()
    page.reload()
    lands_on(263)
    expect(page.locator(".controls")).to_contain_text("132 of 264")
    page.goto(f"{url}#step-9999")
    expect(page.locator(".lost")).to_have_text("There is no step 9999 on this page. The last is step 263.")
    expect(page.locator(".lost")).to_be_in_viewport()
    page.go_back()
    lands_on(263)
    expect(page.get_by_label("Filter")).to_have_value("Model calls")
    expect(page.locator("#step-262")).to_be_hidden()


def test_every_page_is_saved_as_a_file_that_opens_at_the_same_place(retape, upstream, page):
    def save(name):
        with page.expect_download() as download:
            page.get_by_text("Save as a file").click()
        download.value.save_as(retape.folder / name)
        assert secret not in (retape.folder / name).read_text()

    two_runs(retape, upstream)
    with Server(retape.start("view")) as viewer:
        secret = viewer.url.split("/")[-2]
        page.goto(viewer.url)
        page.get_by_role("link", name="cassettes/default.yaml").last.click()
        page.get_by_label("Search").fill("again")
        page.get_by_role("link", name="#3", exact=True).click()
        save("run.html")
        page.get_by_role("link", name="History").click()
        expect(page.locator("h1")).to_have_text("History")
        save("history.html")
    page.goto((retape.folder / "run.html").as_uri())
    expect(page.locator(".step:visible")).to_have_count(1)
    expect(page.locator("#step-3.chosen")).to_have_css("outline-style", "solid")
    expect(page.get_by_role("link", name="History")).to_have_count(0)
    page.goto((retape.folder / "history.html").as_uri())
    expect(page.get_by_text("cassettes/default.yaml")).to_have_count(2)
    expect(page.get_by_role("link", name="cassettes/default.yaml")).to_have_count(0)


def test_the_address_outlasts_a_restart_and_stays_closed(retape, upstream):
    def started(*arguments):
        with Server(retape.start("view", *arguments)) as viewer:
            assert send(viewer.url).status == 200
            assert send(viewer.url, headers={"Host": "evil.example"}).status == 403
            return viewer

    def secret(viewer):
        return urlsplit(viewer.url).path

    with retape.record(upstream()) as server:
        server.send("/api/x")
    first = started()
    [file] = (retape.folder / ".retape" / "view").glob("*.json")
    assert file.stat().st_mode & 0o777 == 0o600
    with Server(retape.start("view")) as again:
        assert again.url == first.url
        assert "will not outlast a restart" in started().stderr
    assert secret(started(retape.cassette)) != secret(first)

    with socket.create_server(("127.0.0.1", urlsplit(first.url).port)):
        moved = started()
    assert "earlier links no longer work" in moved.stderr
    assert secret(moved) != secret(first)
    file.chmod(0o644)
    assert secret(started()) != secret(moved)
    file.write_text("rubbish")
    assert started().url == started().url
