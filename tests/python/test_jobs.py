"""Starting, ending and failing. Each test forks its PEs, which meet through pipes."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import gshmem


class Pair:
    """As much of an mpi4py communicator as init() uses."""

    size = 2

    def __init__(self, rank, pipe):
        self.rank, self.pipe = rank, pipe

    def allgather(self, mine):
        self.pipe.send(mine)
        return [mine, self.pipe.recv()][:: 1 - 2 * self.rank]


def run_pair(body):
    def be_a_pe(comm):
        gshmem.init(comm)
        body(comm)
        gshmem.finalize()

    context = multiprocessing.get_context("fork")
    comms = [Pair(rank, end) for rank, end in enumerate(context.Pipe())]
    pes = [context.Process(target=be_a_pe, args=(comm,)) for comm in comms]
    for pe in pes:
        pe.start()
    for pe in pes:
        pe.join()
    return [pe.exitcode for pe in pes]


def sum_of_ones():
    ones = np.ones(1)
    gshmem.WORLD.allreduce(ones)
    return ones[0]


def test_a_survivor_keeps_its_arrays_and_starts_again():
    def body(comm):
        array = gshmem.zeros(1000, int)
        np.asarray(array)[:] = 7
        comm.allgather(None)
        if comm.rank == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        with pytest.raises(gshmem.JobFailed, match="PE 1 has died"):
            sum_of_ones()
        assert gshmem.has_failed() and gshmem.my_pe() == 0
        gshmem.abort()
        gshmem.init()
        gshmem.zeros(1000, int)
        assert sum_of_ones() == 1 and np.asarray(array).sum() == 7000
        with pytest.raises(ValueError, match="job has ended"):
            array.peer(0)

    assert run_pair(body) == [0, -signal.SIGKILL]


def test_a_timeout_reaches_both_pes_which_then_meet_again():
    def body(comm):
        gshmem.set_timeout(0.05 if comm.rank == 0 else None)
        with pytest.raises(gshmem.JobFailed if comm.rank else TimeoutError):
            gshmem.recv(np.zeros(1), 1 - comm.rank)
        gshmem.set_timeout(None)
        gshmem.abort()
        gshmem.init(comm)
        assert sum_of_ones() == 2

    assert run_pair(body) == [0, 0]


def test_ctrl_c_interrupts_a_collective_but_another_signal_does_not():
    def body(comm):
        signal.signal(signal.SIGUSR1, lambda *_: comm.pipe.send("handled"))
        if comm.rank == 0:
            threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGUSR1)).start()
        else:
            comm.pipe.recv()
        assert sum_of_ones() == 2
        if comm.rank == 0:
            threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT)).start()
            with pytest.raises(KeyboardInterrupt):
                sum_of_ones()
        while not gshmem.has_failed():
            time.sleep(0.01)

    assert run_pair(body) == [0, 0]


def test_abort_in_a_signal_handler_fails_the_interrupted_call():
    def body(comm):
        team = gshmem.Team([comm.rank])
        signal.signal(signal.SIGALRM, lambda *_: gshmem.abort())
        signal.setitimer(signal.ITIMER_REAL, 0.05 * (comm.rank == 0))
        with pytest.raises(gshmem.JobFailed):
            gshmem.recv(np.zeros(1), 1 - comm.rank)
        gshmem.init(comm)
        fresh = gshmem.Team([comm.rank])
        team.destroy()  # it belongs to the last job, so this does nothing
        assert fresh.n_pes == 1

    assert run_pair(body) == [0, 0]


def test_a_request_times_out_and_stays_failed():
    def body(comm):
        if comm.rank == 0:
            request = gshmem.WORLD.sync(wait=False)
            time.sleep(0.05)  # the library's thread takes it
            for _ in range(2):
                with pytest.raises(gshmem.Timeout):
                    request.wait(0.05)
        while not gshmem.has_failed():
            time.sleep(0.01)

    assert run_pair(body) == [0, 0]


def test_abort_ends_another_threads_wait():
    def wait(errors):
        with pytest.raises(gshmem.JobFailed) as caught:
            gshmem.recv(np.zeros(1), 0)
        errors.append(caught)

    def body(_):
        errors = []
        waiter = threading.Thread(target=wait, args=(errors,))
        waiter.start()
        time.sleep(0.2)
        gshmem.abort()
        waiter.join()
        assert errors

    assert run_pair(body) == [0, 0]


def test_a_view_of_a_peer_outlives_finalize():
    def body(comm):
        array = gshmem.zeros(4, int)
        np.asarray(array)[:] = comm.rank + 1
        view = np.asarray(array.peer(1 - comm.rank))
        del array
        gshmem.finalize()
        assert view.tolist() == [2 - comm.rank] * 4

    assert run_pair(body) == [0, 0]


@pytest.mark.parametrize(
    ("program", "status"),
    [
        ("keep = gshmem.zeros(9); gshmem.recv(bytearray(9), 0, wait=False)", 0),
        ("threading.Thread(target=gshmem.recv, args=(bytearray(9), 0), daemon=True).start()", 0),
        ("keep = gshmem.zeros(9); raise SystemExit(3)", 3),
    ],
)
def test_the_interpreter_ends_quietly(program, status):
    text = f"import gshmem, threading, time; gshmem.init(); {program}; time.sleep(0.05)"
    ended = subprocess.run([sys.executable, "-c", text], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (status, "")


def test_errors_before_init(monkeypatch):
    with pytest.raises(gshmem.Error, match=r"call gshmem.init\(\) first"):
        gshmem.empty(1)
    monkeypatch.setenv("GSHMEM_TIMEOUT", "soon")
    with pytest.raises(ValueError, match='GSHMEM_TIMEOUT="soon" is not valid'):
        gshmem.init()
    monkeypatch.delenv("GSHMEM_TIMEOUT")
    with pytest.raises(AttributeError, match="send"):
        gshmem.init(Pair(0, None))
    assert not gshmem.is_initialized()
