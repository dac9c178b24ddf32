"""A request reduced to what may tell its intent."""

import re
import unicodedata

UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\u0e00-\u0e7f"  # scripts that are compared character by character
_LONGEST = 1000
_PARTICULAR = re.compile(r"https?://[!-~]+|(?<![a-z0-9_.+-])[a-z0-9_.+-]*[@\d][a-z0-9_.@+-]*")
_RUN = re.compile(rf"([{UNSPACED}]+)|((?:[^\W_{UNSPACED}]|[\u0900-\u0963])+)")


def plain(text: str) -> str:
    """Without case, links, emails and numbers. A long text keeps its two ends, where the question usually is."""
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 2]} {text[-_LONGEST // 2 :]}"
    text = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    return " ".join(_PARTICULAR.sub(" ", text).split()).strip(".?!\u3002 ") or "0"


def terms(text: str) -> list[str]:
    """The words of a `plain` text. In a script without spaces, each character and each pair of them."""
    found = []
    for run, word in _RUN.findall(text):
        found += [word] if word else [*run, *(run[at : at + 2] for at in range(len(run) - 1))]
    return found or [text]
