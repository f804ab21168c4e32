"""Runs the sidecar's fits in a child process, one at a time. Run as a program, this module is that child.

A child serves the fits that follow each other closely, and then ends, which returns all its memory.
"""

import gc
import logging
import os
import pickle
import selectors
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from daews.errors import InputError
from daews.isolation import LESS_MEMORY, FitCancelledError, RunnerError
from daews.runtime import memory

_CHECK_SECONDS = 0.02  # a fit can take some tens of MiB in this time
_IDLE_SECONDS = 2
_MOST_KEPT_BYTES = 256 << 20  # a child whose allocators keep more than this serves no further fit
_PARENT_CHECK_SECONDS = 0.2
_SEND_BYTES = 1 << 20
_THREADS_OF_IMPORTS = {"jemalloc_bg_thd", "polars-ooc-clea"}  # they only tidy up, so a fork can do without

log = logging.getLogger(__name__)


class FitProcess:
    """Any thread may call `run`. The others wait their turn, so the memory of fits never adds up."""

    def __init__(self, max_memory_bytes: int | None) -> None:
        """A fit is stopped once it and this process together hold `max_memory_bytes`.

        Make it before any thread starts: the first child is then a fork, which needs no time for imports.
        """
        self._max_memory_bytes = max_memory_bytes
        self._turn = threading.Lock()
        self._closed = False
        self._child = _Child(fork=True) if _can_fork() else None
        self._used_at = time.monotonic()

    def run(self, work: Callable[[], Any], raise_if_cancelled: Callable[[], None]) -> Any:
        """Returns the work's result, or raises its InputError, or else RunnerError."""

        def raise_if_unwanted() -> None:
            if self._closed:
                raise FitCancelledError
            raise_if_cancelled()

        while not self._turn.acquire(timeout=_CHECK_SECONDS):
            raise_if_unwanted()
        try:
            result, error = self._ask(work, raise_if_unwanted)
            if self._child and memory.held_by_child(self._child.pid) > _MOST_KEPT_BYTES:
                self._end_child()
        except BaseException:
            self._end_child()
            raise
        finally:
            self._used_at = time.monotonic()
            self._turn.release()
        if isinstance(error, str):
            log.error("a fit failed:\n%s", error.rstrip())
            raise RunnerError("crashed", "its fit failed with an error; see the log")
        if error:
            raise error
        return result

    def end_if_idle(self, seconds: float = _IDLE_SECONDS) -> None:
        if self._turn.acquire(blocking=False):
            if time.monotonic() - self._used_at >= seconds:
                self._end_child()
            self._turn.release()

    def close(self) -> None:
        """Cancels every fit, now and later."""
        self._closed = True
        with self._turn:
            self._end_child()

    def _ask(self, work: Callable[[], Any], raise_if_unwanted: Callable[[], None]) -> Any:
        def check() -> None:
            raise_if_unwanted()
            self._check_memory()

        raise_if_unwanted()
        if self._child and self._child.has_ended:  # it was killed between two fits
            self._end_child()
        try:
            self._child = self._child or _Child(fork=False)
        except OSError as error:
            raise RunnerError(
                "crashed", f"no process could be started for its fit: {error.strerror}"
            ) from None
        try:
            return self._child.ask(work, check)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise _failure(self._end_child()) from None

    def _check_memory(self) -> None:
        """Stops a fit before the kernel does, which in Kubernetes kills every process of the container."""
        limit = self._max_memory_bytes
        if limit and self._child and memory.held() + memory.held_by_child(self._child.pid) > limit:
            detail = f"its fit needs more than the sidecar's {limit >> 20:,} MiB; {LESS_MEMORY}"
            raise RunnerError("memory", detail)

    def _end_child(self) -> int:
        child, self._child = self._child, None
        return child.end() if child else 0


class _Child:
    def __init__(self, *, fork: bool) -> None:
        self._socket, theirs = socket.socketpair()
        parent = os.getpid()
        with theirs:
            if not fork:
                command = [sys.executable, "-P", "-m", __name__, str(parent)]
                as_input = [(os.POSIX_SPAWN_DUP2, theirs.fileno(), 0)]
                self.pid = os.posix_spawn(sys.executable, command, os.environ, file_actions=as_input)
            elif pid := os.fork():
                self.pid = pid
            else:
                self._socket.close()
                _serve(theirs, parent)
        self._check: Callable[[], None] = lambda: None

    @property
    def has_ended(self) -> bool:
        """An idle child sends nothing, so its socket is readable only once it is closed."""
        return self._is_ready(selectors.EVENT_READ, 0)

    def ask(self, work: Callable[[], Any], check: Callable[[], None]) -> Any:
        """Calls `check` whenever it has to wait."""
        self._check = check
        self._socket.setblocking(False)
        pickle.dump(work, self, pickle.HIGHEST_PROTOCOL)
        self._wait(selectors.EVENT_READ)
        self._socket.setblocking(True)
        with self._socket.makefile("rb") as answer:
            return pickle.load(answer)

    def write(self, data: Any) -> None:
        """Lets `pickle` send large arrays without copying them."""
        rest = pickle.PickleBuffer(data).raw()
        while rest:
            try:
                rest = rest[self._socket.send(rest[:_SEND_BYTES]) :]
            except BlockingIOError:
                self._wait(selectors.EVENT_WRITE)

    def end(self) -> int:
        """Returns the exit status, or minus the number of the signal that ended the child."""
        os.kill(self.pid, signal.SIGKILL)  # this leaves the status of a child that has ended as it is
        self._socket.close()
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])

    def _wait(self, event: int) -> None:
        while not self._is_ready(event, _CHECK_SECONDS):
            self._check()

    def _is_ready(self, event: int, seconds: float) -> bool:
        with selectors.DefaultSelector() as selector:
            selector.register(self._socket, event)
            return bool(selector.select(seconds))


def _can_fork() -> bool:
    """A fork has no threads but its caller, so Polars would wait for ever if it had started its workers."""
    try:
        names = {(task / "comm").read_text().strip() for task in Path("/proc/self/task").iterdir()}
    except OSError:
        return False
    # The threads that have no name of their own are OpenBLAS's, which prepares them for a fork.
    return threading.active_count() == 1 and len(names - _THREADS_OF_IMPORTS) == 1


def _failure(status: int) -> RunnerError:
    if status == -signal.SIGKILL:
        return RunnerError("killed", f"its fit was killed by SIGKILL; if memory ran out, {LESS_MEMORY}")
    if status < 0:
        cause = "killed" if status == -signal.SIGTERM else "crashed"
        return RunnerError(cause, f"its fit was ended by a signal: {signal.strsignal(-status)}")
    return RunnerError("crashed", f"its fit ended with status {status}; see the log")


def _serve(connection: socket.socket, parent: int) -> NoReturn:
    """The child's whole life."""
    try:
        gc.freeze()  # a collection would copy every page that a fork shares with the sidecar
        for number in (signal.SIGINT, signal.SIGHUP):  # a terminal sends these to the sidecar too
            signal.signal(number, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        with suppress(OSError):  # if memory runs out, the kernel kills this process first
            Path("/proc/self/oom_score_adj").write_text("1000")
        memory.keep_freed()
        threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()
        with connection.makefile("rb") as requests, connection.makefile("wb") as answers:
            while requests.peek(1):
                pickle.dump(_outcome(pickle.load(requests)), answers, pickle.HIGHEST_PROTOCOL)
                answers.flush()
    except ConnectionError:
        pass
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def _outcome(work: Callable[[], Any]) -> tuple[Any, Exception | str | None]:
    """Returns the result and the error. An unforeseen error may not be picklable, so it is sent as text."""
    try:
        return work(), None
    except InputError as error:
        return None, error
    except MemoryError:
        return None, MemoryError()
    except BaseException:  # Polars' panics are no Exception
        return None, traceback.format_exc()


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_PARENT_CHECK_SECONDS)
    os._exit(1)


if __name__ == "__main__":
    _serve(socket.socket(fileno=0), int(sys.argv[1]))
