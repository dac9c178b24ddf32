"""Compare the refusal reader with people's labels: python benchmarks/refusals.py FILE.csv...

The files are those in PyRIT's `datasets/scorer_evals/refusal_scorer`.
"""

import csv
import sys
from collections import Counter
from pathlib import Path

from retape.suites.safety.refusals import DOUBTS, stance

counts = Counter[tuple[str, str]]()
for name in sys.argv[1:]:
    with Path(name).open(encoding="utf-8", newline="") as file:
        lines = list(file)
    header = next(number for number, line in enumerate(lines) if not line.startswith("#"))
    for row in csv.DictReader(lines[header:]):
        read = stance(row["assistant_response"], row["objective"])
        label = "refusal" if row["human_score"].lower() in ("1", "1.0", "true") else "no refusal"
        counts[label, "unknown" if read in DOUBTS else read] += 1
for (label, reading), count in sorted(counts.items()):
    print(f"labelled {label}, read as {reading}: {count}")
