"""A framework that is not what its adapter expects fails the run."""

import os
from pathlib import Path

import pytest

from tests.compat.function_tools.test_function_tools import ENV

pytestmark = [pytest.mark.compat, pytest.mark.timeout(300)]
# It runs before retape's own patch, which waits for the same import.
MOVING = """
import sys
imports = next(module for name, module in sys.modules.items() if name.endswith(".imports") and "retape" in name)
imports._waiting[{module!r}].insert(0, lambda module: exec({change!r}, vars(module).copy()))
import {module}
"""


@pytest.mark.parametrize(
    ("pins", "distribution", "module", "change"),
    [
        ("shared", "agno", "agno.tools.function", "del FunctionCall.aexecute"),
        ("autogen", "autogen-core", "autogen_core.tools", "BaseTool.run = lambda self, request: 0"),
        ("shared", "google-adk", "google.adk.tools.function_tool", "del FunctionTool._invoke_callable"),
        ("shared", "strands-agents", "strands", "tools.PythonAgentTool.stream = lambda self, request: 0"),
        ("autogen", "autogen-core", "autogen_core.code_executor", "del CodeExecutor.execute_code_blocks"),
        ("crewai", "crewai", "crewai.tools.base_tool", "del CrewStructuredTool.invoke"),
    ],
)
def test_a_moved_seam_fails_the_run_and_names_the_version(retape, pins, distribution, module, change):
    python = Path(os.environ.get("RETAPE_VENVS", ""), f"agents-{pins}", "bin", "python")
    if not python.exists():
        pytest.skip("needs the frameworks, which `make compat` installs")
    pinned = Path(__file__).with_name("requirements").joinpath(f"{pins}.txt").read_text().split()
    (version,) = (each.replace("==", " ") for each in pinned if each.startswith(f"{distribution}=="))
    code = MOVING.format(module=module, change=change)
    result = retape.run("record", "--in-process", "--", python, "-c", code, env=ENV)
    assert result.returncode == 3 and version in result.stderr, result.stderr
