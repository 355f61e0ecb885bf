"""Calls that are under way."""

from __future__ import annotations

import threading

from . import _core
from ._errors import Error


class Request:
    """What a call with wait=False returns. It keeps the call's arrays until that is complete."""

    def __init__(self, handle: int, buffers: object) -> None:
        self._cell = [handle]
        self._buffers = buffers
        self._lock = threading.Lock()
        self._error: Error | None = None
        unfinished.add(self)

    def _complete(self, waits: bool, timeout: float) -> bool:
        if not self._lock.acquire(blocking=waits):
            return False
        try:
            if self._error:
                raise self._error
            if self._cell[0]:
                _core.complete(self._cell, waits, timeout)
        except Error as error:
            self._error = error
            raise
        finally:
            if not self._cell[0]:
                self._buffers = None
                unfinished.discard(self)
            self._lock.release()
        return not self._cell[0]

    def test(self) -> bool:
        """Whether the call is complete."""
        return self._complete(False, 0)

    def wait(self, timeout: float | None = None) -> None:
        """Waits until the call is complete. A timeout, in seconds, fails the job."""
        self._complete(True, timeout or 0)


# The library may write to their buffers, even if the program has dropped the request.
unfinished: set[Request] = set()
