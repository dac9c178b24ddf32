"""`retape faults`: list profiles and faults."""

import click

from retape.errors import RetapeError, suggest
from retape.fault_profiles import profiles, reference


@click.command()
@click.argument("name", required=False)
@click.option("--markdown", is_flag=True, help="Print the whole reference as Markdown.")
@click.pass_context
def faults(context: click.Context, name: str | None, markdown: bool) -> None:
    """List fault profiles and faults, or print the one called NAME to copy."""
    built_in, catalogue = profiles.built_in(), reference.faults()
    if markdown:
        click.echo(reference.markdown(), nl=False)
    elif name is None:
        page = context.make_formatter()
        with page.section("Profiles, for --faults"):
            page.write_dl(list(reference.profiles().items()))
        with page.section("Faults, for a profile's rules"):
            page.write_dl([(kind, reference.summary(fault)) for kind, fault in catalogue.items()])
        click.echo(page.getvalue() + "\n`retape faults NAME` prints one as a profile to copy.")
    elif name in built_in:
        click.echo(built_in[name].read_text("utf-8"), nl=False)
    elif name in catalogue:
        click.echo(reference.example(name))
    else:
        raise RetapeError(f"no profile or fault is called `{name}`. {suggest(name, [*built_in, *catalogue])}")
