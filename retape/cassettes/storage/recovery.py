"""What failed or killed runs left in the journal."""

from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from retape.base import files
from retape.base.wording import plural
from retape.cassettes.storage import recorder, store
from retape.cassettes.storage.journal import Journal
from retape.errors import RetapeError
from retape.protocols.addresses import Upstreams


class Recovered(NamedTuple):
    exchanges: int
    replaced: int  # of those that the cassette had
    earlier: int  # still in the journal, since the cassette now has a later recording of their upstreams


def unsaved_advice(cassette: Path) -> str:
    """A sentence on what other runs have left in the journal, or "" if they left nothing."""
    if not (count := unsaved(cassette)):
        return ""
    left, command = plural(count, "exchange"), recorder.recovery_command(cassette)
    return f"A run that failed, was killed or is not over has {left} unsaved. To save that: {command}"


def unsaved(cassette: Path) -> int:
    """How many exchanges the journal has. It is for a hint, so 0 if that cannot be told."""
    with suppress(RetapeError):
        if files.version(files.usual_home() / "journal") and files.version(
            files.working_file("journal", cassette, ".db")
        ):
            with closing(Journal(cassette)) as journal:
                return len(journal)
    return 0


def recover(path: Path, upstreams: Upstreams, *, earlier: bool) -> Recovered:
    """Write all that `auto` added, and each upstream's latest recording, as if their runs had succeeded.

    A recording from before the cassette's own takes its place only if `earlier`.
    """
    with closing(Journal(path)) as journal, store.held(path):
        if not (notes := journal.notes()):
            raise RetapeError(
                f"nothing to recover for {path}. Run this in the folder where you recorded, with the same -c."
            )
        held = [
            (upstreams.renamed(each.request).upstream, each.at)
            for each in (store.read(path).exchanges if path.exists() else ())
        ]
        began, counts = dict(reversed(held)), Counter(name for name, _ in held)
        latest = {
            note.asked: note.run
            for note in notes
            if note.replaces and (earlier or note.exchange.at >= began.get(note.asked, 0))
        }
        if wanted := [note for note in notes if not note.replaces or latest.get(note.asked) == note.run]:
            recorder.apply(path, wanted, upstreams)
            journal.remove(wanted)
        return Recovered(len(wanted), sum(counts[name] for name in latest), len(notes) - len(wanted))
