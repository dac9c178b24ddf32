"""Each schema takes the files that retape writes or reads, and refuses a wrong one."""

import json

import pytest
import yaml
from jsonschema import Draft202012Validator

from tests import ROOT

RELEASED = ROOT / "tests" / "released" / "format-1"


def read(*files):
    return [yaml.safe_load(file.read_bytes()) for file in files]


@pytest.mark.parametrize(
    ("name", "valid", "invalid"),
    [
        ("trace", read(RELEASED / "trace.json"), {"steps": [{"status": "fine"}]}),
        ("results", read(RELEASED / "results.json"), {"results": [{"outcome": "fine"}]}),
        (
            "scenario",
            read(*ROOT.glob("examples/suite/scenarios/*.yaml"), RELEASED / "scenario.yaml"),
            {"max_step": 3},
        ),
        ("profile", read(*ROOT.glob("retape/fault_profiles/builtin/*.yaml")), {"rules": [{"fault": "teapot"}]}),
    ],
    ids=["trace", "results", "scenario", "profile"],
)
def test_a_schema_tells_real_files_from_wrong_ones(retape, name, valid, invalid):
    schema = json.loads(retape.ok("schema", name).stdout)
    Draft202012Validator.check_schema(schema)
    for document in valid:
        Draft202012Validator(schema).validate(document)
    one = valid[-1][0] if isinstance(valid[-1], list) else valid[-1]
    assert not Draft202012Validator(schema).is_valid(one | invalid)


def test_the_published_schema_of_the_config_is_current(retape):
    assert json.loads(retape.ok("schema").stdout) == json.loads((ROOT / "retape.schema.json").read_text())
