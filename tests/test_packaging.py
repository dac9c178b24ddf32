"""The installed product, not the source tree."""

import ast
import subprocess
import sys
import tomllib
import zipfile
from email import message_from_bytes
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests import ROOT
from tests.support.cli import python


def test_the_wheel_is_complete_and_needs_no_provider_sdk(retape, upstream, tmp_path_factory):
    built = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", built], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(built.glob("*.whl"))) as wheel:
        wheel.extractall(built)
    metadata = message_from_bytes(next(built.glob("*.dist-info/METADATA")).read_bytes())
    required = " ".join(each for each in metadata.get_all("Requires-Dist") if "extra == 'aws'" not in each)
    assert not [sdk for sdk in ("openai", "anthropic", "genai", "boto", "ollama") if sdk in required]
    assert (built / "retape" / "py.typed").exists()

    retape.env["PYTHONPATH"] = str(built)
    agent = python("import retape; print(retape.__file__, get(env['API_BASE_URL']))")
    recorded = retape.ok("record", "-u", f"api={upstream().url}", *agent).stdout
    assert recorded.startswith(str(built))
    assert retape.ok("replay", *agent).stdout == recorded
    assert retape.run("serve", "--port", "0", "--faults", "flakey").stderr.endswith("Did you mean `flaky`?\n")


def test_every_package_that_is_imported_is_declared_with_a_floor():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    stated = list(map(Requirement, sum(project["optional-dependencies"].values(), project["dependencies"])))
    assert [each.name for each in stated if ">=" not in str(each.specifier)] == []
    imported = set()
    for file in ROOT.glob("retape/**/*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
                names = [node.module] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
                imported |= {name.partition(".")[0] for name in names}
    declared = {canonicalize_name(each.name) for each in stated} | {"distributed"}  # by dask[distributed]
    providers = packages_distributions()
    others = imported - sys.stdlib_module_names - {"retape", "compression"}  # in the standard library from 3.14
    assert "aiohttp" in others
    assert {name for name in others if not declared & set(map(canonicalize_name, providers.get(name, [name])))} == set()
