"""Imports Inspect once, which is most of an eval's time. Each line of stdin is then an eval, in a forked process."""

import gc
import json
import os
import runpy
import sys
from importlib import import_module
from pathlib import Path

gc.disable()
for name in ("inspect_ai", "inspect_ai.model._providers.openai", "openai.resources.chat", "retape.api"):
    import_module(name)

for line in sys.stdin:
    folder, env, given = json.loads(line)
    if not (child := os.fork()):
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(env)
        os.dup2(os.open("output.txt", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
        os.dup2(2, 1)
        sys.argv[1:] = [json.dumps(given)]
        runpy.run_path(str(Path(__file__).with_name("inspect_tasks.py")))
        os._exit(0)
    print(os.waitpid(child, 0)[1], flush=True)
