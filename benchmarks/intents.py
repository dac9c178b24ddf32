"""How well `retape scenarios` groups requests that people have labelled, beside other methods; and its speed.

    python benchmarks/intents.py FILE.csv...     each with the columns `text` and `category`, as Banking77 has
    python benchmarks/intents.py --speed 100000 FILE.csv...

The category `oos` marks a one-off, as in CLINC150. A request in no group counts as a group of its own.
"""

import argparse
import csv
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.cluster import HDBSCAN, AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

from retape.drafting import grouping, vectors, wording


def labels(groups, total):
    found = -np.arange(1, total + 1)
    for number, places in enumerate(groups):
        found[places] = number
    return found


def methods(texts, count):
    total, both = len(texts), vectors.of([wording.plain(text) for text in texts])
    dense = np.hstack([both.meaning, both.terms.toarray()])
    yield "retape", labels(grouping.group(texts, 2), total)
    yield "shared terms alone", labels(grouping.group(texts, 2, meaning=0), total)
    yield "embeddings alone", labels(grouping.group(texts, 2, meaning=1), total)
    found = HDBSCAN(min_cluster_size=3, copy=True).fit_predict(dense)
    yield "HDBSCAN", np.where(found < 0, labels([], total), found)
    yield "retape, told the number", labels(grouping.group(texts, 2, count), total)
    yield "Ward, told the number", AgglomerativeClustering(count).fit_predict(dense)


def quality(path, rows):
    texts = [row["text"] for row in rows]
    truth = [row["text"] if row["category"] == "oos" else row["category"] for row in rows]
    count = len({row["category"] for row in rows} - {"oos"})
    print(f"{path.name}: {len(rows)} requests, {count} intents")
    for name, found in methods(texts, count):
        groups, alone = len(set(found[found >= 0])), (found < 0).sum()
        print(f"  {name:26} ARI {adjusted_rand_score(truth, found):.2f}  {groups:3} groups  {alone:3} one-offs")


def speed(rows, total):
    """Each request gains three random words, so that hardly any two are the same."""
    dice, words = random.Random(0), [word for row in rows for word in row["text"].split()]
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "log.csv").open("w", newline="", encoding="utf-8") as file:
            made = ([" ".join([dice.choice(rows)["text"], *dice.sample(words, 3)]), n] for n in range(total))
            csv.writer(file).writerows([["text", "n"], *made])
        started = time.monotonic()
        subprocess.run([sys.executable, "-m", "retape", "scenarios", "log.csv", "-o", "d.yaml"], cwd=folder, check=True)
    print(f"{time.monotonic() - started:.0f} s, {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--speed", type=int, metavar="REQUESTS")
    given = parser.parse_args()
    sets = {path: list(csv.DictReader(path.read_text("utf-8-sig").splitlines(keepends=True))) for path in given.files}
    if given.speed:
        speed([row for rows in sets.values() for row in rows], given.speed)
    else:
        for path, rows in sets.items():
            quality(path, rows)
