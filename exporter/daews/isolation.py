"""Marks the work that the sidecar does in a child process: reading references, and fitting them.

Everywhere else, as in a replay, the same work runs in the caller's process.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, Literal, ParamSpec, TypeVar, cast

from daews.errors import InputError

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
FitCause = Literal["memory", "killed", "crashed"]
# Takes the work, and a function that raises FitCancelledError once its result is no longer wanted.
Runner = Callable[[Callable[[], Any], Callable[[], None]], Any]

LESS_MEMORY = "raise the memory limit, or lower `max_cohorts`, `bins` or the number of features"


class FitError(InputError):
    """A fit has failed for a reason other than its input, so another attempt may succeed."""

    def __init__(self, model: str, cause: FitCause, detail: str) -> None:
        super().__init__(model, cause, detail)
        self.cause, self.detail = cause, detail
        self._model = model

    def __str__(self) -> str:
        return f"model {self._model}: {self.detail}"


class FitCancelledError(BaseException):
    """Like asyncio's, it passes the handlers that keep a failed proposal from stopping the scoring."""


class RunnerError(Exception):
    """Raised by a runner, with a FitCause and the words for it."""


_runner: Runner | None = None
_is_unwanted: ContextVar[Callable[[], bool]] = ContextVar("is_unwanted", default=lambda: False)


def isolated(
    model: str,
    function: Callable[_Parameters, _Result],
    *args: _Parameters.args,
    **kwargs: _Parameters.kwargs,
) -> _Result:
    """Calls the function for the named model. It, its arguments and its result must be picklable."""
    work = partial(function, *args, **kwargs)
    try:
        return cast(_Result, _runner(work, raise_if_cancelled)) if _runner else work()
    except MemoryError:
        raise FitError(model, "memory", f"its fit ran out of memory; {LESS_MEMORY}") from None
    except RunnerError as error:
        raise FitError(model, *error.args) from None


def is_isolating() -> bool:
    return _runner is not None


@contextmanager
def running_with(runner: Runner) -> Iterator[None]:
    """Within the block, this runner does the isolated work of all threads."""
    global _runner
    _runner = runner
    try:
        yield
    finally:
        _runner = None


@contextmanager
def cancelled_when(is_unwanted: Callable[[], bool]) -> Iterator[None]:
    """Within the block, this thread's fits end with FitCancelledError once the function says so."""
    token = _is_unwanted.set(is_unwanted)
    try:
        yield
    finally:
        _is_unwanted.reset(token)


def raise_if_cancelled() -> None:
    if _is_unwanted.get()():
        raise FitCancelledError
