"""What lets an agent's clients send to a replay with none of their variables set, and pick the cloud that they did."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from retape.base.json_values import dropping
from retape.protocols.exchange import Request
from retape.protocols.providers import PROVIDERS
from retape.protocols.providers.provider import DUMMY_KEY, Provider
from retape.sandbox.providers.use import ProviderUse
from retape.sandbox.settings import NO_CASSETTE

_NOTE = "keys="


def variables(use: ProviderUse, environ: Mapping[str, str]) -> dict[str, str]:
    """What to add to the agent's `environ`."""
    modes, added = use.settings.modes, _keys(use, environ)
    for name, call in use.answered.items():
        if not modes.of(name).fetches:
            provider = use.providers[name]
            added |= {key: value for key, value in _as_recorded(use, provider, call).items() if key not in environ}
            # Where another upstream is live, it may need the real login.
            added |= provider.offline_variables() if not modes.some.fetches or not _has_login(provider, environ) else {}
    return added


def _as_recorded(use: ProviderUse, provider: Provider, first: Request | None) -> dict[str, str]:
    """The variables that make a provider's clients ask as they did."""
    found = provider.replay_variables(first)
    for call in reversed(use.calls.get(provider.name, [])):  # so the first wins
        found |= provider.client_variables(call)
    if (_noted(use) or set()).isdisjoint(provider.switches):  # else a switch would take a client from its rival
        return dropping(found, [switch for switch, rival in provider.switches.items() if rival in use.calls])
    return found


def wanted(use: ProviderUse, provider: Provider, environ: Mapping[str, str]) -> bool:
    """Whether the agent uses a provider whose very address would make some clients choose it."""
    named = provider.name in use.answered or provider.name in use.settings.declared
    return named or not environ.keys().isdisjoint([*provider.keys, *provider.variables])


def choices(use: ProviderUse, own: Mapping[str, str], added: Mapping[str, str]) -> dict[str, str]:
    """Say which cloud is meant wherever retape's variables would leave a client with two."""
    said: dict[str, str] = {}
    for provider in use.providers.values():
        if rival := PROVIDERS.all().get(provider.instead_of):
            both = [
                [name for name in names if name in own or name in added] for names in (provider.chosen_by, rival.keys)
            ]
            if all(both) and not all(any(name in own for name in names) for names in both):
                meant = _is_chosen(provider, own) or (provider.name in use.answered and rival.name not in use.answered)
                said |= provider.choice(provider.name if meant else rival.name)
    return {name: value for name, value in said.items() if name not in own}


def note(use: ProviderUse, upstream: str) -> tuple[str, ...]:
    """For a model exchange's `credentials`: the names of the providers' keys and switches that its agent had.

    Without a note, replay gives a dummy to each provider that does not defer, and to no other that was not recorded.
    """
    environ = use.settings.environ
    had = environ.keys() | _keys(use, environ)
    names = {key: provider for provider in PROVIDERS.all().values() for key in provider.keys if key in had}
    own = use.providers.get(upstream)
    needed = (own and own.defers) or any(each.defers and key in environ for key, each in names.items())
    concerned = (each for each in use.providers.values() if upstream in (each.name, *each.switches.values()))
    switches = [name for each in concerned for name in each.switched_on(environ)]
    return (_NOTE + ",".join(sorted([*names, *switches])),) if needed or switches else ()


def _noted(use: ProviderUse) -> set[str] | None:
    notes = [each.removeprefix(_NOTE) for each in list(use.cassette.notes) if each.startswith(_NOTE)]
    return {name for each in notes for name in each.split(",")} if notes else None


def _keys(use: ProviderUse, environ: Mapping[str, str]) -> dict[str, str]:
    """SDKs refuse to send without a key. But an agent may choose its cloud by which keys it finds."""
    noted = _noted(use)
    dummies: dict[str, str] = {}
    if noted is not None:
        given = {*use.answered, *(name for name, each in use.providers.items() if noted.intersection(each.keys))}
    else:
        given = {*use.answered, *_likely(use, environ)}
    for name, provider in use.providers.items():
        if name not in given or use.settings.modes.of(name).fetches:
            continue
        if had := [key for key in provider.keys if key in (noted or ()) and not provider.signing_keys]:
            dummies |= dict.fromkeys(had, DUMMY_KEY) if environ.keys().isdisjoint(had) else {}
        elif not _has_key(provider, environ):
            dummies |= provider.dummy_keys(environ)
    return dummies


def _likely(use: ProviderUse, environ: Mapping[str, str]) -> set[str]:
    """The providers to give a key, where no recording says which keys the agent had."""
    providers = use.providers
    likely = {name for name, provider in providers.items() if not provider.defers or name in use.settings.inherited}
    if use.cassette.entries:
        return likely
    if (
        not use.answered
        and use.settings.cassette != NO_CASSETTE
        and not any(key in environ for p in providers.values() for key in p.keys)
    ):
        likely |= {name for name, each in providers.items() if not each.chosen_by or name in use.settings.declared}
    chosen = (each for name, each in providers.items() if _is_chosen(each, environ) or name in use.answered)
    return likely - {each.instead_of for each in chosen}


def _is_chosen(provider: Provider, environ: Mapping[str, str]) -> bool:
    return not environ.keys().isdisjoint(provider.chosen_by)


def _has_key(provider: Provider, environ: Mapping[str, str]) -> bool:
    # Without `environ`, the agent is on another machine, and the files here are not its own.
    return not environ.keys().isdisjoint(provider.keys) or bool(environ and any(map(_exists, provider.key_files)))


def _has_login(provider: Provider, environ: Mapping[str, str]) -> bool:
    return _has_key(provider, environ) or not environ.keys().isdisjoint(provider.offline_variables())


def _exists(file: str) -> bool:
    with suppress(OSError, RuntimeError):  # the home folder is another user's, or there is none
        return Path(file).expanduser().exists()
    return False
