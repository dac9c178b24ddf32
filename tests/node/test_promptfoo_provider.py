"""The provider for promptfoo, called as promptfoo calls it."""

import json
import shutil
import subprocess
import sys

import pytest

from tests import ROOT
from tests.support.cli import python
from tests.support.servers import chat_completion

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
AGENT = python("""
import json
for text in env["RETAPE_INPUT"].split():
    asked = {"model": "m", "messages": [{"role": "user", "content": text}], "stream": text == "streamed"}
    get(env["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(asked).encode())
""")
CALL = """
const { default: Provider } = await import(process.argv[1]);
console.log(JSON.stringify(await new Provider({ config: JSON.parse(process.argv[2]) }).callApi(process.argv[3])));
"""


@pytest.mark.parametrize(("prompt", "total"), [("a b", 16), ("a uncounted", None), ("a streamed", None)])
def test_a_total_of_tokens_is_right_or_absent(retape, upstream, prompt, total):
    def answer(handler):
        if handler.got.json["stream"]:
            handler.start_stream("text/event-stream")
            last = {"choices": [{"index": 0, "delta": {"content": "hi"}, "finish_reason": "stop"}]}
            handler.chunk(f"data: {json.dumps(last)}\n\ndata: [DONE]\n\n")
            handler.chunk("")
        else:
            is_counted = handler.got.json["messages"][0]["content"] != "uncounted"
            handler.reply(chat_completion("hi") | ({} if is_counted else {"usage": None}))

    options = ["-u", f"openai={upstream(answer).url}"]
    config = {"command": AGENT[1:], "mode": "live", "options": options, "retape": [sys.executable, "-m", "retape"]}
    provider = (ROOT / "retape/harnesses/promptfoo.mjs").as_uri()

    command = ["node", "--input-type=module", "-e", CALL, provider, json.dumps(config), prompt]
    response = json.loads(subprocess.check_output(command, cwd=retape.folder, env=retape.env))

    assert ("error" in response, response.get("tokenUsage", {}).get("total")) == (False, total), response


def test_a_cassettes_name_holds_no_value_of_a_variable(retape, upstream):
    options = ["-u", f"openai={upstream(lambda handler: handler.reply(chat_completion('hi'))).url}"]
    config = {"command": AGENT[1:], "mode": "record", "options": options, "retape": [sys.executable, "-m", "retape"]}
    provider = (ROOT / "retape/harnesses/promptfoo.mjs").as_uri()
    call = CALL.replace("process.argv[3]", "'hello', { vars: { password: process.argv[3] } }")

    for password in ("sesame1", "sesame2"):
        command = ["node", "--input-type=module", "-e", call, provider, json.dumps(config), password]
        subprocess.run(command, cwd=retape.folder, env=retape.env, check=True)

    names = [file.stem for file in retape.folder.glob("cassettes/promptfoo/*.yaml")]
    assert [name.partition("-")[0] for name in names] == ["password", "password"]
    assert "sesame" not in "".join(names)
