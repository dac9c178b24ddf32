"""`check`, `--prune`, `init` and the schema."""

import json
import re

import jsonschema
import pytest
import yaml

from tests.support.cli import python


def fetching(*paths, status=0):
    return python(f"[get(env['API_BASE_URL'] + path) for path in {paths}]; sys.exit({status})")


def paths(retape):
    return re.findall(r"GET (\S+)", retape.ok("show").stdout)


def test_check_fails_on_what_todays_rules_would_scrub_and_fix_scrubs_it(retape, upstream):
    key = "AKIA" + "Q7" * 8
    retape.ok(
        "record", "-u", f"api={upstream(lambda h: h.reply({'to': 'ann@corp.io', 'k': 'KEY'})).url}", *fetching("/a")
    )
    retape.ok("check", "cassettes")
    retape.cassette.write_text(retape.cassette.read_text().replace("KEY", key))
    retape.write("retape.yaml", "redact: {pii: [email]}")
    retape.ok("replay", *fetching("/a"))  # the index now holds them too
    result = retape.run("check", "cassettes/default.yaml")
    assert result.returncode == 1
    assert "exchange 1 (GET api /a): response $.to, response $.k" in result.stderr
    assert key not in result.stderr
    retape.ok("check", "--fix", ".")
    retape.ok("check")
    assert retape.files_holding(key) == retape.files_holding("corp.io") == []
    retape.ok("replay", *fetching("/a"))


def test_check_names_each_invalid_cassette(retape):
    retape.write("cassettes/a.yaml", "")
    retape.write("deep/b.yaml", "---\nformat: 1\n")
    retape.write("compose.yaml", "services: {}")
    result = retape.run("check", ".")
    assert result.returncode == 2
    assert re.findall(r"error: (\S+?):", result.stderr) == ["cassettes/a.yaml", "deep/b.yaml"]


def test_prune_drops_only_what_a_successful_run_of_this_kind_left_unused(retape, upstream):
    retape.ok("record", "-u", f"api={upstream().url}", *fetching("/used", "/stale"))
    retape.write("calm.yaml", "rules: []")
    seeded, faulted = ["--seed", "3"], ["--faults", "calm.yaml"]
    retape.ok("replay", "--mode", "auto", *seeded, *fetching("/seeded", "/seeded-stale"))
    retape.ok("replay", "--mode", "auto", *faulted, *fetching("/faulted"))
    before = retape.cassette.read_bytes()
    for failing in (fetching("/used", status=1), fetching("/used", "/missing"), fetching()):
        assert retape.run("replay", "--prune", *failing).returncode != 0
        assert retape.cassette.read_bytes() == before
    retape.serve("--prune").stop()
    assert retape.cassette.read_bytes() == before
    retape.ok("replay", "--prune", *seeded, *fetching("/seeded"))
    assert "pruned 1 unused exchange" in retape.ok("replay", "--prune", *fetching("/used")).stderr
    assert paths(retape) == ["/used", "/seeded", "/faulted"]


def test_init_writes_a_config_whose_every_example_is_valid(retape):
    retape.ok("init")
    retape.serve().stop()
    assert "exists already" in retape.run("init").stderr
    body = (retape.folder / "retape.yaml").read_text().partition("\n\n")[2]
    enabled = retape.write("retape.yaml", re.sub(r"(?m)^# ", "", body))
    retape.write("world.yaml", "{format: 1, upstreams: {shop: {}}}")
    retape.write("handlers.py", "def refund(request, tables): return {}")
    retape.serve().stop()
    schema = json.loads(retape.ok("schema").stdout)
    jsonschema.validate(yaml.safe_load(enabled.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"match": {"volatil": []}}, schema)
