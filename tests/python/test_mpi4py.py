import numpy as np
from mpi4py import MPI

import gshmem


def test_the_pes_are_the_ranks_of_the_world_or_of_a_part():
    world = MPI.COMM_WORLD
    for comm in (None, world.Split(world.rank % 2, -world.rank)):
        gshmem.init(comm)
        ranks = np.empty(gshmem.n_pes(), int)
        gshmem.WORLD.allgather(ranks, np.array([world.rank]))
        assert ranks.tolist() == (comm or world).allgather(world.rank)
        gshmem.finalize()
