from retape.plugins import Observed, Unmet


def max_words(most: int, seen: Observed) -> Unmet | None:
    """The answer has no more words than this."""
    words = len(seen.answer.split())
    return Unmet("wrong_answer", seen.last, f"the answer has {words} words") if words > most else None
