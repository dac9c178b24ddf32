"""What ten times the size costs, for every command. docs/benchmarks.md has the method."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.growth import staging
from benchmarks.growth.cases import CASES, Case
from benchmarks.growth.project import Project

TARGET = 15
_LEAST = 2  # the size whose cost is all start-up


def row(case: Case, folder: Path, url: str, rounds: int) -> tuple[str, ...]:
    sizes = (case.size, case.size * 10)
    if case.unit == "bytes":
        small, large = (case.prepare(Project(folder / str(size), size, url))() for size in sizes)
        figures = f"{small / 1000:,.0f} KB", f"{large / 1000:,.0f} KB"
    else:
        measures = [case.prepare(Project(folder / str(size), size, url)) for size in (_LEAST, *sizes)]
        # In turns, so that a change in the machine's speed touches all alike. Other work can only add time.
        turns = [[measure() for measure in measures] for _ in range(rounds)]
        start, small, large = map(min, zip(*turns, strict=True))
        # The start-up includes the work for its own few items.
        small, large = (
            (cost - start) * size / (size - _LEAST) for cost, size in zip((small, large), sizes, strict=True)
        )
        figures = f"{small * 1000:,.0f} ms", f"{large * 1000:,.0f} ms"
    verdict = (f"{large / small:.1f}", "Yes" if large <= TARGET * small else "No") if small > 0 else ("", "Unknown")
    return f"`{case.command}`", f"{sizes[0]:,} / {sizes[1]:,} {case.what}", *figures, *verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORDS", help="only the cases whose command or size has these")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--work", type=Path, metavar="FOLDER", help="keep the projects in this new folder")
    given = parser.parse_args()
    chosen = [case for case in CASES if any(words in f"{case.command} {case.what}" for words in given.words or [""])]
    if not chosen:
        parser.error("no case has those words")
    print("| Command | Sizes | Smaller | Larger | Times | Met |\n|---|---|--:|--:|--:|---|")
    with TemporaryDirectory() as scratch, staging.serving() as url:
        for case in chosen:
            folder = Path(given.work or scratch, str(CASES.index(case)))
            print(f"| {' | '.join(row(case, folder, url, given.rounds))} |", flush=True)


if __name__ == "__main__":
    main()
