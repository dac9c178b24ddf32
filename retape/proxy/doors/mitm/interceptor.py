"""mitmproxy as a child process, which opens TLS so that the gateway can see the requests."""

import asyncio
import os
import shutil
import ssl
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from retape.base import files
from retape.errors import RetapeError
from retape.proxy.fetch.connections import CA_VARIABLES

_OPTIONS = (
    *("connection_strategy=lazy", "upstream_cert=false"),  # so that it never asks the real host, or DNS
    *("rawtcp=false", "onboarding=false", "flow_detail=0", "termlog_verbosity=error"),
)


def mitmdump() -> str:
    folders = [str(Path(sys.executable).parent), *os.get_exec_path()]
    if not (found := shutil.which(os.environ.get("RETAPE_MITMDUMP") or "mitmdump", path=os.pathsep.join(folders))):
        raise RetapeError(
            "--intercept needs mitmproxy: `pipx install mitmproxy`, or install retape with its extra, retape[intercept]"
        )
    return found


class Interceptor:
    def __init__(self, gateway: str, on_distrust: Callable[[str, str], None]) -> None:
        """Blocks until it listens. `on_distrust` gets a run and a host, on another thread."""
        self._folder = files.working_folder("ca")
        self._folder.chmod(0o700)
        options = [part for option in (*_OPTIONS, f"confdir={self._folder}") for part in ("--set", option)]
        addon = Path(__file__).with_name("addon.py")
        command = [mitmdump(), "--listen-host", "127.0.0.1", "--listen-port", "0", "--scripts", str(addon), *options]
        environ = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "SSLKEYLOGFILE")}
        # The first to start makes the CA.
        with files.locked(self._folder / "starting.lock", wait=True), files.explained("run", Path(command[0])):
            self._process = subprocess.Popen(
                command,
                env=environ | {"RETAPE_GATEWAY": gateway, "RETAPE_SOCKETS": "", "PYTHONDONTWRITEBYTECODE": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                umask=0o077,
                start_new_session=True,  # Ctrl-C is for the agent, which may still need it
            )
            self.port = self._await_port()
        threading.Thread(target=self._listen, args=[on_distrust], daemon=True).start()

    def _await_port(self) -> int:
        said = "nothing"
        for line in self._process.stdout or ():
            if line.startswith("retape port "):
                return int(line.split()[2])
            said = line.strip() or said
        self._process.wait()
        raise RetapeError(f"mitmproxy did not start; it said: {said}. Is it version 11 or later?")

    def _listen(self, on_distrust: Callable[[str, str], None]) -> None:
        for line in self._process.stdout or ():
            if line.startswith("retape distrusted "):
                on_distrust(*line.split()[2:4])

    def variables(self, environ: Mapping[str, str]) -> dict[str, str]:
        """Each HTTP library reads its own variable, and takes the file in place of the roots that it had."""
        import certifi

        sources = [ssl.get_default_verify_paths().cafile, certifi.where(), *map(environ.get, CA_VARIABLES)]
        roots = [files.read(Path(file)) for file in dict.fromkeys(sources) if file and Path(file).is_file()]
        ca = self._folder / "mitmproxy-ca-cert.pem"
        bundle = b"\n".join([files.read(ca), *dict.fromkeys(roots)])
        path = self._folder / f"bundle-{sha256(bundle).hexdigest()[:12]}.pem"
        if not path.exists():
            files.write(path, bundle)
            path.chmod(0o600)
        return dict.fromkeys((*CA_VARIABLES, "GIT_SSL_CAINFO"), str(path)) | {"RETAPE_CA": str(ca)}

    async def stop(self) -> None:
        with suppress(OSError):
            self._process.kill()
        await asyncio.to_thread(self._process.wait)
