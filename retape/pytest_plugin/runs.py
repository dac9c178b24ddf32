"""Starting and ending the runs of tests and fixtures, which all answer at the gateway's own address."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from retape.errors import RetapeError
from retape.proxy import background
from retape.proxy.sessions import LocalSession
from retape.sandbox.settings import Settings


def start(settings: Settings) -> LocalSession:
    """Until it ends, this run takes the requests in place of any that was open."""
    session = LocalSession(lambda: settings, default=True)
    background.shared().submit(session.start()).result()
    try:
        session.join(default=True)
    except RetapeError:
        end(session, succeeded=False)
        raise
    return session


def end(session: LocalSession, *, succeeded: bool) -> str:
    """Return the run's complaint, if it has one."""
    session.part()
    return background.shared().submit(session.end(succeeded=succeeded)).result()


def some_fetch() -> bool:
    return any(each.run.settings.modes.some.fetches for each in list(background.shared().gateway.runs.open.values()))


@contextmanager
def variables(added: Mapping[str, str]) -> Iterator[None]:
    """Set them for a while. One that a fixture sets meanwhile keeps the fixture's value."""
    before = {name: os.environ.get(name) for name in added}
    os.environ.update(added)
    try:
        yield
    finally:
        for name, value in before.items():
            if os.environ.get(name) == added[name]:
                if value is None:
                    del os.environ[name]
                else:
                    os.environ[name] = value
