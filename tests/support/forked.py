"""A `retape` process that is forked from one that has imported it already. Imports would be a quarter of the suite."""

import multiprocessing
import os
import subprocess
import sys

_IMPORTED = ["retape.cli", "retape.commands.serve", "retape.commands.show", "filelock", "uvloop", "pytest"]


def _become(folder, environ, errors, arguments, within):
    from retape import cli

    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environ)
    os.dup2(errors.fileno(), 2)
    errors.close()
    sys.argv = ["retape", *arguments]
    with within():
        cli.main(prog_name="retape")


class Forked:
    """As much of `Popen` as the tests use. The command runs `within` a context manager."""

    def __init__(self, folder, environ, arguments, within):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_IMPORTED)
        ours, theirs = context.Pipe(duplex=False)
        with ours, theirs:
            self._process = context.Process(target=_become, args=(folder, environ, theirs, arguments, within))
            self._process.start()
            self.pid, self.stderr = self._process.pid, os.fdopen(os.dup(ours.fileno()), encoding="utf-8")

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("retape", timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)
