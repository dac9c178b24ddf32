"""Why a run failed can be read without opening it, also on a phone."""

from playwright.sync_api import expect

from tests.support.cli import Server, python
from tests.support.viewer import PHONE, fits

SCENARIO = "{id: a, input: '', expected_answer: ok, mocks: [{when: {upstream: api}, reply: {text: ok}}]}"
AGENT = python(
    "import sys\n"
    "if get(env['API_BASE_URL']) != 'ok':\n"
    "    sys.exit('noise ' * 70 + '\\nKeyError: no price')\n"
    "print('ok')"
)


def test_a_crash_names_its_exception_in_the_history_and_among_the_causes(retape, page):
    faults = retape.write("f.yaml", "rules: [{fault: error}]")
    retape.run("explore", retape.write("s.yaml", SCENARIO), "--faults", faults, *AGENT)
    page.set_viewport_size(PHONE)
    with Server(retape.start("view")) as viewer:
        page.goto(viewer.url)
        expect(page.locator(".why")).to_have_text("the agent exited with status 1: KeyError: no price")
        expect(page.locator(".run", has_text="crash")).to_contain_text("1 fault ·")
        page.get_by_role("link", name="its suite").first.click()
        cause = page.locator(".brief")
        expect(cause).to_contain_text("KeyError: no price")
        assert cause.evaluate("node => node.scrollWidth <= node.clientWidth")
        assert fits(page)
        page.get_by_role("link", name="Go to the map").click()
        expect(page.locator(".cell.failed")).to_be_in_viewport()
        page.get_by_role("link", name="1 run in 1 scenario").click()
        expect(page.locator(".cell:not([hidden])")).to_have_count(1)


def test_a_command_that_failed_by_itself_says_so(retape, page):
    retape.run("record", "--trace", "trace.json", *python("raise SystemExit(1)"))
    retape.ok("view", "trace.json", "-o", "out.html")
    page.goto((retape.folder / "out.html").as_uri())
    expect(page.locator("section", has_text="Outcome")).to_contain_text("The command or test itself failed")
