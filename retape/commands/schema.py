"""`retape schema`: print a JSON Schema."""

from collections.abc import Callable
from typing import Any

import click
import msgspec

from retape.config import Config
from retape.fault_profiles.profiles import profile_type
from retape.suites.exploring.saved import PlanFile
from retape.suites.judging.comparison import Comparison
from retape.suites.judging.ratings import Rating
from retape.suites.results import Report
from retape.suites.scenario import scenario_type
from retape.traces.trace import Trace


def _scenario_file() -> dict[str, Any]:
    """A file holds one scenario, a list of them, or that list under `scenarios`."""
    (one,), definitions = msgspec.json.schema_components([scenario_type()])
    several = {"type": "array", "items": one}
    named = {"type": "object", "properties": {"scenarios": several}, "required": ["scenarios"]}
    return {"anyOf": [one, several, named | {"additionalProperties": False}], "$defs": definitions}


_SCHEMAS: dict[str, Callable[[], dict[str, Any]]] = {
    "config": lambda: msgspec.json.schema(Config),
    "trace": lambda: msgspec.json.schema(Trace),
    "results": lambda: msgspec.json.schema(Report),
    "scenario": _scenario_file,
    "plans": lambda: msgspec.json.schema(PlanFile),
    "rating": lambda: msgspec.json.schema(Rating),
    "comparison": lambda: msgspec.json.schema(Comparison),
    "profile": lambda: msgspec.json.schema(profile_type()),
}


@click.command()
@click.argument("name", type=click.Choice(list(_SCHEMAS)), default="config")
def schema(name: str) -> None:
    """Print a JSON Schema, for editors and for programs that read retape's files.

    The default, config, is that of retape.yaml. Those of a scenario and a profile include what plug-ins add.
    """
    generated = {"$schema": "https://json-schema.org/draft/2020-12/schema", **_SCHEMAS[name]()}
    click.echo(msgspec.json.format(msgspec.json.encode(generated)))
