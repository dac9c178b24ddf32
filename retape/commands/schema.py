"""`retape schema`: print a JSON Schema."""

import click
import msgspec

from retape import config


@click.command()
def schema() -> None:
    """Print the JSON Schema of retape.yaml, for editors."""
    generated = {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(config.Config)}
    click.echo(msgspec.json.format(msgspec.json.encode(generated)))
