"""`retape show`: list or print a cassette's exchanges."""

from pathlib import Path

import click

from retape.base.wording import plural
from retape.cassettes.format import cassette_format
from retape.cassettes.storage import store
from retape.commands.support import options
from retape.commands.support.terminal import printable
from retape.errors import RetapeError
from retape.protocols import recognition
from retape.protocols.exchange import Exchange


@click.command()
@options.cassette_option
@click.argument("arguments", nargs=-1, metavar="[CASSETTE] [NUMBER|ID]")
def show(cassette: Path, arguments: tuple[str, ...]) -> None:
    """List a cassette's exchanges, or print one in full."""
    if arguments and (len(arguments) > 1 or not arguments[0].isalnum() or Path(arguments[0]).is_file()):
        cassette, arguments = Path(arguments[0]), arguments[1:]
    if len(arguments) > 1:
        raise click.UsageError("give one cassette, and at most one exchange")
    exchanges = store.read(cassette).exchanges
    if not arguments:
        _list(exchanges)
        return
    wanted = arguments[0]
    numbered = [exchange for number, exchange in enumerate(exchanges, 1) if str(number) == wanted]
    chosen = numbered or [exchange for exchange in exchanges if len(wanted) >= 6 and exchange.id.startswith(wanted)]
    if not chosen:
        raise RetapeError(f"{cassette} has no exchange {wanted}. Give a number from 1 to {len(exchanges)}, or an id.")
    for exchange in chosen:
        click.echo(printable(cassette_format.write_alone(exchange).decode()), nl=False)


def _list(exchanges: list[Exchange]) -> None:
    # Plain columns rather than a table that wraps or cuts: each exchange stays one line for grep.
    rows = [("#", "id", "status", "upstream", "request", "response")]
    for number, exchange in enumerate(exchanges, 1):
        request, response = exchange.request, exchange.response
        dialect = recognition.recognise(request).dialect
        details = [
            dialect and dialect.model(request),
            plural(len(response.pieces()), "event") if response.framing else plural(len(response.body), "byte"),
            response.broken and "broken",
        ]
        line = f"{request.method} {request.target}"
        summary = ", ".join(detail for detail in details if detail)
        rows.append((str(number), exchange.id[:8], str(response.status), request.upstream, line, summary))
    widths = [min(48, max(map(len, column))) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo(printable("  ".join(map(str.ljust, row, widths)).rstrip().replace("\n", " ")))
