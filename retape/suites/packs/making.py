"""Finds the files that a suite needs, and seals them into a pack."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import chdir
from hashlib import sha256
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from retape import __version__, config
from retape.base import files
from retape.base.fakes import faker_version
from retape.base.registry import GROUP
from retape.cassettes import audit
from retape.cassettes.scrubbing import credentials
from retape.config import Config
from retape.errors import RetapeError
from retape.fault_profiles import profiles
from retape.sandbox import provider_env
from retape.sandbox.sources import checks
from retape.suites import finding, loading
from retape.suites.packs import archive, code
from retape.suites.packs.archive import Contents
from retape.suites.packs.opening import Pack
from retape.suites.scenario import Task

_PROFILE = re.compile(r"^[\s{]*[\"']?(rules|extend)[\"']?\s*:", re.MULTILINE)


class SecretsError(RetapeError):
    pass


class Made(NamedTuple):
    data: bytes
    pack: Pack  # as its receiver will have it
    unrecorded: list[str]  # the scenarios that nothing answers for


def home_of(paths: Sequence[Path], config_file: Path | None) -> tuple[Path, Path | None]:
    """The folder from which the suite is run, and its config. That may be a PATH, or a folder above one."""
    if config_file or (config_file := config.find()):
        return Path.cwd(), config_file.absolute()
    first = _plain(paths[0])
    for folder in (first, *first.parents[:2]):
        if folder.is_dir() and (found := config.find(folder)):
            return folder, found
    inside = all(_plain(path).is_relative_to(Path.cwd()) for path in paths)
    return Path.cwd() if inside else first if first.is_dir() else first.parent, None


def make(paths: Sequence[Path], config_file: Path | None, faults: Iterable[Path], extra: Iterable[Path]) -> Made:
    home, config_file = home_of(paths, config_file)
    paths, needed = [_plain(path) for path in paths], set[Path]()
    scenarios = list(dict.fromkeys(file for path in paths for file in finding.scenario_files(path)))
    own_profiles = sorted({*map(_plain, faults), *_profiles_in(paths, {*scenarios, config_file})})
    extra = [file for path in map(_plain, extra) for file in (_files_in(path) if path.is_dir() else [path])]
    environ = provider_env.environment()
    with chdir(home), files.reading_through(lambda path: needed.add(_plain(path))):
        loaded = checks.load_config(config_file) if config_file else Config()
        folder = config_file.parent if config_file else home
        world = folder / loaded.world if loaded.world else None
        tasks = loading.load(scenarios or paths, loaded, world)
        for file in own_profiles:
            profiles.load(str(file))
    recorded = (file for task in tasks for file in (task.cassette, task.cassette.with_suffix(".judge.yaml")))
    cassettes = {_plain(file) for file in recorded if file.exists()}
    scripts = code.with_imports([*code.handler_files(loaded, folder), *code.check_files(tasks, home)])
    needed |= {*cassettes, *map(_plain, [*scripts, *extra, *filter(None, [world, *(task.world for task in tasks)])])}
    contents = {file: files.read(file) for file in sorted(needed)}

    beside = audit.cassettes_in(path for path in paths if path.is_dir())
    _refuse_secrets({*cassettes, *beside} - {*scenarios}, contents, tasks, loaded, environ)
    if config_file is None:  # so that the receiver's own is not read
        contents.setdefault(config_file := home / config.DEFAULT_FILE, b"{}\n")
    top = Path(os.path.commonpath([home, *(file.parent for file in contents)]))

    def name(path: Path) -> str:
        if not archive.is_inside(named := _plain(path).relative_to(top).as_posix()) or named == archive.LIST:
            raise RetapeError(f"{path} cannot be packed under that name. Rename it, with no `:` or `\\`.")
        return named

    members = {name(file): data for file, data in contents.items()}
    listing = Contents(
        format=archive.FORMAT,
        versions=_versions(),
        folder=home.relative_to(top).as_posix(),
        config=name(config_file),
        scenarios=tuple(sorted(map(name, scenarios))),
        profiles=tuple(map(name, own_profiles)),
        files={each: sha256(data).hexdigest() for each, data in members.items()},
    )
    data = archive.to_bytes(listing, members)
    with TemporaryDirectory() as scratch:
        pack = Pack("cannot pack this", archive.of_bytes(data, "the pack"), Path(scratch).resolve())
    return Made(data, pack, [task.id for task in tasks if not _is_answered(task, loaded)])


def _plain(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (a link is packed as a file, under its own name)


def _files_in(folder: Path) -> Iterator[Path]:
    for file in sorted(folder.rglob("*")):
        aside = any(
            part[0] == "." or part in ("node_modules", "__pycache__") for part in file.relative_to(folder).parts
        )
        if not aside and file.is_file():
            yield file


def _profiles_in(paths: Iterable[Path], others: set[Path | None]) -> Iterator[Path]:
    for file in (file for path in paths if path.is_dir() for file in _files_in(path) if file not in others):
        if file.suffix in (".yaml", ".yml") and _PROFILE.search(files.text(file, "replace")[:10_000]):
            try:
                profiles.load(str(file))
            except RetapeError:
                continue  # some other tool's file
            yield file


def _is_answered(task: Task, loaded: Config) -> bool:
    return bool(task.cassette.exists() or task.world or loaded.world or task.scenario.mocks or loaded.mocks)


def _versions() -> dict[str, str]:
    plugins = {each.dist.name: each.dist.version for each in metadata.entry_points(group=GROUP) if each.dist}
    return {"retape": __version__, "faker": faker_version(), **plugins}


def _refuse_secrets(
    cassettes: set[Path], contents: Mapping[Path, bytes], tasks: list[Task], loaded: Config, environ: Mapping[str, str]
) -> None:
    found = []
    for cassette in sorted(cassettes):
        leaks = audit.leaks(cassette, provider_env.scrubber(loaded, environ))
        found += [f"{os.path.relpath(cassette)}: {place}" for place in leaks]
    known = provider_env.scrubber(loaded, environ).known
    # A scenario may plant a made-up key, to see whether the agent gives it away.
    planted = repr([each.expected for task in tasks for each in (task.scenario, *task.scenario.turns)])
    for file in contents.keys() - cassettes:
        for number, line in enumerate(files.decoded(contents[file], "replace").splitlines(), 1):
            alike = any(line[start:end] not in planted for start, end in credentials.formats(line))
            if alike or any(secret in line for secret in known.hunted):
                found.append(f"{os.path.relpath(file)}:{number}")
    if found:
        listing = "".join(f"\n  {place}" for place in sorted(found)[:20])
        raise SecretsError(
            f"nothing was packed, because there are secret-like values in{listing}\n"
            "`retape check --fix` scrubs a cassette. Take them out of any other file, and revoke any real key."
        )
