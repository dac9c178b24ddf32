"""`--write` only inserts text."""

import codecs

import pytest

from retape.calibration import config_file
from retape.errors import RetapeError

RULES = [("volatile", "cwd"), ("mask", "Try: [0-9]+")]
NEW = "mask: ['Try: [0-9]+']"
EDITS = {
    "": f"match:\n  {NEW}\n  volatile: [cwd]\n",
    "# match:\n#   volatile: [now]": f"# match:\n#   volatile: [now]\nmatch:\n  {NEW}\n  volatile: [cwd]\n",
    "---\npin: {seed: 1}  # é 😀\n\n# end\n...\n": (
        f"---\npin: {{seed: 1}}  # é 😀\nmatch:\n  {NEW}\n  volatile: [cwd]\n\n# end\n...\n"
    ),
    "match:  # none yet\npin: {}\n": f"match: {{{NEW}, volatile: [cwd]}}  # none yet\npin: {{}}\n",
    "match: {volatile: [now,]} # a\n": f"match: {{volatile: [now, cwd,], {NEW}}} # a\n",
    "{pin: {seed: 1}}": f"{{pin: {{seed: 1}}, match: {{{NEW}, volatile: [cwd]}}}}",
    "match:\n    volatile:\n    - now  # a\n    # b\npin: {}": (
        f"match:\n    volatile:\n    - now  # a\n    - cwd\n    {NEW}\n    # b\npin: {{}}"
    ),
    "match:\n  volatile: [\n    now,  # a\n  ]\n  mask: []\n": (
        f"match:\n  volatile: [\n    now, cwd,  # a\n  ]\n  {NEW}\n"
    ),
    "match:\n  volatile:\n  mask: ~\n": f"match:\n  volatile: [cwd]\n  {NEW}\n",
    "match:\n  volatile: now # a\n": f"match:\n  volatile: [now, cwd] # a\n  {NEW}\n",
    "mocks:\n- reply:\n    text: |\n      hi\n": (
        f"mocks:\n- reply:\n    text: |\n      hi\nmatch:\n  {NEW}\n  volatile: [cwd]\n"
    ),
}
SAVED = [
    (b"", "utf-8", "\n"),
    (b"", "utf-8", "\r"),
    (codecs.BOM_UTF8, "utf-8", "\r\n"),
    (codecs.BOM_UTF16_LE, "utf-16-le", "\r\n"),
]


@pytest.mark.parametrize(("before", "after"), EDITS.items())
def test_rules_are_added_in_the_files_own_style(tmp_path, before, after):
    file = tmp_path / "retape.yaml"
    for mark, encoding, newline in SAVED if "\n" in before else SAVED[:1]:
        file.write_bytes(mark + before.replace("\n", newline).encode(encoding))
        config_file.add(file, RULES)
        assert file.read_bytes() == mark + after.replace("\n", newline).encode(encoding)


def test_a_json_config_stays_json(tmp_path):
    (file := tmp_path / "rules.json").write_text('{"match": {"volatile": ["now"]}}')
    config_file.add(file, RULES)
    assert file.read_text() == '{"match": {"volatile": ["now", "cwd"], "mask": ["Try: [0-9]+"]}}'


def test_a_list_that_is_shared_through_an_alias_is_left_alone(tmp_path):
    (file := tmp_path / "retape.yaml").write_text(text := "match:\n  headers: &both [a-1]\n  volatile: *both\n")
    with pytest.raises(RetapeError, match="by hand"):
        config_file.add(file, RULES)
    assert file.read_text() == text
