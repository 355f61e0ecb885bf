"""The backend, under torchrun. TEST_DEVICE=cuda puts the tensors on the GPU."""

import os
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

DEVICE = os.environ.get("TEST_DEVICE", "cpu")
me, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
if DEVICE == "cuda":
    torch.cuda.set_device(me % torch.cuda.device_count())
torch.set_default_device(DEVICE)
Op = dist.ReduceOp


@pytest.fixture(autouse=True, scope="module")
def world():
    dist.init_process_group("gshmem", timeout=timedelta(seconds=60))
    yield
    dist.destroy_process_group()


@pytest.fixture(params=[False, True], ids=["sync", "async"])
def run(request):
    def call(function, *arguments, **options):
        work = function(*arguments, async_op=request.param, **options)
        if request.param:
            assert work.wait()

    return call


def of(rank, rows=ranks):
    return (torch.arange(rows * 6.0).reshape(rows, 6) % 5 + 1) * (rank + 1)


ALL = torch.stack([of(rank) for rank in range(ranks)])


def test_reductions(run):
    for op, expected in [
        (Op.SUM, ALL.sum(0)),
        (Op.AVG, ALL.mean(0)),
        (Op.PRODUCT, ALL.prod(0)),
        (Op.MIN, ALL[0]),
        (Op.MAX, ALL[-1]),
        (dist._make_nccl_premul_sum(0.5), ALL.sum(0) / 2),
    ]:
        whole, rooted, part = of(me), of(me), torch.empty(6)
        run(dist.all_reduce, whole, op)
        run(dist.reduce, rooted, ranks - 1, op)
        assert whole.equal(expected) and rooted.equal(expected if me == ranks - 1 else of(me))
        run(dist.reduce_scatter, part, list(of(me)), op)
        assert part.equal(expected[me])
        run(dist.reduce_scatter_tensor, part.zero_(), of(me).flatten(), op)
        assert part.equal(expected[me])


@pytest.mark.parametrize(
    "name",
    [
        "int8",
        "uint8",
        "int64",
        "float16",
        "bfloat16",
        "float64",
        "float8_e4m3fn",
        "float8_e5m2",
        "complex64",
        "bool",
    ],
)
def test_types(name):
    dtype = getattr(torch, name)
    values = torch.tensor([0.0, 1, me % 2]).to(dtype)
    dist.all_reduce(values)
    assert values.tolist() == torch.tensor([0.0, ranks, ranks // 2]).to(dtype).tolist()


def test_tensors_that_are_not_contiguous(run):
    values = of(me)
    run(dist.all_reduce, values[:, ::2])
    assert values[:, ::2].equal(ALL.sum(0)[:, ::2]) and values[:, 1::2].equal(of(me)[:, 1::2])
    run(dist.broadcast, values.T, 0)
    assert values[:, 1::2].equal(of(0)[:, 1::2])


def test_moves(run):
    blocks, flat, row = list(torch.empty_like(ALL)), torch.empty(ranks * ranks, 6), torch.empty(6)
    run(dist.all_gather, blocks, of(me))
    run(dist.all_gather_into_tensor, flat, of(me))
    assert torch.stack(blocks).equal(ALL) and flat.view_as(ALL).equal(ALL)
    run(dist.gather, -of(me), blocks if me == 0 else None, 0)
    assert torch.stack(blocks).equal(-ALL if me == 0 else ALL)
    run(dist.scatter, row, list(of(0)) if me == 0 else None, 0)
    assert row.equal(of(0)[me])
    rows = of(me)
    run(dist.all_to_all_single, rows, rows)
    assert rows.equal(ALL[:, me])
    run(dist.barrier)


def test_uneven_blocks(run):
    source = torch.cat([of(me, rank) for rank in range(ranks)])
    dest = torch.empty(ranks * me, 6)
    run(dist.all_to_all_single, dest, source, [me] * ranks, list(range(ranks)))
    assert dest.equal(torch.cat([of(rank, me) for rank in range(ranks)]))
    blocks = [torch.empty(me, 6) for _ in range(ranks)]
    run(dist.all_to_all, blocks, [of(me, rank) for rank in range(ranks)])
    assert torch.cat(blocks).equal(dest)
    blocks = [torch.empty(rank, 6) for rank in range(ranks)]
    run(dist.all_gather, blocks, of(me, me))
    assert all(block.equal(of(rank, rank)) for rank, block in enumerate(blocks))


def test_objects_futures_and_functional_collectives():
    names = [None] * ranks
    dist.all_gather_object(names, {"rank": me})
    assert names == [{"rank": rank} for rank in range(ranks)]
    future = dist.all_reduce(of(me), async_op=True).get_future()
    assert future.then(lambda done: done.value()[0] * 2).wait().equal(2 * ALL.sum(0))
    group = dist.group.WORLD
    assert functional.all_reduce(of(me), "sum", group).equal(ALL.sum(0))
    assert functional.all_gather_tensor(of(me), 0, group).view_as(ALL).equal(ALL)
    assert functional.reduce_scatter_tensor(of(me), "sum", 0, group)[0].equal(ALL.sum(0)[me])


@pytest.mark.skipif(ranks == 1, reason="PyTorch refuses a send to oneself")
def test_large_messages_round_a_ring():
    out, into = torch.full((1 << 20,), float(me)), torch.empty(1 << 20)
    after, before = (me + 1) % ranks, (me - 1) % ranks
    operations = [dist.P2POp(dist.isend, out, after), dist.P2POp(dist.irecv, into, before)]
    for work in dist.batch_isend_irecv(operations):
        work.wait()
    assert (into == before).all()
    if me == 0:
        dist.send(of(7), 1)
    elif me == 1:
        dist.recv(received := of(0), 0)
        assert received.equal(of(7))


def test_a_group_of_some_ranks():
    members = [rank for rank in range(ranks) if rank != 1]
    group = dist.new_group(members)
    if me in members:
        dist.all_reduce(values := of(me), group=group)
        assert values.equal(ALL[members].sum(0))
        dist.destroy_process_group(group)


def test_a_callback_may_wait_for_a_later_future():
    def again(done):
        return dist.all_reduce(done.value()[0], async_op=True).get_future().wait()[0]

    future = dist.all_reduce(of(me), async_op=True).get_future().then(again)
    assert future.wait().equal(ranks * ALL.sum(0))


def test_a_premultiplied_sum_keeps_its_type():
    values = torch.ones(4, dtype=torch.float16)
    dist.all_reduce(values, dist._make_nccl_premul_sum(torch.tensor([0.5])))
    assert values.tolist() == [ranks / 2] * 4


def test_mistakes():
    with pytest.raises(ValueError, match="elements"):
        dist.all_gather_into_tensor(torch.empty(5 * ranks + 1), torch.empty(5))
    with pytest.raises(ValueError, match="integers only"):
        dist.all_reduce(of(me), Op.BXOR)
    with pytest.raises(NotImplementedError, match="no tags"):
        dist.group.WORLD.send([of(me)], 0, 5)


def test_symmetric_arrays_beside_the_backend():
    import gshmem

    gshmem.init()
    work = dist.all_reduce(total := of(me), async_op=True)
    array = gshmem.zeros((ranks, 6), torch.bfloat16, DEVICE)
    gshmem.put(array[me], of(me)[0].bfloat16(), 0)
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    gshmem.barrier()
    assert torch.from_dlpack(array.peer(0)).float().equal(ALL[:, 0])
    assert work.wait() and total.equal(ALL.sum(0))


def train(wrap, rank, size):
    torch.manual_seed(0)
    layers = [torch.nn.Linear(16, 300), torch.nn.Tanh(), torch.nn.Linear(300, 1)]
    inputs, targets = torch.randn(24, 16), torch.randn(24, 1)
    model = wrap(torch.nn.Sequential(*layers))
    optimizer = torch.optim.SGD(model.parameters(), 0.02)
    for _ in range(10):
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(inputs[rank::size]), targets[rank::size]).backward()
        optimizer.step()
    return torch.nn.functional.mse_loss(model(inputs), targets).item()


def sharded(model):
    mesh = init_device_mesh(DEVICE, (ranks,))
    for module in (model[0], model[2], model):
        fully_shard(module, mesh=mesh)
    return model


@pytest.mark.parametrize("wrap", [torch.nn.parallel.DistributedDataParallel, sharded])
def test_training_reaches_the_loss_of_one_process(wrap):
    assert train(wrap, me, ranks) == pytest.approx(train(lambda model: model, 0, 1), rel=1e-4)
