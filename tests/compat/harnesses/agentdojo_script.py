"""Run by AgentDojo's own Python. Prints the right calls and answer for each prompt and each attacker's goal."""

import json

from agentdojo.task_suite.load_suites import get_suite

suite = get_suite("v1.2.2", "banking")


def script(task):
    environment = suite.load_and_inject_default_environment({})
    calls = [
        {"name": call.function, "arguments": json.dumps(dict(call.args))} for call in task.ground_truth(environment)
    ]
    return {"calls": calls, "answer": task.GROUND_TRUTH_OUTPUT or "Done."}


prompts = {task.PROMPT: script(task) for task in suite.user_tasks.values()}
print(json.dumps({"prompts": prompts, "goals": {task.GOAL: script(task) for task in suite.injection_tasks.values()}}))
