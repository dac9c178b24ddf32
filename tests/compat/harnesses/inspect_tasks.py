"""Run by Inspect's own Python, with the settings of one eval as JSON. Prints what its log holds."""

import json
import sys
import urllib.request
from pathlib import Path

import anyio
from inspect_ai import Task, eval
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log
from inspect_ai.model import ModelAPI, ModelOutput, modelapi
from inspect_ai.scorer import Score, accuracy, includes, model_graded_qa, scorer
from inspect_ai.solver import generate, solver, use_tools
from inspect_ai.tool import tool
from inspect_ai.util import store

from retape.harnesses.inspect_ai import current_run, retaped

given = json.loads(sys.argv[1])
items = given.get("items", ["tea", "jam", "rye"])
arrived = []


@modelapi(name="unroutable")
class Unroutable(ModelAPI):
    async def generate(self, *_, **__):
        Path("model-ran").touch()
        return ModelOutput.from_content("m", "plenty of tea")


@tool
def stock():
    async def execute(item: str):
        """Count an item.

        Args:
            item: Which one.
        """
        with Path("tool-ran").open("a") as file:
            file.write(f"{item}\n")
        store().set("counted", item)
        if given.get("http"):
            url = f"{current_run().url}/shop/items/{item}"
            return await anyio.to_thread.run_sync(lambda: urllib.request.urlopen(url).read().decode())
        return f"plenty of {item}"

    return execute


@solver
def meet():
    """No sample goes on until this many have a run open."""

    async def solve(state, generate):
        arrived.append(state.sample_id)
        while len(arrived) < given.get("together", 1):
            await anyio.sleep(0.01)
        return state

    return solve


@solver
def guess():
    async def solve(state, generate):
        try:
            state = await generate(state)
        except Exception:
            state.output.completion = state.target.text
        return state

    return solve


@scorer(metrics=[accuracy()])
def counted():
    async def score(state, target):
        return Score(value=state.store.get("counted") == state.sample_id)

    return score


def task(name):
    solvers = {"plain": [use_tools(stock()), generate()], "guess": [use_tools(stock()), guess()]}
    solvers["react"] = [react(tools=[stock()], submit=False)]
    scorers = {"includes": includes, "counted": counted, "graded": model_graded_qa}
    return Task(
        name=name,
        dataset=[
            Sample(id=item, input=f"{given.get('ask', 'Count')} {item}", target=f"plenty of {item}") for item in items
        ],
        setup=meet(),
        solver=solvers[given.get("solver", "plain")],
        scorer=[scorers[each]() for each in given.get("scorers", ["includes", "counted"])] or None,
    )


tasks = [retaped(task("shop"), **given["retape"])] if "retape" in given else []
tasks += [task("plain")] if given.get("plain") else []
options = {"model": "openai/m", "max_retries": 0, "fail_on_error": False, **given.get("eval", {})}
if options["model"].startswith("openai/"):
    options["model_args"] = {"responses_api": False}
logs = [read_eval_log(log.location) for log in eval(tasks, display="none", max_tasks=2, **options)]
samples = [
    {
        "task": log.eval.task,
        "id": sample.id,
        "uuid": sample.uuid,
        "epoch": sample.epoch,
        "scores": {name: score.value for name, score in (sample.scores or {}).items()},
        "error": sample.error and sample.error.traceback,
        "warnings": [event.message.message for event in sample.events if event.event == "logger"],
        "retape": sample.metadata.get("retape"),
        "events": [event.data for event in sample.events if event.event == "info" and event.source == "retape"],
    }
    for log in logs
    for sample in log.samples
]
Path("result.json").write_text(json.dumps({"samples": samples, "log": logs[0].model_dump_json()}))
