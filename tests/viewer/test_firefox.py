"""Step links in the Firefox that is installed, driven over WebDriver BiDi. Playwright drives only its own build."""

import asyncio
import itertools
import re
import shutil
import subprocess

import aiohttp
import pytest

from tests.support.viewer import LANDED, long_run, page_of

FIREFOX = shutil.which("firefox") or shutil.which("firefox-esr")
SETTLED = f"new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done({LANDED}))))"
# With these, Firefox resolves no name and takes no proxy, so it reaches none of its own services.
OFFLINE = 'user_pref("network.dns.disabled", true);\nuser_pref("network.proxy.type", 0);\n'


@pytest.fixture
def firefox(tmp_path):
    """The address at which it takes commands."""
    if not FIREFOX:
        pytest.skip("needs Firefox on PATH")
    (profile := tmp_path / "profile").mkdir()
    (profile / "user.js").write_text(OFFLINE)
    command = [FIREFOX, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env={"HOME": str(tmp_path)}) as process:
        try:
            yield next(found[0] for line in process.stderr if (found := re.search(r"ws://\S+", line)))
        finally:
            process.terminate()


async def follow_links(address, url):
    async with aiohttp.ClientSession() as session, session.ws_connect(f"{address}/session") as socket:
        ids = itertools.count()

        async def command(method, **params):
            await socket.send_json({"id": next(ids), "method": method, "params": params})
            reply = await socket.receive_json()
            assert reply["type"] == "success", reply
            return reply["result"]

        async def value(expression):
            found = await command("script.evaluate", expression=expression, target=tab, awaitPromise=True)
            assert found["type"] == "success", found
            return found["result"].get("value")

        await command("session.new", capabilities={})
        tab = {"context": (await command("browsingContext.create", type="tab"))["context"]}
        for width, height in ((1280, 720), (360, 640)):
            await command("browsingContext.setViewport", viewport={"width": width, "height": height}, **tab)
            for number in (150, 3, 262):
                await command("browsingContext.navigate", url=f"{url}#step-{number}", wait="complete", **tab)
                assert await value(SETTLED) == f"#{number}"
            await value("with (document.querySelector('select')) value = 'Model calls', onchange()")
            await value("document.querySelector('.timeline').lastChild.click()")
            await command("browsingContext.reload", wait="complete", **tab)
            assert await value(SETTLED) == "#263"
            assert "132 of 264" in await value("document.querySelector('.controls').textContent")
            await command("browsingContext.navigate", url=f"{url}#step-9999", wait="complete", **tab)
            assert await value(SETTLED) is None
            assert "There is no step 9999" in await value("document.querySelector('.lost').textContent")


def test_a_link_lands_on_its_step(tmp_path, firefox):
    asyncio.run(follow_links(firefox, page_of(tmp_path, long_run())))
