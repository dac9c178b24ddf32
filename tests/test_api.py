"""`retape.Run`."""

import asyncio
import os
import subprocess
import sys

import openai
import pytest

import retape as package
from retape import RetapeError, Run, RunFailedError
from tests.support.cli import TOKEN, send
from tests.support.servers import chat_completion

QUESTION = {"model": "m", "messages": [{"role": "user", "content": "hi"}]}


@pytest.fixture(autouse=True)
def recorded(retape, upstream, monkeypatch):
    monkeypatch.chdir(retape.folder)
    service = upstream(lambda h: h.reply(chat_completion(f"answer {h.number}")))
    before = dict(os.environ)
    with Run("one.yaml", mode="record", upstreams={"openai": service.url}) as run:
        send(run.url + "/openai/chat/completions", json=QUESTION)
        assert (run.trace["counts"]["recorded"], dict(os.environ)) == (1, before)
    service.stop()


def client(run, kind=openai.OpenAI):
    return kind(base_url=run.env["OPENAI_BASE_URL"], api_key=run.env["OPENAI_API_KEY"])


@pytest.mark.parametrize("remote", [False, True])
def test_a_run_works_from_sync_and_async_code_in_process_or_on_a_server(retape, remote):
    where = {"server": retape.serve().url, "token": TOKEN} if remote else {}
    profile = retape.write("mine.yaml", "rules: [{fault: rate_limit, retry_after: 0.01, attempts: 1}]")
    with Run(cassette="one.yaml", faults=profile, seed=3, labels={"n": 1}, **where) as run:
        assert client(run).chat.completions.create(**QUESTION).choices[0].message.content == "answer 1"
    run.check()
    assert [step["status"] for step in run.trace["steps"]] == [429, 200]
    assert (run.trace["manifest"]["seed"], run.trace["manifest"]["labels"]) == (3, {"n": "1"})

    async def task(seed):
        async with (
            Run("one.yaml", mode={"openai": "replay"}, seed=seed, **where) as run,
            client(run, openai.AsyncOpenAI) as agent,
        ):
            await agent.chat.completions.create(**QUESTION)
        return run.trace["steps"][0]["llm"]["text"]

    async def main():
        return await asyncio.gather(*map(task, range(3)))

    assert asyncio.run(main()) == ["answer 1"] * 3


@pytest.mark.parametrize("remote", [False, True])
def test_a_swallowed_miss_warns_and_check_raises_it(retape, remote):
    where = {"server": retape.serve().url, "token": TOKEN} if remote else {}
    with pytest.warns(UserWarning, match="1 missed"), Run("one.yaml", **where) as run:
        send(run.url + "/openai/chat/completions", json={**QUESTION, "model": "other"})
    with pytest.raises(RunFailedError, match=r"\$\.model: \[-m-\]\{\+other\+\}"):
        run.check()


def test_a_block_that_raises_replaces_nothing(retape, upstream):
    before = (retape.folder / "one.yaml").read_bytes()
    with pytest.raises(ZeroDivisionError), Run("one.yaml", mode="record", upstreams={"openai": upstream().url}) as run:
        send(run.url + "/openai/models")
        _ = 1 / 0
    assert (retape.folder / "one.yaml").read_bytes() == before


def test_mistakes_raise_one_clear_error(retape):
    server = retape.serve().url
    for options, expected in [
        ({"cassette": "none.yaml"}, "there is no cassette at .*none.yaml"),
        ({"mode": "repaly"}, "Did you mean `replay`"),
        ({"faults": {"rules": [{"fault": "eror"}]}}, "Did you mean `error`"),
        ({"seed": "7"}, "seed"),
        ({"upstreams": {"a": 5}}, "upstreams"),
        ({"cassette": 5}, "cassette"),
        ({"server": server, "token": "wrong"}, "401"),
    ]:
        with pytest.raises(RetapeError, match=expected), Run(**{"cassette": "one.yaml", **options}):
            pass
    with pytest.raises(RetapeError, match="has not started"):
        _ = Run().url
    assert package.__all__ == ["RetapeError", "Run", "RunFailedError", "__version__", "tool"]


def test_a_run_works_in_a_forked_child_and_across_a_change_of_folder(retape, upstream):
    code = (
        "import os, multiprocessing, urllib.request, retape\n"
        "def task(name):\n"
        f"    with retape.Run(name, mode='record', upstreams=dict(api='{upstream().url}')) as run:\n"
        "        urllib.request.urlopen(run.url + '/api/x')\n"
        "        os.makedirs('sub', exist_ok=True); os.chdir('sub')\n"
        "task('parent.yaml')\n"
        "child = multiprocessing.get_context('fork').Process(target=task, args=['child.yaml'])\n"
        "child.start(); child.join()\n"
    )
    subprocess.run([sys.executable, "-c", code], env=retape.env, check=True)
    assert [(retape.folder / name).exists() for name in ("parent.yaml", "sub/child.yaml")] == [True, True]
