"""Groups texts by intent. The result depends on the texts alone: not on their order, and on no chance.

A sample is joined into a tree by average linkage, and the tree is cut where the groups stand apart best. Each other
text joins the group that it would have joined in the tree. What is left is sampled again, to find rare intents.
"""

from collections import defaultdict
from collections.abc import Sequence
from hashlib import sha256

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

from retape.drafting import vectors, wording
from retape.drafting.vectors import Array, Vectors
from retape.errors import RetapeError

SAMPLE = 4000  # texts in one tree, whose memory grows with the square of this
CUTS = tuple(np.linspace(0.18, 0.5, 17))  # the least average likeness within a group
_NEARLY = 0.85  # of the best silhouette, which alone would part the wordings of one intent
_ROUNDS = 5
_BATCH = 2000


def group(
    texts: Sequence[str], least: int, count: int | None = None, meaning: float = vectors.MEANING
) -> list[list[int]]:
    """The positions of each group's texts, typical ones first. Without a `count`, each has `least` or more."""
    places = defaultdict[str, list[int]](list)
    for place, text in enumerate(texts):
        places[wording.plain(text)].append(place)
    # Frequent texts come first, so they are in the first sample. The hash shuffles the others.
    distinct = sorted(places, key=lambda text: (-len(places[text]), sha256(text.encode()).digest()))
    weights, every = np.array([len(places[text]) for text in distinct]), vectors.of(distinct, meaning)
    groups = _counted(every, weights, count) if count else _found(every, weights, least)
    result = []
    for rows in groups:
        typical = every.at(rows).likeness(every.means([np.repeat(rows, weights[rows])]))[:, 0].round(5)
        ordered = rows[np.lexsort((rows, -typical))]
        result.append([place for row in ordered for place in sorted(places[distinct[row]], key=texts.__getitem__)])
    return sorted(result, key=lambda each: (-len(each), texts[each[0]]))


def _found(every: Vectors, weights: Array, least: int) -> list[Array]:
    groups: list[Array] = []
    left, cut = np.arange(len(weights)), None
    for _ in range(_ROUNDS):
        sample, others = left[:SAMPLE], left[SAMPLE:]
        if len(sample) < 2:
            groups += [sample]
            break
        distances, tree = _tree(every.at(sample))
        cut = cut or _best_cut(distances, tree)
        parts = _parts(sample, hierarchy.fcluster(tree, 1 - cut, "distance"))
        if not len(others):
            groups += parts
            break
        seeds = [rows for rows in parts if len(rows) > 1 or weights[rows[0]] >= least]
        grown, left = _grown(every, seeds, others, cut)
        groups += grown
        left = np.concatenate([left, np.setdiff1d(sample, np.concatenate([left, *seeds]))])
    else:
        groups += list(left[:, None])
    return [rows for rows in groups if weights[rows].sum() >= least]


def _counted(every: Vectors, weights: Array, count: int) -> list[Array]:
    """With the number known, k-means does better than a cut of the tree. Every text joins a group."""
    sample, others = np.split(np.arange(len(weights)), [max(SAMPLE, count)])
    if count > len(sample):
        raise RetapeError(f"--groups {count}: these requests make at most {len(sample)}. Give a lower number.")
    points = sparse.hstack([sparse.csr_array(part) for part in every.at(sample)], format="csr", dtype=np.float64)
    labels = KMeans(count, n_init=10, random_state=0).fit_predict(
        sparse.csr_matrix((points.data, points.indices, points.indptr), points.shape)  # with 32-bit indices
    )
    return _grown(every, _parts(sample, labels), others, -1)[0]


def _tree(sample: Vectors) -> tuple[Array, Array]:
    distances = (1 - sample.likeness(sample)).round(4).clip(0)  # processors differ in the last digits of a sum
    np.fill_diagonal(distances, 0)
    return distances, hierarchy.linkage(squareform(distances, checks=False), "average")


def _best_cut(distances: Array, tree: Array) -> float:
    def quality(cut: float) -> float:
        labels = hierarchy.fcluster(tree, 1 - cut, "distance")
        if not 1 < labels.max() < len(labels):
            return 0
        return round(float(silhouette_score(distances, labels, metric="precomputed")), 4)

    qualities = {float(cut): max(0, quality(cut)) for cut in CUTS}
    return min(cut for cut, each in qualities.items() if each >= _NEARLY * max(qualities.values()))


def _parts(rows: Array, labels: Array) -> list[Array]:
    return [rows[labels == label] for label in np.unique(labels)]


def _grown(every: Vectors, seeds: list[Array], others: Array, cut: float) -> tuple[list[Array], Array]:
    """The groups with those of `others` that are like them, and the others that are like none."""
    if not seeds or not len(others):
        return seeds, others
    means, nearest = every.means(seeds), []
    for start in range(0, len(others), _BATCH):
        likeness = every.at(others[start : start + _BATCH]).likeness(means).round(4)
        nearest.append(np.where(likeness.max(axis=1) >= cut, likeness.argmax(axis=1), -1))
    labels = np.concatenate(nearest)
    return [np.concatenate([rows, others[labels == n]]) for n, rows in enumerate(seeds)], others[labels < 0]
