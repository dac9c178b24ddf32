"""The commands that the README shows, taken from it and run in a shell."""

import os
import re
import shutil
import subprocess
import sys
from inspect import getsource
from pathlib import Path
from textwrap import dedent

import pytest

from retape.proxy.pipeline import Pipeline
from tests import ROOT
from tests.support.cli import Server, send

WEATHER = ROOT / "examples" / "weather"
README = (ROOT / "README.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", README, re.DOTALL | re.MULTILINE)


COMMANDS = [line.partition("#")[0].strip() for block in blocks("sh") for line in block.splitlines()]


@pytest.fixture
def shell(retape):
    retape.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{retape.env['PATH']}"

    def run(command, status=0, **env):
        options = {"cwd": retape.folder, "env": retape.env | env, "capture_output": True, "text": True}
        result = subprocess.run(command, shell=True, **options)
        assert result.returncode == status, command + result.stdout + result.stderr
        return result

    return run


@pytest.fixture
def staging():
    with subprocess.Popen([sys.executable, WEATHER / "staging.py"], stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().strip()
        process.kill()


def test_an_agent_is_recorded_replayed_changed_and_viewed(retape, shell, staging):
    agent = Path(shutil.copy(WEATHER / "agent.py", retape.folder))
    keys = {"OPENAI_BASE_URL": f"{staging}/v1", "OPENAI_API_KEY": "the-key-for-staging"}
    record, replay, faulted, show, view, learn, other = (each for each in COMMANDS if each.startswith("retape "))

    said = shell(record.replace("https://staging.weather.example/v2", f"{staging}/weather"), **keys).stdout
    assert ("-4 C in Oslo" in said, shell(replay).stdout, shell(faulted).stdout) == (True, said, said)
    assert retape.trace()["counts"]["faults"] > 0
    assert "/forecast" in shell(show).stdout
    assert retape.files_holding(keys["OPENAI_API_KEY"]) == []

    agent.write_text(agent.read_text().replace("What should I pack", "What must I pack"))
    (miss,) = blocks("text")
    assert miss in shell(replay, status=3).stderr
    assert "1 replayed, 2 recorded" in shell(miss.splitlines()[-1], **keys).stderr

    shutil.copy(agent, retape.folder / "other_agent.py")
    assert "GET /forecast" in shell(learn).stdout
    assert shell(other, **keys).stdout == said

    with Server(retape.start(*view.split()[1:])) as viewer:
        assert b"cassettes/default.yaml" in send(viewer.url).body


def test_the_demo_gives_one_answer_recorded_replayed_and_under_faults(retape, shell):
    for name in ("Makefile", "examples"):
        (retape.folder / name).symlink_to(ROOT / name)
    (retape.folder / ".venv").symlink_to(sys.prefix)  # so nothing need be installed
    result = shell("make demo --old-file .venv/demo-installed")
    answers = [line for line in result.stdout.splitlines() if line.startswith("It will be")]
    assert (len(answers), len(set(answers))) == (3, 1)
    assert "3 replayed, 0 recorded, 0 live, 0 missed, 0 faults, 0 unused" in result.stderr
    assert "the weather API failed" in result.stderr
    assert "shop /refunds has 2 records, not 1" in result.stdout


def test_the_other_commands_need_a_package_index_so_only_their_targets_are_checked():
    others = [command for command in COMMANDS if not command.startswith("retape ")]
    assert others == ["make demo", "make test", "pip install .", "make compat", "make bench", "make docs"]
    targets = [command for command in others if command.startswith("make ")]
    for target in targets:
        subprocess.run([*target.split(), "--dry-run"], cwd=ROOT, check=True, capture_output=True)


def test_every_link_in_the_manual_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/README.md")]
    for page in pages:
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            assert target.exists() and (not anchor or anchor in anchors(target)), f"{page.name}: {file}#{anchor}"
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in README] == []


def test_the_architecture_page_shows_the_pipeline_function_itself():
    assert dedent(getsource(Pipeline._serve)) in (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
