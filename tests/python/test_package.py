"""The package on the host. Every PE runs all tests, in the same order."""

import gc
import threading
import time

import numpy as np
import pytest

import gshmem
from gshmem import WORLD

gshmem.init()
me, pes = gshmem.my_pe(), gshmem.n_pes()
after, before = (me + 1) % pes, (me - 1) % pes


@pytest.fixture(autouse=True)
def barrier():
    yield
    gshmem.barrier()


def test_views_share_the_memory_with_each_other_and_with_peers():
    array = gshmem.zeros((3, 4), np.int32)
    assert (array.shape, array.dtype, array.device, array.nbytes) == ((3, 4), "int32", "cpu", 48)
    np.from_dlpack(array)[1] = me + 1
    assert np.asarray(array[1]).tolist() == [me + 1] * 4
    assert np.asarray(array[-2:]).ctypes.data == array.address + 16
    gshmem.barrier()
    peer = array.peer(after)
    assert (peer is not None) == (gshmem.SHARED.n_pes == pes)
    assert peer is None or np.asarray(peer)[1, 3] == after + 1


def test_put_get_and_signal():
    box, signals = gshmem.zeros(8, "float64"), gshmem.zeros(2, "uint64")
    gshmem.put(np.asarray(box)[:4], np.full(4, me + 0.5), after)
    gshmem.fence()
    gshmem.put_signal(box[4:], np.arange(4.0), signals[1], 3, after, add=True)
    assert gshmem.signal_wait(signals[1], ">=", 3)
    assert np.asarray(box).tolist() == [before + 0.5] * 4 + [0, 1, 2, 3]
    assert not gshmem.signal_wait(signals[0], "!=", 0, timeout=0.01)
    gshmem.barrier()
    fetched = np.empty(8)
    gshmem.get(fetched, box, after)
    assert fetched[0] == me + 0.5


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64", "float32", "float64"])
def test_atomics(dtype):
    words = gshmem.zeros(3, dtype)
    gshmem.atomic_add(words[0], 2, 0)
    ticket = gshmem.atomic_fetch_op(words[1], "add", 1, 0)
    value = {"i": -7, "u": 7, "f": -0.5}[dtype[0]]
    gshmem.atomic_set(words[2], value, after)
    gshmem.barrier()
    assert gshmem.atomic_fetch(words[0], 0) == 2 * pes
    tickets = np.empty(pes)
    WORLD.allgather(tickets, np.array([ticket], float))
    assert sorted(tickets) == list(range(pes))
    assert gshmem.atomic_compare_swap(words[2], 1, 5, me) == value
    assert gshmem.atomic_compare_swap(words[2], value, 5, me) == value
    assert gshmem.atomic_fetch_op(words[2], "swap", 6, me) == 5
    if dtype[0] != "f":
        changes = [gshmem.atomic_fetch_op(words[2], op, 3, me) for op in ("xor", "or", "and")]
        assert (changes, np.asarray(words)[2]) == ([6, 5, 7], 3)


@pytest.mark.parametrize("way", ["plain", "symmetric", "request"])
@pytest.mark.parametrize("count", [0, 3, 50_001])
def test_collectives(way, count):
    def make(blocks):
        shape = (blocks, count)
        return np.asarray(gshmem.zeros(shape, int)) if way == "symmetric" else np.zeros(shape, int)

    def run(method, *arguments):
        request = method(*arguments, symmetric=way == "symmetric", wait=way != "request")
        assert (request is None) == (way != "request")
        if request:
            request.wait()
            assert request.test()

    def of(pe):
        return np.arange(pes * count).reshape(pes, count) * (pe + 1)

    source, dest, one, root = make(pes), make(pes), make(1), pes - 1
    source[:] = of(me)
    run(WORLD.allreduce, dest, source)
    assert (dest == sum(map(of, range(pes)))).all()
    run(WORLD.reduce_scatter, one, source, "max")
    assert (one == of(pes - 1)[me]).all()
    run(WORLD.alltoall, dest, source)
    assert (dest == [of(pe)[me] for pe in range(pes)]).all()
    run(WORLD.scatter, one, source, root)
    assert (one == of(root)[me]).all()
    run(WORLD.allgather, dest, one)
    assert (dest == of(root)).all()
    run(WORLD.gather, dest, source[0], 0)
    assert me != 0 or (dest == [of(pe)[0] for pe in range(pes)]).all()
    run(WORLD.broadcast, source, root)
    assert (source == of(root)).all()


def test_alltoallv_and_messages():
    source = np.repeat(np.arange(pes) + 10 * me, np.arange(pes))
    dest = np.zeros(pes * me, int)
    WORLD.alltoallv(dest, [me] * pes, source, np.arange(pes))
    assert dest.tolist() == [me + 10 * pe for pe in range(pes) for _ in range(me)]
    large = np.zeros(1 << 20, np.float32)
    gshmem.exchange([(np.full(1 << 20, me, np.float32), after)], [(large, before)])
    assert (large == before).all()
    text = bytearray(2)
    request = gshmem.recv(text, before, wait=False)
    gshmem.send(b"hi", after)
    request.wait()
    assert text == b"hi"


def test_a_request_keeps_its_arrays():
    total = np.zeros(300_000)
    time.sleep(0.02 * me)
    WORLD.allreduce(total, np.ones(300_000), wait=False)
    gc.collect()
    np.full(300_000, 9.0)
    WORLD.sync()
    assert (total == pes).all()


def test_a_team_of_some_pes():
    if me == 1:
        return
    members = [pe for pe in reversed(range(pes)) if pe != 1]
    team = gshmem.Team(members)
    numbers = np.empty(team.n_pes, int)
    team.allgather(numbers, np.array([me]))
    assert numbers.tolist() == members
    assert team.translate(team.my_pe, WORLD) == me
    assert pes == 1 or WORLD.translate(1, team) is None
    team.destroy()
    with pytest.raises(gshmem.InvalidArgument, match="destroyed"):
        team.sync()


def test_memory_is_freed_only_once_no_pe_has_a_view():
    gc.collect()
    gshmem.reclaim()
    array = gshmem.zeros(1000, int)
    address, view = array.address, np.asarray(array)[5:] if me == 0 else None
    del array
    assert gshmem.reclaim() == 0
    other = gshmem.zeros(1000, int)
    assert other.address != address
    del view
    assert gshmem.empty(1000, int).address == address


def test_a_wait_lets_other_threads_run():
    signal = gshmem.zeros(1, "uint64")
    helper = threading.Timer(0.02, gshmem.atomic_set, (signal, 1, me))
    helper.start()
    assert gshmem.signal_wait(signal, "==", 1)
    helper.join()


def test_mistakes_are_exceptions_and_leave_the_job_whole():
    box, plain = gshmem.zeros(4), np.zeros(4, np.float32)
    constant = np.zeros(4, np.float32)
    constant.flags.writeable = False
    for error, text, mistake in [
        (ValueError, "not symmetric", lambda: gshmem.put(plain, plain, after)),
        (gshmem.InvalidArgument, "PE 99 does not exist", lambda: gshmem.put(box, plain, 99)),
        (ValueError, "16 bytes, but source 8", lambda: gshmem.put(box, plain[:2], me)),
        (TypeError, "float32, but source float64", lambda: gshmem.put(box, np.zeros(2), me)),
        (ValueError, "not contiguous", lambda: gshmem.get(plain[::2], box[:2], me)),
        (ValueError, "read-only", lambda: gshmem.get(constant, box, me)),
        (TypeError, "got list", lambda: WORLD.allreduce([1.0])),
        (ValueError, "integers only", lambda: WORLD.allreduce(plain, op="xor")),
        (ValueError, "'mean' is not one of", lambda: WORLD.allreduce(plain, op="mean")),
        (ValueError, "not symmetric", lambda: WORLD.allreduce(plain, symmetric=True)),
        (ValueError, "root -1", lambda: WORLD.broadcast(plain, -1)),
        (ValueError, "do not fit", lambda: WORLD.alltoallv(plain, [5] * pes, box, [1] * pes)),
        (gshmem.Error, "no GPU", lambda: gshmem.put(box, plain, me, stream=0)),
        (TypeError, "not a stream", lambda: gshmem.quiet(stream="default")),
        (TypeError, "one element", lambda: gshmem.atomic_add(box, 1, me)),
        (TypeError, "has no dtype", lambda: gshmem.empty(1, "float128")),
        (ValueError, "negative", lambda: gshmem.empty(-1)),
        (ValueError, "has no GPU", lambda: gshmem.empty(1, device="cuda")),
        (MemoryError, "cannot hold", lambda: gshmem.empty(1 << 50)),
        (IndexError, "out of range", lambda: box[4]),
    ]:
        with pytest.raises(error, match=text):
            mistake()
    assert not gshmem.has_failed()
