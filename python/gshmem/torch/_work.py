"""What torch.distributed gets back from a call."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from .._requests import Request
from ._tensors import Tensors


class Finished(dist.Work):
    """A call on the host that was complete when it returned."""

    def __init__(self, result: Tensors) -> None:
        super().__init__()
        self._result = result

    def wait(self, timeout: timedelta | None = None) -> bool:
        return True

    def is_completed(self) -> bool:
        return True

    def result(self) -> Tensors:
        return self._result

    def get_future(self) -> Any:
        future: Any = torch.futures.Future()
        future.set_result(self._result)
        return future


class OnStream(Finished):
    """As with NCCL, waiting makes the current stream wait, and not the host."""

    def __init__(self, result: Tensors, stream: torch.cuda.Stream) -> None:
        super().__init__(result)
        self._stream, self._event = stream, stream.record_event()

    def wait(self, timeout: timedelta | None = None) -> bool:
        torch.cuda.current_stream(self._stream.device).wait_event(self._event)
        return True

    def is_completed(self) -> bool:
        return bool(self._event.query())

    def get_future(self) -> Any:
        future: Any = torch.futures.Future(devices=[self._stream.device])
        with torch.cuda.stream(self._stream):
            future.set_result(self._result)
        return future


class Started(Finished):
    """A call on the host that is under way. `finish` then moves its results into place."""

    def __init__(
        self,
        result: Tensors,
        request: Request,
        finish: Callable[[], None],
        timeout: float,
        waiter: Waiter,
    ) -> None:
        super().__init__(result)
        self._request, self._timeout, self._waiter = request, timeout, waiter
        self._finish: Callable[[], None] | None = finish
        self._lock = threading.Lock()
        self._future: Any = None

    def wait(self, timeout: timedelta | None = None) -> bool:
        self._request.wait(timeout.total_seconds() if timeout else self._timeout)
        with self._lock:
            finish, self._finish = self._finish, None
            if finish:
                finish()
        return True

    def is_completed(self) -> bool:
        return self._request.test() and self.wait()

    def get_future(self) -> Any:
        def conclude(_: object) -> Tensors:
            self.wait()
            return self._result

        # Only an exception in a callback reaches C++, such as DDP's reducer, as an error.
        if self._future is None:
            trigger: Any = torch.futures.Future()
            self._future = trigger.then(conclude)
            self._waiter.add(trigger)
        return self._future


class Waiter:
    """Threads that complete futures. Each gets one that is idle, since its callbacks may wait for a
    later future."""

    def __init__(self) -> None:
        self._triggers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._threads: list[threading.Thread] = []

    def add(self, trigger: Any) -> None:
        if not self._idle.acquire(blocking=False):
            thread = threading.Thread(target=self._run, name="gshmem-futures", daemon=True)
            self._threads.append(thread)
            thread.start()
        self._triggers.put(trigger)

    def _run(self) -> None:
        for trigger in iter(self._triggers.get, None):
            trigger.set_result(None)
            self._idle.release()

    def stop(self) -> None:
        threads, self._threads = self._threads, []
        for _ in threads:
            self._triggers.put(None)
        for thread in threads:
            thread.join()
        self._idle = threading.Semaphore(0)
