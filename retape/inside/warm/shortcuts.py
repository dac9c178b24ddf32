"""Two costs that would be most of a forked run: loading the roots of TLS, and taking the libraries apart at exit."""

from __future__ import annotations

import gc
import io
import os
import sys
from contextlib import suppress
from functools import wraps

from .places import is_package

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_NEED_ROOTS = ("_wrap_socket", "_wrap_bio", "get_ca_certs", "cert_store_stats")
_kept: list[Any] = []
_kept.append(_kept)  # a cycle that is frozen, and so never freed


def put_off_roots(ssl: Any) -> None:
    """Each HTTP client loads them as it is built, although it speaks plain HTTP to retape."""
    context, load = ssl.SSLContext, ssl.SSLContext.load_verify_locations

    def load_later(self: Any, cafile: Any = None, capath: Any = None, cadata: Any = None) -> None:
        usual = (os.environ.get("SSL_CERT_FILE"), os.environ.get("REQUESTS_CA_BUNDLE"))
        is_bundle = isinstance(cafile, str) and (cafile in usual or cafile.endswith("/certifi/cacert.pem"))
        if is_bundle and capath is None and cadata is None and os.path.isfile(cafile):
            vars(self).setdefault("_retape_roots", []).append(cafile)
        else:
            load(self, cafile, capath, cadata)

    def with_roots(method: Any) -> Any:
        @wraps(method)
        def loading(self: Any, *given: Any, **named: Any) -> Any:
            for file in list(vars(self).get("_retape_roots", ())):  # another thread must not go on without them
                load(self, file)
            vars(self).pop("_retape_roots", None)
            return method(self, *given, **named)

        return loading

    context.load_verify_locations = load_later
    for name in _NEED_ROOTS:
        setattr(context, name, with_roots(getattr(context, name)))


def leave_libraries() -> None:
    """The last thing that a run does. Python then finalises the agent's own modules, and passes over the packages'."""
    for name, module in list(sys.modules.items()):
        if type(module) is type(sys) and is_package(vars(module).get("__file__")):
            _kept.append(sys.modules.pop(name))
    for each in gc.get_objects():  # a package may hold a file of the agent's
        if issubclass(type(each), (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)):
            with suppress(OSError, ValueError):
                each.flush()
