"""Texts as vectors of length 1, so that a product of two says how alike they are."""

import logging
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from retape.drafting import wording

Array = NDArray[Any]
MEANING = 0.75  # the part of a likeness that comes from the embeddings. The rest is from shared terms.
_SAME_SCRIPT = 0.15  # what two texts without embeddings start from, so that one scale serves both kinds
_UNSPACED = re.compile(f"[{wording.UNSPACED}]")


class Vectors(NamedTuple):
    """Each row is one vector, in two parts."""

    meaning: Array
    terms: Any  # a sparse matrix

    def at(self, rows: Array) -> "Vectors":
        return Vectors(self.meaning[rows], self.terms[rows])

    def likeness(self, others: "Vectors") -> Array:
        return np.asarray(self.meaning @ others.meaning.T + (self.terms @ others.terms.T).toarray())

    def means(self, groups: Sequence[Array]) -> "Vectors":
        """One row for each group of rows. The likeness to it is the average likeness to its members."""
        sizes = np.array([len(each) for each in groups])
        weights = np.repeat(1 / sizes, sizes).astype(np.float32)
        mixing = sparse.csr_array(
            (weights, np.concatenate(groups), np.r_[0, sizes.cumsum()]), shape=(len(groups), len(self.meaning))
        )
        return Vectors(mixing @ self.meaning, mixing @ self.terms)


def of(texts: Sequence[str], meaning: float = MEANING) -> Vectors:
    """`texts` are `wording.plain`."""
    terms = TfidfVectorizer(analyzer=wording.terms, sublinear_tf=True, dtype=np.float32).fit_transform(texts)
    # The embeddings were trained on English. To them, any two Chinese texts are much alike.
    spaced = ["" if len(_UNSPACED.findall(text)) * 4 > len(text) else text for text in texts]
    embeddable = np.array([bool(text) for text in spaced], np.float32)
    part, script = meaning * embeddable, _SAME_SCRIPT * (1 - embeddable)
    embedded = normalize(_embeddings().embed(spaced), copy=False)
    embedded *= np.sqrt(part)[:, None]
    rest = sparse.diags_array(np.sqrt((1 - part - script).clip(0)))
    return Vectors(np.column_stack([embedded, np.sqrt(script)]), sparse.csr_array(rest @ terms))


@cache
def _embeddings() -> Any:
    """WordLlama's, from the files in its own package."""
    logging.getLogger().addHandler(logging.NullHandler())  # or else importing it would switch on everyone's logs
    import wordllama

    return wordllama.WordLlama.load(cache_dir=Path(wordllama.__file__).parent, disable_download=True)
