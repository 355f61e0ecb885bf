/* Rows beyond the standard. Open MPI runs them with the MPI calls that do the same. */
#include "collectives.h"

#if defined(GSHMEM_RELEASE)
#include <gshmem.h>
#define WORLD GSHMEM_TEAM_WORLD
#define AVERAGE() gshmem_double_avg_reduce(WORLD, dest, source, count)
/* It stages any buffer, so the symmetric ones serve, and "reduce" is the row to compare with. */
#define ANY_REDUCE() gshmem_any_reduce(WORLD, dest, source, count, GSHMEM_DOUBLE, GSHMEM_SUM)
#define REDUCE_SCATTER() gshmem_double_sum_reduce_scatter(WORLD, dest, source, count)
#define SCATTER() gshmem_long_scatter(WORLD, dest, source, count, root)
#define GATHER() gshmem_long_gather(WORLD, dest, source, count, root)
#define SEND(buffer, bytes, pe) gshmem_send(buffer, bytes, pe)
#define RECEIVE(buffer, bytes, pe) gshmem_recv(buffer, bytes, pe)

#elif defined(OSHMEM_MAJOR_VERSION)
#include <mpi.h>
#define WORLD MPI_COMM_WORLD

static void average(double *dest, const double *source, size_t count)
{
    MPI_Allreduce(source, dest, (int)count, MPI_DOUBLE, MPI_SUM, WORLD);
    const double share = 1.0 / pes;
    for (size_t i = 0; i < count; i++)
        dest[i] *= share;
}

#define AVERAGE() average(dest, source, count)
#define ANY_REDUCE() MPI_Allreduce(source, dest, count, MPI_DOUBLE, MPI_SUM, WORLD)
#define REDUCE_SCATTER() MPI_Reduce_scatter_block(source, dest, count, MPI_DOUBLE, MPI_SUM, WORLD)
#define SCATTER() MPI_Scatter(source, count, MPI_LONG, dest, count, MPI_LONG, root, WORLD)
#define GATHER() MPI_Gather(source, count, MPI_LONG, dest, count, MPI_LONG, root, WORLD)
#define SEND(buffer, bytes, pe) MPI_Send(buffer, bytes, MPI_BYTE, pe, 0, WORLD)
#define RECEIVE(buffer, bytes, pe)                                                                 \
    MPI_Recv(buffer, bytes, MPI_BYTE, pe, 0, WORLD, MPI_STATUS_IGNORE)
#endif

#ifdef WORLD
COLLECTIVE_ROW(run_average, AVERAGE())
COLLECTIVE_ROW(run_any_reduce, ANY_REDUCE())
COLLECTIVE_ROW(run_reduce_scatter, REDUCE_SCATTER())
COLLECTIVE_ROW(run_scatter, SCATTER())
COLLECTIVE_ROW(run_gather, GATHER())

static void run_send_recv(const struct cell *cell, long iterations)
{
    for (long i = 0; i < iterations; i++) {
        if (me == 0)
            SEND(cell->memory.source, cell->bytes, last_pe);
        RECEIVE(cell->memory.dest, cell->bytes, last_pe - me);
        if (me != 0)
            SEND(cell->memory.source, cell->bytes, 0);
    }
}

static bool check_average(const struct cell *cell, long iterations)
{
    (void)iterations;
    const double *dest = (const double *)cell->memory.dest;
    bool right = true;
    for (size_t i = 0; i < elements(cell); i++) {
        double error = dest[i] - ((double)pattern(0, i) + last_pe / 2.0);
        right &= error > -0.01 && error < 0.01;
    }
    return right;
}

static bool check_any_reduce(const struct cell *cell, long iterations)
{
    (void)iterations;
    return holds_sums((double *)cell->memory.dest, last_pe, 0, elements(cell));
}

static bool check_reduce_scatter(const struct cell *cell, long iterations)
{
    (void)iterations;
    return holds_sums((double *)cell->memory.dest, last_pe, me * elements(cell), elements(cell));
}

static bool check_scatter(const struct cell *cell, long iterations)
{
    int last_root = (int)((iterations - 1) % pes);
    return holds_pattern(cell->memory.dest, 1, last_root, me * elements(cell), elements(cell));
}

static bool check_gather(const struct cell *cell, long iterations)
{
    return me >= iterations || holds_blocks(cell, 0);
}

static bool check_received(const struct cell *cell, long iterations)
{
    (void)iterations;
    return (me != 0 && me != last_pe) ||
           holds_pattern(cell->memory.dest, 1, last_pe - me, 0, elements(cell));
}
#endif

const struct row beyond_rows[] = {
#ifdef WORLD
    {"avg_reduce", 8, MOST_BYTES, ALL_PES | DOUBLES, run_average, check_average},
    {"any_reduce", 8, MOST_BYTES, ALL_PES | DOUBLES, run_any_reduce, check_any_reduce},
    {"reduce_scatter", 8, MOST_BYTES, ALL_PES | DOUBLES | PER_PE, run_reduce_scatter,
     check_reduce_scatter},
    {"scatter", 8, MOST_BYTES, ALL_PES | PER_PE, run_scatter, check_scatter},
    {"gather", 8, MOST_BYTES, ALL_PES | PER_PE, run_gather, check_gather},
    {"send_recv", 8, MOST_BYTES, BOTH_ENDS, run_send_recv, check_received},
#endif
    {0}};
