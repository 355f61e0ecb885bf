"""GPU arrays, streams, and a kernel from NVRTC, through cuda.core."""

import numpy as np
from cuda.core import Device, LaunchConfig, Program, ProgramOptions, launch

import gshmem
from gshmem import WORLD

gshmem.init()
me, pes = gshmem.my_pe(), gshmem.n_pes()
device = Device()
device.set_current()
stream = device.create_stream()

SOURCE = """
#include <gshmem.h>
extern "C" __global__ void greet(int *box)
{
    int me = gshmem_my_pe();
    gshmem_int_p(box + threadIdx.x, 100 * me + threadIdx.x, (me + 1) % gshmem_n_pes());
    gshmem_barrier_all_block();
}
"""


def fetch(array):
    stream.sync()
    values = np.empty(array.shape, array.dtype)
    gshmem.get(values, array, me)
    return values


def test_a_kernel_that_is_compiled_at_run_time_calls_gshmem():
    options = ProgramOptions(
        arch=f"compute_{device.arch}", include_path=gshmem.nvrtc.include_dir(), std="c++17"
    )
    module = Program(SOURCE, "c++", options).compile("ptx")
    kernel = module.get_kernel("greet")
    gshmem.nvrtc.init_module(module)
    box = gshmem.zeros(32, "int32")
    assert (box.device, box.__dlpack_device__()) == ("cuda", (2, device.device_id))
    launch(stream, LaunchConfig(grid=1, block=32), kernel, box.address)
    assert fetch(box).tolist() == [100 * ((me - 1) % pes) + i for i in range(32)]


def test_calls_on_a_stream():
    source, dest, signal = gshmem.empty(pes * 5000), gshmem.zeros(pes * 5000), gshmem.zeros(1, int)
    gshmem.put(source, np.full(pes * 5000, me + 1, np.float32), me)
    gshmem.barrier()
    gshmem.put_signal(dest, source, signal, 1, (me + 1) % pes, stream=stream)
    gshmem.signal_wait(signal, "==", 1, stream=stream)
    WORLD.allreduce(dest, stream=stream)
    WORLD.allreduce(dest, op="sum", symmetric=True, stream=stream)
    WORLD.broadcast(source, pes - 1, symmetric=True, stream=stream)
    gshmem.atomic_add(signal, 2, me, stream=stream)
    assert (fetch(dest) == pes * pes * (pes + 1) / 2).all()
    assert (fetch(source) == pes).all() and fetch(signal) == 3
    gshmem.exchange([(source, (me + 1) % pes)], [(dest, (me - 1) % pes)], stream=stream)
    assert (fetch(dest) == pes).all()


def test_a_gpu_job_has_a_host_heap_too():
    array = gshmem.zeros(3, device="cpu")
    assert np.asarray(array).tolist() == [0, 0, 0]
