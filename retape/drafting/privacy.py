"""Replaces secrets and personal data in a request, and leaves a request that an agent can still act on.

No stand-in is derived from the value that it replaces, so none can be traced back by trying values.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from functools import cache
from hashlib import sha256
from itertools import cycle

from retape.cassettes.scrubbing import placeholders
from retape.cassettes.scrubbing.personal_data import PersonalData
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.config import Config
from retape.protocols.text import edits
from retape.protocols.text.edits import Edit

_HAN = "[\u3400-\u9fff]"
_SURNAME = (
    "(?:欧阳|司马|上官|诸葛|[王李张刘陈杨黄赵吴周徐孙马朱胡郭何林高罗郑梁谢宋唐许邓韩冯曹彭曾肖田董潘袁蔡蒋余于杜叶程魏苏吕丁任卢"
    "姚沈钟姜崔谭陆范汪廖石金韦贾夏付方邹熊白孟秦邱侯江尹薛闫段雷龙黎史陶贺毛郝顾龚邵万覃武钱戴严莫孔向常汤康易乔赖文施洪"
    "張劉陳楊黃趙吳孫馬羅鄭謝許鄧韓馮蕭葉蘇呂盧鍾])"
)
_GIVEN = rf"(?:(?![的我你他她想要请帮说是在和了吗呢吧啊发打转]|电话|手机|订单|地址){_HAN})"
_CAPITAL = r"[A-ZÀ-ÞА-Я](?:[^\W\d_\u3400-\u9fff]|['\u2019-](?!s\b))+"
_FULL_NAME = rf"{_CAPITAL}(?: (?:(?:van|von|der|de|da|del|bin|al|[A-Z]\.?) )*{_CAPITAL}){{0,3}}"
_NOT_A_NAME = "and|but|i|im|my|from|with|on|in|at|to|the|a|please|can|could|here|is|was|not|wrong|misspel\\w+|incorrect"
_ANY_CASE = rf"(?!(?:{_NOT_A_NAME})\b)[^\W\d_]+(?:['-][^\W\d_]+)*"
_A_STATE = r"(?i:[a-z]{4,}(?:ing|ed)|\w+(?:able|ous|ful)|urgent|sorry|not|very|so|still|an?|the|my|in|ok)\b(?! [A-Z])"
_NAMES = [
    re.compile(pattern)
    for pattern in (
        rf"(?i)\b(?:name(?: is|'s|\u2019s| ?:)|i(?: am|'m) called|surname is) +({_ANY_CASE}(?: {_ANY_CASE}){{0,2}})",
        r"\b(?i:i am|i['\u2019]?m|this is|it['\u2019]s|call me|named|name of|name to|on behalf of|attn:?|dear|signed"
        r"|(?:wife|husband|son|daughter|mother|father|friend|colleague|boss|brother|sister|partner|recipient)[,:]?"
        rf"|mrs?\.?|ms\.?|miss|dr\.?|prof\.?) +(?!{_A_STATE})({_FULL_NAME})",
        rf"\b(?i:regards|thanks|thank you|sincerely|cheers|best)[,.!]?\s+(?:- ?)?({_FULL_NAME})\W*\Z",
        rf"(?:^|[,.!] )({_FULL_NAME}) (?:here|speaking)\b",
        rf"(?:我叫|名叫|我姓|(?:名字|姓名|收件人|收货人|联系人|持卡人|户名|乘客|乘机人)(?: ?[是叫为:]|改[成为])) ?"
        rf"({_SURNAME}{_GIVEN}{{1,2}}|{_GIVEN}{{1,4}}|[A-Za-z]+(?: [A-Z][a-z]+)?)",
        rf"(?:我是|本人|姓名|收件人|收货人|联系人|给|叫|朋友|同事|老公|老婆|儿子|女儿) ?({_SURNAME}{_GIVEN}{{1,2}})",
        rf"({_SURNAME}{_GIVEN}{{0,2}})(?:先生|女士|小姐|老师|医生|经理|师傅|的(?:电话|手机|号码|身份证))",
    )
]
_STREET = (
    "street|st|avenue|ave|road|rd|boulevard|blvd|lane|ln|drive|dr|court|ct|way|place|pl|terrace|square|parkway|close"
)
_POSTCODE = r"(?:[A-Z]{2} \d{5}(?:-\d{4})?|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d)\b"
_UNIT = r"(?i:apt|apartment|suite|unit|flat|floor|#)\.? ?#?\d\w*"
_PLACE = rf"(?:(?![到在是往至寄送住从去的我请]|地址|改[成为]){_HAN})"
_ADDRESSES = [
    re.compile(pattern)
    for pattern in (
        rf"((?:{_UNIT},? )?\b\d{{1,5}}[A-Za-z]? (?i:(?:(?!(?:on|the|in|to|my|for|days?|hours?)\b)[\w.'-]+ ){{1,4}}"
        rf"(?:{_STREET}))\b(?:\.?,? {_UNIT})?(?:, (?!{_POSTCODE}){_CAPITAL}(?: (?!{_POSTCODE}){_CAPITAL})?){{0,2}}"
        rf"(?:,? {_POSTCODE})?)",
        rf"\b({_CAPITAL}(?:stra(?:ss|ß)e|str\.|weg|platz|gasse|straat) \d+\w?(?:, \d{{4,5}} {_CAPITAL})?)",
        rf"(?i)\b(p\.? ?o\.? box \d+|\d+,? (?:rue|avenue|calle|via) [^,.\n]{{3,40}})|(?-i:\b({_POSTCODE}))",
        r"(?i)\b(?:address(?: is| ?:)|i live at) +(?=[^.\n?!@]{0,40}\d)([^.\n?!@]+?)(?= and | but |[.\n?!]|\Z)",
        rf"({_PLACE}{{2,30}}(?:路|街|道|巷|弄|胡同|村|小区|花园|大厦|公寓|苑) ?"
        r"(?:\d+|[一二三四五六七八九十百零]+) ?[号號栋幢弄]"
        r"(?:\w{0,12}?[\dA-Z一二三四五六七八九十](?:号楼|单元|[号栋幢座楼层室]))*[楼院]?[\d-]*)",
        rf"(?:(?:地址|住址)(?: ?[是为:]|改[成为到])|[家我]住在?) ?((?={_HAN}{{1,12}}[省市区县镇路街村])[\w-]+)",
    )
]
_SECRET = re.compile(
    r"(?i)(?:(?<![a-z])(?:password|passcode|pin|cvv|cvc|otp|(?:security|verification) code)(?![a-z])"
    r"|密码|密碼|验证码|口令)"
    r"(?: ?(?:is|was|to|[:=是为]|改[成为]))* ?((?=[!-~]*[\d@#$%&*_])[!-~]*[^\W\u3400-\u9fff][!@#$%&*]*)"
)
_HANDLE = re.compile(
    r"(?i)(?:\b(?:user ?name|user id|login|handle)(?: is| ?:)|(?:微信号?|用户名|账号) ?[是为:]?|(?<![!-~])@) ?"
    r"(?!(?:not|wrong|broken|locked|taken|invalid)\b)([a-z][a-z0-9_.-]*[a-z0-9])(?![a-z0-9_.-]*@)"
)
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,20}@(?:[\w-]+\.)+[a-z]{2,}")  # what is left: those in other scripts
_LINK = re.compile(r"https?://[^/\s]+/([!-~]*[\w/])", re.ASCII)
_BIRTH = re.compile(
    r"(?i)(?:\bborn(?: on| in)?|\bbirth(?:day| ?date)?|\bdob|生日|出生(?:日期|于)?)(?: is|[:是为])? ?"
    r"((?:[a-z]{3,9} )?\d[\w ,./-]{0,16}?(?<!\d)\d{4}\b|\d[\d./年月-]+日?)"
)
_CODE = re.compile(r"[A-Za-z0-9]+(?:(?:[_.-]|(?<=\d) (?=\d))[A-Za-z0-9]+)*")
_HARMLESS = re.compile(
    r"(?:19|20)\d\d(?:[.-]\d\d?){0,2}|\d\d?[.-]\d\d?[.-](?:19|20)\d\d|\d\d? (?:19|20)\d\d|\d{1,6}\.\d\d"
    r"|\d{1,4}(?:st|nd|rd|th|am|pm|[kmgt]b|kg|km|ml|mm|cm)"
)
_MONEY = re.compile(r"[$€£¥]\d{1,7}(?!\d)|(?<!\d)\d{1,7} ?(?:元|块|dollars|euros|pounds|USD|EUR)")
_LABELLED = re.compile(
    r"(?i)(?:#|ending(?: in| with)?|\b(?:id|number|no\.|order|account|digits)(?: is| are)?|号[是为]?):? ?\Z"
)
_LEAST_DIGITS = 4


class _Unlinked(PersonalData):
    """Its stand-ins depend only on the order in which values appear."""

    def __init__(self) -> None:
        super().__init__(("email", "phone", "card"), b"")
        self._order: dict[str, int] = {}

    def _hash(self, kind: str, value: str) -> bytes:
        return sha256(b"%d" % self._order.setdefault(value, len(self._order))).digest()


class Privacy:
    def __init__(self, config: Config, environ: Mapping[str, str]) -> None:
        self._scrubber = Scrubber(config, environ)

    def without_secrets(self, text: str) -> str:
        return placeholders.TAGGED.sub(placeholders.OWN, self._scrubber.scrub_text(text))

    def clean(self, text: str) -> str:
        # Full-width digits and letters are the same data. Chinese punctuation is put back where nothing changes.
        text = "".join(each for each in text if unicodedata.category(each) != "Cf")
        text = self.without_secrets(text.translate(_NARROW_SIGNS))
        view = text.translate(_NARROW_STOPS)
        found = [*_secrets(view), *_addresses(view), *_Unlinked().find(view)]
        for finder in (_others, _names, _ids):
            taken = {at for edit in found for at in range(edit.start, edit.end)}
            found += [edit for edit in finder(view) if taken.isdisjoint(range(edit.start, edit.end))]
        return edits.apply(text, found)


_NARROW_STOPS = {ord(wide): ord(wide) - 0xFEE0 for wide in "\uff1a\uff08\uff09"} | {0xA0: " ", 0x3000: " "}
_NARROW_SIGNS = {code + 0xFEE0: code for code in range(0x21, 0x7F) if chr(code).isalnum() or chr(code) in "@.+-_#"}


def _values(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    return (found.span(found.lastindex or 0) for found in pattern.finditer(text))


def _is_chinese(text: str) -> bool:
    return bool(re.search(_HAN, text))


def _secrets(text: str) -> Iterator[Edit]:
    return (Edit(*span, placeholders.OWN) for span in _values(_SECRET, text))


def _addresses(text: str) -> Iterator[Edit]:
    for start, end in (span for pattern in _ADDRESSES for span in _values(pattern, text)):
        yield Edit(start, end, "示例市示例路1号" if _is_chinese(text[start:end]) else "1 Example Street")


def _others(text: str) -> Iterator[Edit]:
    for pattern, stand_in in ((_EMAIL, "person@example.com"), (_HANDLE, "someone"), (_BIRTH, "1990-01-01")):
        yield from (Edit(*span, stand_in) for span in _values(pattern, text))
    yield from (Edit(*span, "example") for span in _values(_LINK, text))


def _names(text: str) -> Iterator[Edit]:
    """A name that is introduced once is replaced wherever it stands, whole or in part."""
    names = [text[start:end] for pattern in _NAMES for start, end in _values(pattern, text)]
    for run in re.finditer(_FULL_NAME, text):
        words = run[0].split()
        opens_sentence = not text[: run.start()].strip() or text[: run.start()].rstrip()[-1] in ".!?"
        for at, word in enumerate(words):
            if word in _first_names() and (len(words) > 1 or not opens_sentence):
                names.append(" ".join(words[at:]))
                break
    chinese, western = cycle(("张三", "李四", "王五")), cycle(("Alex Doe", "Sam Roe", "Kim Poe"))
    known: dict[str, str] = {}
    for name in names:
        if name.lower() in known or placeholders.OWN in name:
            continue
        whole = next(chinese if _is_chinese(name) else western)
        known[name.lower()] = whole if " " in name else whole.split()[0]
        for at, part in enumerate(name.lower().split()):
            if len(part) > 2:
                known.setdefault(part, whole.split()[-bool(at)])
    for name, stand_in in known.items():
        for found in re.finditer(rf"(?<![a-z]){re.escape(name)}(?![a-z])", text, re.IGNORECASE):
            yield Edit(*found.span(), stand_in)


@cache
def _first_names() -> frozenset[str]:
    from faker.providers.person.en_US import Provider

    also_words = {"April", "May", "June", "August", "Bill", "Mark", "Max", "Chase", "Grant", "Georgia", "Virginia"}
    return frozenset(Provider.first_names) - also_words


def _ids(text: str) -> Iterator[Edit]:
    """Any long number or code, since nothing tells an order's from a passport's. Its shape stays."""
    amounts = {at for found in _MONEY.finditer(text) for at in range(*found.span())}
    seen: dict[str, int] = {}
    for found in _CODE.finditer(text):
        code, start = found[0], found.start()
        digits = sum(map(str.isdigit, code))
        labelled = digits and _LABELLED.search(text, max(0, start - 20), start)
        is_booking = digits and len(code) >= 6 and code.isupper()
        if labelled or (
            (digits >= _LEAST_DIGITS or is_booking) and start not in amounts and not _HARMLESS.fullmatch(code)
        ):
            prefix = len(kind[0]) if (kind := re.match(r"[A-Za-z]{1,4}[_-]|[A-Z]{1,2}(?=\d{4})", code)) else 0
            figures = iter("1"[: digits - 1] + f"{seen.setdefault(code, len(seen) + 1):0{digits - 1}}")
            for at in range(start + prefix, found.end()):  # one by one, since a part may have passed for a phone number
                if (old := text[at]).isalnum():
                    yield Edit(at, at + 1, next(figures) if old.isdigit() else "A" if old.isupper() else "a")
