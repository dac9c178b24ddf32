"""The indexes find exactly what plain searches find."""

from random import Random

import pytest

from retape.protocols.text.searching import FEW, Replacements, Texts


def words(dice, count, longest):
    return ["".join(dice.choices("aaabbb ,é", k=dice.randint(1, longest))) for _ in range(count)]


@pytest.mark.parametrize("seed", range(5))
def test_every_value_is_found_wherever_it_lies(seed):
    dice, values = Random(seed), Replacements()
    for value in words(dice, 10 * FEW, 24):
        values[value] = value.upper()
    other = values.copy()
    other["only in the copy"] = "x"
    for value in list(other)[:20]:
        del other[value]
    for value in other:
        for before in range(7):
            text = "b" * before + value + dice.choice(["", "ab"])
            for each in (values, other):
                assert dict(each.held_by(text)) == {known: each[known] for known in each if known in text}


@pytest.mark.parametrize("seed", range(5))
def test_every_text_that_holds_a_value_is_found(seed):
    dice, texts, plain = Random(seed), Texts(), {}
    for _ in range(30 * FEW):
        key, word = dice.randrange(60), "".join(dice.choices("ab", k=dice.choice([14, 40] * 20 + [9000])))
        texts[key] = plain[key] = word.join(words(dice, 2, 20))
        start = dice.randrange(len(text := dice.choice(list(plain.values()))))
        value = text[start : start + dice.randint(1, 25)]
        assert texts.holding(value) == {key for key, text in plain.items() if value in text}
