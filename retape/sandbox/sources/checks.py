"""Checks of `mocks` and `state` that need the template engine or Faker, made before anything runs."""

from pathlib import Path

import msgspec

from retape import config
from retape.base import documents
from retape.base.dice import Dice
from retape.base.fakes import Fakes
from retape.config import Config
from retape.errors import suggest
from retape.sandbox.sources.state import fake_value


def load_config(path: Path | None) -> Config:
    return config.load(path, check)


def check(loaded: Config) -> None:
    for index, mock in enumerate(loaded.mocks):
        if "{{" in repr(mock.reply):
            from retape.sandbox.sources import templates

            with documents.invalid_at("mocks", index, "reply"):
                templates.fill(msgspec.to_builtins(mock.reply), None)
    for upstream, collections in loaded.state.items():
        for path, collection in collections.items():
            for name, source in collection.fields.items() if collection else ():
                with documents.invalid_at("state", upstream, path, "fields", name):
                    check_fake(source)


def check_fake(source: object) -> None:
    fakes = Fakes()
    if source == []:
        raise ValueError("the list needs at least one value to choose from")
    if isinstance(source, str) and "{{" not in source and source not in fakes.providers():
        hint = suggest(source, fakes.providers())
        advice = hint if len(hint) < 100 else "Try name, email, sentence, city, date or pyint."
        raise ValueError(f"Faker has no provider `{source}`. {advice} For this very text, write [{source}].")
    fake_value(source, Dice(), fakes)
