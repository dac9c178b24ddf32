"""Tests that have no run: where they connect is noted, and with --retape-block-network refused."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from retape.base import files
from retape.config import Config
from retape.protocols.addresses import Upstreams
from retape.proxy import background
from retape.proxy.sessions import LocalSession
from retape.pytest_plugin import runs
from retape.pytest_plugin.children import Children
from retape.pytest_plugin.network import Network, address_of
from retape.sandbox import provider_env
from retape.sandbox.modes import Modes
from retape.sandbox.settings import Settings

BLOCKED = "the test has no @pytest.mark.retape, and --retape-block-network is on"
_PROXIES = ("http_proxy", "https_proxy", "all_proxy")


class Unmarked:
    def __init__(self) -> None:
        self._network = Network(runs.some_fetch)
        self._children = Children(self._network)
        self._settings = Settings(cassette=files.usual_home() / "no-cassette.yaml", cassette_optional=True)
        self._refusing: list[LocalSession] = []

    def configure(self, settings: Settings, in_markers: Iterable[tuple[str, str]]) -> None:
        config = Config(upstreams=settings.config.upstreams, hosts=settings.config.hosts)
        nothing = self._settings.cassette
        self._settings = replace(settings, config=config, modes=Modes(), cassette=nothing, cassette_optional=True)
        proxies = (("a proxy", url) for name, url in settings.environ.items() if name.lower() in _PROXIES)
        self._network.configure([*Upstreams(settings.urls).urls.items(), *in_markers, *proxies], config.hosts)

    @contextmanager
    def watching(self, reached: list[str], refusal: str) -> Iterator[None]:
        """Add to `reached` where the test connects. With a `refusal`, it may not."""
        with ExitStack() as stack:
            if refusal:
                stack.enter_context(self._refusing_proxy(reached))
            stack.enter_context(self._children.watching(refusing=bool(refusal)))
            stack.enter_context(self._network.watching(reached, refusal))
            yield

    @contextmanager
    def _refusing_proxy(self, reached: list[str]) -> Iterator[None]:
        """For the clients that no audit event or hook shows. Their calls go to a run that has no answers."""
        session = runs.start(self._settings)
        run = session.run
        added = {name: value for name, value in session.env.items() if name.lower() in (*_PROXIES, "no_proxy")}
        added["NODE_USE_ENV_PROXY"] = "1"
        for name, env in run.variables.items():  # clients send to this machine through no proxy
            address = address_of(run.upstreams.urls.get(name, "none"))
            if address[0] == "localhost" and self._network.is_real(address):
                given = provider_env.variables(name, env).keys() & self._settings.environ.keys() & session.env.keys()
                added |= {variable: session.env[variable] for variable in given}
        self._refusing.append(session)
        try:
            with runs.variables(added):
                yield
        finally:
            runs.end(session, succeeded=False)
            self.catch_up(reached)
            self._refusing.pop()

    def catch_up(self, reached: list[str]) -> None:
        """Add what was refused by way of the proxy variables so far."""
        if not self._refusing:  # the test asked for a run after all
            return
        session, submit = self._refusing[-1], background.shared().submit
        for step in submit(session.trace()).result()["steps"] if submit(session.complaint()).result() else ():
            if step["source"] in ("missed", "blocked"):
                place = self._place(step["upstream"], session.run.upstreams.urls.get(step["upstream"]))
                reached += [] if place in reached else [place]

    def _place(self, upstream: str, url: str | None) -> str:
        with suppress(ValueError):
            return self._network.describe(address_of(url or upstream.replace("/", "://", 1)))
        return upstream
