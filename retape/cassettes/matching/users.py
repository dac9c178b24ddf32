"""Whom a request speaks for, by the tokens and cookies that recorded logins handed out."""

from collections.abc import Iterable

from retape.cassettes.storage.index import Entry

Who = frozenset[object]


class Users:
    """Two logins with the same request and password are one user, so either's token stands for the other's."""

    def __init__(self) -> None:
        self._by_token: dict[str, Who] = {}
        self._shared: set[str] = set()  # such as a cookie that has one value for everybody
        self.presenters: set[str] = set()  # the upstreams that were sent such a token

    def add(self, entry: Entry) -> None:
        row = entry.row
        if row.presents and self.who(row.presents):
            self.presenters.add(row.upstream)
        if row.refused or not (row.gives or row.login):
            return
        holder, tokens = self.who(row.presents), row.gives
        if row.login == "password":
            user: Who = frozenset({(row.loose, row.asker)})
            # Some services keep the cookie that they gave out with the login page.
            tokens = tokens or [token for token in row.presents if token not in self._by_token]
        elif holder and row.login in ("refresh", "cookie"):
            user = holder
        elif row.login == "cookie":
            return  # given to anyone who calls
        else:
            user = frozenset({(row.loose, row.asker, holder) if row.login == "credential" else tuple(tokens)})
        for token in tokens:
            if self._by_token.setdefault(token, user) != user and row.login in ("password", "credential"):
                self._shared.add(token)

    def who(self, tokens: Iterable[str]) -> Who:
        """Empty if no recorded login gave out any of these tokens."""
        return frozenset().union(*(self._by_token.get(token, ()) for token in tokens if token not in self._shared))
