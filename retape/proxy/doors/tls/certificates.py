"""The certificate for a run's upstreams, and the variables that make its agent trust it.

Runs with the same hosts share one, outside the project's folder. So most runs only find that the files are there.
"""

import os
import re
import ssl
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from hashlib import sha256
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from retape.base import files
from retape.proxy.doors.stdio import rendezvous

_BEGIN = b"-----BEGIN CERTIFICATE-----"
_CERTIFICATE = re.compile(rb"-----BEGIN [A-Z0-9 ]*CERTIFICATE-----[^-]*-----END [A-Z0-9 ]*-----")
_ONLY_IF_SET = ("CURL_CA_BUNDLE", "AWS_CA_BUNDLE", "GIT_SSL_CAINFO")  # unset, their readers take one of the others


class Certificate(NamedTuple):
    file: Path  # with its key
    variables: dict[str, str]

    def context(self) -> ssl.SSLContext:
        return _context(self.file)


def for_hosts(hosts: Iterable[str], environ: Mapping[str, str]) -> Certificate:
    names = sorted(set(hosts))

    def issue() -> bytes:
        from retape.proxy.doors.tls import issuing

        return issuing.issue(names)

    file = _kept("server", names, issue)
    ca = _BEGIN + files.read(file).rpartition(_BEGIN)[2]

    def bundle(*given: str | None) -> str:
        roots = [Path(name).absolute() for name in dict.fromkeys(given) if name and os.path.isfile(name)]  # noqa: PTH113
        versions = [(str(root), root.stat().st_mtime_ns, root.stat().st_size) for root in roots]
        return str(_kept("roots", (ca, versions), lambda: ca + _each_once(roots)))

    # A client takes such a file in place of the roots that it had, so each holds those too.
    public, get = _public_roots(), environ.get
    variables = {name: bundle(environ[name]) for name in _ONLY_IF_SET if get(name)}
    for_requests = get("REQUESTS_CA_BUNDLE") or get("CURL_CA_BUNDLE")
    if not (for_requests and Path(for_requests).is_dir()):
        variables["REQUESTS_CA_BUNDLE"] = bundle(for_requests) if for_requests else bundle(*public)
    own: Iterable[str] = [environ["SSL_CERT_FILE"]] if get("SSL_CERT_FILE") else public
    if folders := get("SSL_CERT_DIR"):  # httpx reads the file in place of the folder, and curl the other way round
        own = [*own, _roots_in(folders)]
    variables["SSL_CERT_FILE"] = bundle(*own)
    if folders:
        variables.setdefault("CURL_CA_BUNDLE", variables["SSL_CERT_FILE"])
    return Certificate(file, variables | {"RETAPE_CA": bundle()})


def _each_once(roots: Iterable[Path]) -> bytes:
    """The certificates in these files. Most are in several, and a client would pay to load each copy."""
    return b"".join(dict.fromkeys(found + b"\n" for root in roots for found in _CERTIFICATE.findall(files.read(root))))


@cache
def _roots_in(folders: str) -> str:
    """One file with the roots that OpenSSL would find in these folders. There are too many to look at for each run."""
    named = (root for folder in folders.split(os.pathsep) for root in sorted(Path(folder).glob("*.[0-9]")))
    roots = _each_once(root for root in named if os.access(root, os.R_OK) and root.is_file())
    return str(_kept("roots", roots, lambda: roots))


@cache
def _public_roots() -> tuple[str, str]:
    """The system's file and certifi's."""
    import certifi

    return ssl.get_default_verify_paths().openssl_cafile, certifi.where()


def _kept(kind: str, identity: object, make: Callable[[], bytes]) -> Path:
    """The file that `make` fills, unless it is there. Of several processes that make it at once, the first wins."""
    path = rendezvous.folder() / f"{kind}-{sha256(ascii(identity).encode()).hexdigest()[:24]}.pem"
    if not path.exists():
        with NamedTemporaryFile(dir=path.parent) as scratch, suppress(FileExistsError):
            scratch.write(make())
            scratch.flush()
            os.fsync(scratch.fileno())
            path.hardlink_to(scratch.name)
    return path


@lru_cache(maxsize=16)
def _context(file: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    context.set_alpn_protocols(["http/1.1"])
    return context
