"""`retape drift`: compare a cassette with the real services."""

from pathlib import Path
from typing import Any

import click
import msgspec

from retape.base import files
from retape.base.wording import plural
from retape.cassettes.storage import store
from retape.commands.support import options
from retape.commands.support.terminal import printable, say
from retape.compare import drift as drifting
from retape.errors import RetapeError
from retape.proxy import loop
from retape.proxy.fetch.connections import UpstreamClient
from retape.sandbox import provider_env, settings


@click.command()
@options.cassette_option
@options.upstream_option
@options.config_option
@click.option("--writes", is_flag=True, help="Also send the tools' writes. They take effect.")
@click.option("--dry-run", is_flag=True, help="Only say what would be sent.")
@click.option(
    "--json", "json_file", is_flag=False, flag_value="-", metavar="[FILE]", help="Write JSON, to stdout by default."
)
def drift(cassette: Path, writes: bool, dry_run: bool, json_file: str | None, **given: Any) -> None:
    """Send a cassette's requests to the real upstreams, and report what no longer holds. Exits with 1 on drift."""
    if json_file and Path(json_file).resolve() == cassette.resolve():
        raise RetapeError("--json names the cassette, and would overwrite it. Choose another file.")
    world = settings.build(cassette=cassette, **given)
    scrub = provider_env.scrubber(world.config, world.environ).scrub_text
    probes, skips = drifting.plan(store.read(cassette), world, writes=writes, dry=dry_run)
    hosts = sorted({probe.url.split("/")[2] for probe in probes})
    heading = f"{'would make' if dry_run else 'making'} {plural(len(probes), 'call')} to {', '.join(hosts) or 'nobody'}"
    say("\n".join([heading, *(f"skipping {skip.number} ({skip.request[:100]}): {skip.reason}" for skip in skips)]))
    if dry_run:
        return

    async def ask_all() -> list[dict[str, Any]]:
        network = UpstreamClient()
        try:
            return [
                {
                    "exchange": probe.number,
                    "request": str(probe.exchange.request),
                    "kind": kind,
                    "message": scrub(message),
                }
                for probe in probes
                for kind, message in await drifting.ask(probe, network, world.environ)
            ]
        finally:
            await network.close()

    found = loop.run(ask_all())
    report = {"format": 1, "calls": len(probes), "skipped": [skip._asdict() for skip in skips], "drift": found}
    if json_file == "-":
        click.echo(msgspec.json.format(msgspec.json.encode(report)))
    else:
        for each in found:
            click.echo(printable(f"{each['exchange']} {each['request'][:100]}: {each['kind']}: {each['message']}"))
        if json_file:
            files.write_json(Path(json_file), report)
    say(f"{len({each['exchange'] for each in found})} of {plural(len(probes), 'call')} drifted")
    raise SystemExit(1 if found else 0)
