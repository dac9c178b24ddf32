"""Unpacks a pack, and loads it so that it can reach nothing outside itself."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import chdir, contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

from msgspec import structs

from retape.base import files
from retape.config import Config
from retape.errors import RetapeError, suggest
from retape.fault_profiles import profiles
from retape.protocols.addresses import public_urls
from retape.protocols.providers.provider import NO_PUBLIC_URL
from retape.sandbox import provider_env
from retape.sandbox.modes import Modes
from retape.sandbox.sources import checks
from retape.suites import loading
from retape.suites.judging import judge
from retape.suites.packs import archive, code
from retape.suites.packs.archive import Archive
from retape.suites.scenario import Task
from retape.suites.trial import TrialOutput

T = TypeVar("T")


class Pack:
    def __init__(self, source: str, packed: Archive, top: Path) -> None:
        """Its files are written below `top`, unless they are there already."""
        self.source, self.id, self.contents, self._top = source, packed.id, packed.contents, top
        for name, data in packed.files.items():
            if not (file := top / name).is_file() or files.read(file) != data:
                files.write(file, data)
                file.chmod(0o755 if data.startswith(b"#!") else 0o644)
        self.folder, self.config_file = top / self.contents.folder, top / self.contents.config
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._confined():
            self.config = checks.load_config(self.config_file)
            self.world = self.config_file.parent / self.config.world if self.config.world else None
            if self.config.hosts.pass_:
                raise RetapeError(
                    f"{self.config_file}: a pack can name no host to pass, but this lists "
                    f"{', '.join(self.config.hosts.pass_)}. Record that traffic, or put it under `hosts.drop`."
                )
            for file in (*code.handler_files(self.config, self.config_file.parent), *filter(None, [self.world])):
                self._check_inside(file)
            with chdir(self.folder):  # the config's rubric is relative to that
                self.tasks = loading.load([top / name for name in self.contents.scenarios], self.config, self.world)
            for file in (file for task in self.tasks for file in (task.cassette, task.world) if file):
                self._check_inside(file)
            for name in self.contents.profiles:
                profiles.load(str(top / name))

    @classmethod
    def open(cls, path: Path) -> "Pack":
        packed = archive.read(path)
        return cls(str(path), packed, (files.working_folder("packs") / packed.id[:16]).resolve())

    def _check_inside(self, path: Path) -> None:
        if not path.resolve().is_relative_to(self._top):
            raise RetapeError(f"a pack can name no file outside itself, but this names {path}. Use a relative path.")

    @contextmanager
    def _confined(self) -> Iterator[None]:
        try:
            with files.reading_through(self._check_inside):
                yield
        except RetapeError as error:
            raise RetapeError(f"{self.source}: {self.named(str(error))}") from error

    def named(self, text: str) -> str:
        """The text with the pack's files under the names that they had when it was made."""
        return text.replace(f"{self.folder}{os.sep}", "").replace(f"{self._top}{os.sep}", "")

    def with_names(self, value: T, *fields: str) -> T:
        struct: Any = value
        texts = {name: text for name in fields if isinstance(text := getattr(struct, name), str)}
        renamed: T = structs.replace(struct, **{name: self.named(text) for name, text in texts.items()})
        return renamed

    def renamed(self, done: TrialOutput) -> TrialOutput:
        manifest = self.with_names(done.result.manifest, "cassette", "faults", "world")
        result = structs.replace(self.with_names(done.result, "file", "faults", "message"), manifest=manifest)
        return done._replace(result=result, trace=structs.replace(done.trace, manifest=manifest))

    def profile(self, name: str | None) -> str | None:
        """What `--faults NAME` means: a built-in profile, then one of the pack's, then a file of the user's."""
        if name is None or name in profiles.built_in():
            return name
        own = {str(self._top / each): Path(each) for each in self.contents.profiles}
        fitting = [path for path, each in own.items() if name in (self.named(path), each.name, each.stem)]
        if not fitting and not Path(name).exists():
            known = [*profiles.built_in(), *map(self.named, own)]
            raise RetapeError(
                f"--faults {name}: there is no such profile, here or in {self.source}. {suggest(name, known)}"
            )
        return fitting[0] if fitting else name

    def check_trust(self, tasks: Iterable[Task], *, trusted: bool) -> list[str]:
        """Return the code that these scenarios will run."""
        if (lines := code.listed(tasks, self.config)) and not trusted:
            listing = "".join(f"\n  {line}" for line in lines)
            raise RetapeError(
                f"{self.source} would run code of its own on this machine:{listing}\n"
                f"Read it in {self.folder}, and add --trust to let it run."
            )
        return lines

    def live_urls(self, modes: Modes, given: Iterable[str], environ: Mapping[str, str]) -> list[str]:
        """`-u` options that keep the pack from choosing where live requests, and their keys, are sent."""
        if modes.some.stores or modes.default.fetches:
            raise RetapeError(
                f"{self.source} is sealed, so nothing can be recorded into it, and only an upstream that you name "
                "can be live. To call your own model, give --mode NAME=live."
            )
        named = {provider_env.parse_option(option)[0] for option in given}
        usual = public_urls() | provider_env.regional(environ) | provider_env.inherited(Config(), environ, named)
        # The mode of `judge` is that of every judge in the panel.
        panel = {member.upstream: modes.of(judge.NAME) for member in self.config.judge.members}
        live = [name for name, mode in (panel | modes.named).items() if mode.fetches and name not in named]
        for name in (name for name in live if usual.get(name, NO_PUBLIC_URL) == NO_PUBLIC_URL):
            raise RetapeError(f"--mode {name}=live: a pack may not say where live requests go. Add -u {name}=URL.")
        return [f"{name}={usual[name]}" for name in live]

    def other_versions(self) -> Iterator[str]:
        """Warnings, where this machine may give other results than the one that made the pack."""
        for name, wanted in self.contents.versions.items():
            installed = "none"
            with suppress(metadata.PackageNotFoundError, ValueError):
                installed = metadata.version(name)
            if installed != wanted and name != "retape":  # a later retape keeps what a seed yields
                yield f"{self.source} was made with {name} {wanted}, but here it is {installed}. Results may differ."
