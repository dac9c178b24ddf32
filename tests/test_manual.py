"""The tutorial is followed in a shell, and the other pages are checked against the code."""

import ast
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests import ROOT

TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")


@pytest.mark.skipif(not shutil.which("bash"), reason="the tutorial's commands need bash")
def test_the_tutorial_does_what_it_says(retape):
    shutil.copytree(ROOT / "examples" / "tutorial", retape.folder / "clone" / "examples" / "tutorial")
    env = retape.env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{retape.env['PATH']}"}
    project, output, outputs, url = retape.folder / "refunds", "", "", "http://127.0.0.1:8700"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}

    def run(line):
        shell.stdin.write(f"{line}\nprintf '\\nstatus %s\\n' $?\n")
        shell.stdin.flush()
        said = ""
        while not (last := shell.stdout.readline()).startswith("status "):
            assert last, said
            said += last
        expected = re.findall(r"exits with (\d)", line) or ["0"]
        assert last.split()[1:] == expected, line + said
        return said

    with subprocess.Popen(["bash"], cwd=retape.folder / "clone", env=env, start_new_session=True, **pipes) as shell:
        retape.adopt(shell)
        for before, language, block in re.findall(
            r"([^\n]*)\n\n```(\w+)\n(.*?)^```", TUTORIAL, re.DOTALL | re.MULTILINE
        ):
            if language == "sh":
                output = ""
                for line in (line for line in block.splitlines() if not line.startswith("pip install")):
                    if line == "python staging.py &":  # on a free port
                        url = run("mkfifo ../url; python staging.py 0 >../url & head -1 ../url").strip()
                    else:
                        output += run(line.replace("http://127.0.0.1:8700", url))
                outputs += output
            elif language == "text":
                assert [line for line in block.splitlines() if line not in output] == [], output
            elif language == "yaml":
                file = project / re.findall(r"`([^`]+)`", before)[-1]
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(block.replace("http://127.0.0.1:8700", url))
            else:
                old, new = ("".join(line[1:] for line in block.splitlines(True) if line[0] == sign) for sign in "-+")
                source = (project / "agent.py").read_text()
                assert source.count(old) == 1
                (project / "agent.py").write_text(source.replace(old, new))
        steps = yaml.safe_load((project / ".github/workflows/agent.yml").read_text())["jobs"]["explore"]["steps"]
        run("git checkout-index --all --prefix=../checkout/ && cd ../checkout")
        for step in (step for step in steps if step.get("run", "").startswith("retape")):
            run(step["run"])
        shell.stdin.close()

    assert (retape.folder / "checkout" / "report.html").exists()
    shown = re.search(r"```console\n.*?\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    assert [line for line in shown.splitlines() if line not in outputs] == []


def test_the_generated_pages_are_current():
    pages = runpy.run_path(str(ROOT / "docs" / "generate.py"))["pages"]()

    assert [path.name for path, text in pages.items() if path.read_text(encoding="utf-8") != text] == [], "make docs"


def test_each_message_in_troubleshooting_is_one_that_retape_has():
    nodes = (node for file in (ROOT / "retape").rglob("*.py") for node in ast.walk(ast.parse(file.read_bytes())))
    texts = "\n".join(node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    messages = re.findall(r"^### `(.*)`$", (ROOT / "docs" / "troubleshooting.md").read_text(encoding="utf-8"), re.M)

    assert len(messages) > 20
    assert [message for message in messages if message not in texts] == []
