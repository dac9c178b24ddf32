"""Has TLS clients trust the run's CA, even those that read no variable or bring roots of their own."""

from __future__ import annotations

from contextlib import suppress
from functools import wraps

from . import variable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def patch_ssl(ssl: Any) -> None:
    for name, position in (("wrap_socket", 1), ("wrap_bio", 2)):
        setattr(ssl.SSLContext, name, _trusting(getattr(ssl.SSLContext, name), position))


def _trusting(wrap: Any, position: int) -> Any:
    """`position` is that of the argument `server_side`."""

    @wraps(wrap)
    def trusting(context: Any, *arguments: Any, **options: Any) -> Any:
        file = variable("RETAPE_CA")
        serving = arguments[position] if len(arguments) > position else options.get("server_side")
        if file and not serving and getattr(context, "_retape_ca", None) != file:
            with suppress(OSError):  # the handshake will fail, and the run with it
                context.load_verify_locations(file)
                context._retape_ca = file
        return wrap(context, *arguments, **options)

    return trusting
