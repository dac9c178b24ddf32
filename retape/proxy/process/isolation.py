"""--isolate: run as a script, this enters a new network namespace and becomes COMMAND.

Before that it opens a listening socket in there, on retape's own port, and hands it to retape. So the
one thing that COMMAND can connect to is served from outside. It imports nothing from retape, to start fast.
"""

import ctypes
import fcntl
import os
import signal
import socket
import struct
import sys
from pathlib import Path

_CLONE_NEWUSER, _CLONE_NEWNET = 0x10000000, 0x40000000
_SIOCSIFFLAGS, _UP = 0x8914, 0x1


def _enter_namespace() -> None:
    unshare, uid, gid = ctypes.CDLL(None, use_errno=True).unshare, os.geteuid(), os.getegid()
    if unshare(_CLONE_NEWNET) != 0:  # only root may; anyone else needs a user namespace too
        if unshare(_CLONE_NEWUSER | _CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        for name, text in (("setgroups", "deny"), ("uid_map", f"{uid} {uid} 1"), ("gid_map", f"{gid} {gid} 1")):
            Path("/proc/self", name).write_text(text)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _UP))


def main(channel: int, port: int, command: list[str]) -> None:
    retape = socket.socket(fileno=channel)
    retape.set_inheritable(False)  # so retape hears it close when COMMAND has started
    problem = (
        "--isolate cannot make a network namespace here: {}. It needs root, or user namespaces: see the sysctls "
        "user.max_user_namespaces and kernel.apparmor_restrict_unprivileged_userns, or a container's seccomp profile."
    )
    try:
        _enter_namespace()
        listener = socket.create_server(("127.0.0.1", port), backlog=4096)
        socket.send_fds(retape, [b"\0"], [listener.fileno()])
        problem = f"cannot run {command[0].replace('{', '{{').replace('}', '}}')}: {{}}"
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and COMMAND would inherit that
            signal.signal(number, signal.SIG_DFL)
        os.execvp(command[0], command)
    except OSError as error:
        retape.sendall(problem.format(error.strerror).encode(errors="replace"))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
