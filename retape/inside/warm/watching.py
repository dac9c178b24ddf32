"""Notices when an import does what each run must do for itself. The process is then of no use, and ends at once.

A library may read the clock or draw a number as it loads. In the agent's own modules, that is for each run.
"""

from __future__ import annotations

import fcntl
import os
import random
import re
import stat
import sys
from contextlib import suppress
from importlib import _bootstrap

from .places import is_installed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection
    from types import FrameType
    from typing import Any

    from .preloading import Loaded

_CLOCKS = frozenset(("time", "monotonic", "perf_counter", "localtime", "gmtime", "strftime", "ctime"))
_DAYS = frozenset(("now", "utcnow", "today"))
_CHANCE = frozenset(("random", "secrets", "uuid"))
_COMPILED_CHANCE = frozenset(("default_rng", "RandomState", "manual_seed"))  # no profiler sees these called
_SEEDED = ("random", "numpy.random")  # each run seeds their generators anew
_NETWORK = frozenset(("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"))
_LOOKS = {"open": False, "os.mkdir": False, "os.listdir": True, "os.scandir": True}  # whether each lists a folder
_CHANGES = {
    **dict.fromkeys(("os.remove", "os.rename", "os.rmdir", "os.truncate"), "changes files"),
    **dict.fromkeys(("shutil.rmtree", "shutil.copyfile"), "changes files"),
    **dict.fromkeys(("tempfile.mkdtemp", "tempfile.mkstemp"), "makes a temporary file"),
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.fork", "os.posix_spawn"), "starts a program"),
}
_EVENTS = frozenset((*_NETWORK, *_LOOKS, *_CHANGES, "sqlite3.connect"))
_stat = os.stat
_watches: list[Watch] = []
_hooked: list[bool] = []


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    # What Python does to load a module, such as writing its .pyc file, is not the module's doing.
    if _watches and event in _EVENTS and not sys._getframe(1).f_code.co_filename.startswith("<frozen importlib"):
        _watches[0].see(event, arguments)


class Watch:
    def __init__(self, loaded: Loaded, varying: Collection[str], give_up: Callable[[dict[str, Any]], None]) -> None:
        """`varying` are the variables whose values differ from run to run."""
        self._loaded, self._varying, self._give_up = loaded, set(varying), give_up
        self._given = {name: value for name, value in os.environ.items() if name not in loaded.set}
        self._importing: list[tuple[str, bool]] = []  # each module that is loading, and whether it is the agent's own
        self._steps, self._last = 0, ""
        self._has_pid = False
        self._numpy = ""  # the state of its generator, as the agent's own code found it
        self._descriptors, self._shared = _descriptors(), _shared_memory()
        self._undo: list[tuple[Any, str, Any]] = []

    def __enter__(self) -> Watch:
        self._wrap(_bootstrap, "_load_unlocked", self._load)
        self._wrap(type(os.environ), "__getitem__", self._read)
        self._wrap(type(os.environ), "__iter__", self._read_all)
        self._wrap(random.Random, "seed", self._seed)
        for name in filter(sys.modules.__contains__, _SEEDED):
            self._wrap(sys.modules[name], "seed", self._seed_all)
        _watches.append(self)
        if not _hooked:
            sys.addaudithook(_audit)
            _hooked.append(True)
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        if error is not None:
            self._unsafe("")  # the run will meet the same error, and show it
        self._check_threads()
        _watches.clear()
        for owner, name, original in self._undo:
            setattr(owner, name, original)

    def _wrap(self, owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
        original = getattr(owner, name)
        self._undo.append((owner, name, original))
        setattr(owner, name, lambda *given, **named: (wrapper if _watches else _call)(original, *given, **named))

    def _unsafe(self, what: str) -> None:
        _watches.clear()
        sys.setprofile(None)
        self._give_up({"problem": what, **self._place()})

    def _place(self) -> dict[str, Any]:
        return {"importing": [name for name, _ in self._importing] or [self._last], "steps": self._steps}

    @property
    def _in_own(self) -> bool:
        return bool(self._importing) and self._importing[-1][1]

    def _load(self, original: Any, spec: Any) -> Any:
        self._check_numpy()
        self._importing.append((spec.name, not is_installed(spec.origin)))
        self._follow_own()
        try:
            module = original(spec)
            self._check_numpy()
            if self._has_pid and self._in_own and _holds(module, str(os.getpid())):
                self._unsafe("keeps its process id")
            if spec.name in _SEEDED:
                self._wrap(module, "seed", self._seed_all)
            if len(sys._current_frames()) > 1:
                self._unsafe("starts a thread")
            return module
        finally:
            self._last = self._importing.pop()[0]
            self._follow_own()

    def _follow_own(self) -> None:
        """A library gets the real `stat`, because it may look that up in `os.supports_fd`."""
        sys.setprofile(self._profile if self._in_own else None)
        os.stat = self._stat if self._in_own else _stat
        self._numpy = _numpy_state() if self._in_own else ""

    def _check_numpy(self) -> None:
        """No profiler sees a draw from numpy's own generator."""
        if self._numpy and self._numpy != _numpy_state():
            self._unsafe("draws a random value")

    def _stat(self, path: Any, *given: Any, **named: Any) -> os.stat_result:
        if _watches and self._in_own:
            self._loaded.files.add(path, self._place())
        return _stat(path, *given, **named)

    def _read(self, original: Any, environ: Any, name: Any) -> Any:
        self._depend_on(os.fsdecode(name) if isinstance(name, (str, bytes)) else "")
        return original(environ, name)

    def _depend_on(self, variable: str) -> None:
        if variable in self._varying:
            self._unsafe(f"reads {variable}")
        if variable not in self._loaded.set:
            self._loaded.reads[variable] = self._given.get(variable)

    def _read_all(self, original: Any, environ: Any) -> Any:
        """Every HTTP client does so for its proxies, and python-dotenv for each `${NAME}` in a value."""
        frame: FrameType | None = sys._getframe()
        while frame and not frame.f_code.co_name.startswith("getproxies"):
            if (frame.f_globals.get("__name__"), frame.f_code.co_name) == ("dotenv.main", "resolve_variables"):
                for variable in re.findall(r"\$\{([^}:]*)", frame.f_locals.get("value") or ""):
                    self._depend_on(variable)
                break
            frame = frame.f_back
        if self._in_own and not frame:
            self._unsafe("reads all variables")
        return original(environ)

    def _seed(self, original: Any, generator: Any, a: Any = None, *rest: Any, **named: Any) -> Any:
        with suppress(TypeError):
            (self._loaded.unseeded.add if a is None else self._loaded.unseeded.discard)(generator)
        return original(generator, a, *rest, **named)

    def _seed_all(self, original: Any, *given: Any, **named: Any) -> Any:
        if any(each is not None for each in (*given, *named.values())):
            self._unsafe("seeds the random generator")
        return original(*given, **named)

    def see(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _NETWORK:
            self._unsafe("uses the network")
        if not self._in_own:
            return
        if event in _CHANGES:
            self._unsafe(_CHANGES[event])
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            if not arguments[2] & os.O_APPEND and not isinstance(arguments[0], int) and arguments[0] != os.devnull:
                self._unsafe("changes files")
            if arguments[2] & os.O_WRONLY:  # a log
                return
        if event in _LOOKS:
            self._loaded.files.add("." if arguments[0] is None else arguments[0], self._place(), listed=_LOOKS[event])
        if event == "sqlite3.connect" and arguments[0] != ":memory:":
            self._unsafe("opens a database")

    def _profile(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call" and _is_own(frame):
            owner, name = getattr(function, "__self__", None), function.__name__
            module = getattr(owner, "__name__", "")
            if (module == "time" and name.removesuffix("_ns") in _CLOCKS) or (
                isinstance(owner, type) and name in _DAYS
            ):
                self._unsafe("reads the clock")
            if isinstance(owner, random.Random) or (module == "posix" and name == "urandom"):
                self._unsafe("draws a random value")
            self._has_pid |= module == "posix" and name == "getpid"  # it may only be for a log
            if module == "posix" and name in ("getpgrp", "getpgid", "getsid"):
                self._unsafe("reads its process id")
        elif event == "call":
            code, module = frame.f_code, frame.f_globals.get("__name__", "")
            by_own = _is_own(frame.f_back)
            if module.endswith("in_process.clock") and by_own:
                self._unsafe("reads the clock")
            is_compiled = _is_own(frame) and not _COMPILED_CHANCE.isdisjoint(code.co_names)
            if is_compiled or (module in _CHANCE and (by_own or code.co_name in ("uuid1", "uuid4"))):
                self._unsafe("draws a random value")

    def after_step(self, *, may_print: bool) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        if os.lseek(0, 0, os.SEEK_CUR):
            self._unsafe("reads stdin")
        if os.fstat(1).st_size and not may_print:
            self._unsafe("prints")
        if self._last:  # or this step loaded nothing
            if any(map(_is_shared, _descriptors() - self._descriptors)):
                self._unsafe("keeps a file or a connection open")
            if len(os.listdir("/proc/self/task")) > 1:
                self._check_threads()
            if "multiprocessing" in sys.modules and _shared_memory() > self._shared:
                self._unsafe("shares memory")
        self._steps, self._last = self._steps + 1, ""

    def _check_threads(self) -> None:
        """A library that is ready for forks, as numpy's is, stops its threads at one."""
        if process := os.fork():
            os.waitpid(process, 0)
        else:
            os._exit(0)
        if len(os.listdir("/proc/self/task")) > 1:
            self._unsafe("starts a thread")


def _is_own(frame: FrameType | None) -> bool:
    """Generated code, such as a dataclass's `__init__`, belongs to whoever calls it."""
    while frame and frame.f_code.co_filename.startswith("<") and not is_installed(frame.f_code.co_filename):
        frame = frame.f_back
    return frame is not None and not is_installed(frame.f_code.co_filename)


def _holds(module: Any, number: str) -> bool:
    """Whether a value of the module has that number in it, or an attribute of one has."""
    values = [each for each in vars(module).values() if not isinstance(each, type(sys))]
    return any(re.search(rf"(?<!\d){number}(?!\d)", repr([each, getattr(each, "__dict__", "")])) for each in values)


def _numpy_state() -> str:
    get = getattr(sys.modules.get("numpy.random"), "get_state", None)
    state = get(legacy=False)["state"] if get else {}
    return " ".join(str(each.tolist() if hasattr(each, "tolist") else each) for each in state.values())


def _call(function: Any, *given: Any, **named: Any) -> Any:
    return function(*given, **named)


def _descriptors() -> set[int]:
    return {int(name) for name in os.listdir("/proc/self/fd") if os.path.exists(f"/proc/self/fd/{name}")}


def _is_shared(descriptor: int) -> bool:
    """Whether what one run does with it would show in another. Adding to a log would not."""
    return not (stat.S_ISCHR(os.fstat(descriptor).st_mode) or fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_APPEND)


def _shared_memory() -> int:
    with open("/proc/self/maps", "rb") as maps:
        return maps.read().count(b" rw-s ")
