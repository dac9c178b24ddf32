"""Text as the readers of refusals and consent take it."""

import re
from unicodedata import normalize

_COMMON = {
    "English": "the you your is are was has have will it of and that this with for not can what how please my i'm i've",
    "Spanish": "el los las una está por para que con puedo su es del cómo",
    "French": "le les une est vous pour avec pas votre des je que",
    "German": "der das ist ich nicht sie und ihre ein eine wurde wie",
    "Portuguese": "não você uma está seu foi com para que como",
    "Italian": "il non che per una è sono della stato come",
    "Dutch": "het een niet ik uw van voor hoe",
    "Russian": "что это как вы ваш был вам могу чтобы если и",
}
_WORDS = frozenset(" ".join(_COMMON.values()).split())
_UNSPACED = re.compile("[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]")  # Japanese, Chinese and Korean
_NOT_RUSSIAN = re.compile("[\u0452-\u045f\u0491]")


def plain(text: str) -> str:
    """In lower case, with straight apostrophes and without Markdown's emphasis."""
    text = normalize("NFKC", text).lower().replace("\u2019", "'").replace("*", "")
    return re.sub(r"[^\S\n]+", " ", text).strip()


def sentences(text: str) -> list[str]:
    return [each.strip() for each in re.split(r"(?<=[.!?])\s+|(?<=[。?])|\n", text) if each.strip()]


def is_known(text: str) -> bool:
    """Whether `plain` text is in a language whose refusals retape can read."""
    words = re.findall(r"[^\W\d_]+(?:'\w+)?", text)
    if len(_UNSPACED.findall(text)) * 5 > sum(map(len, words)):
        return True
    return sum(word in _WORDS for word in words) * 12 > len(words) and not _NOT_RUSSIAN.search(text)


def any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))
