/* NVSHMEM's names from C, without a GPU. Usage: host id|mpi all|reversed|alone */
#ifdef WITH_MPI
#include <mpi.h>
#endif
#include <nvshmem.h>
#include <nvshmemx.h>
#include <poll.h>

#include "check.h"

static int launcher_says(const char *name)
{
    const char *value = getenv(name);
    CHECK(value);
    return (int)strtol(value, NULL, 10);
}

/* Through a file in the job's session folder. */
static void share_id(nvshmemx_uniqueid_t *id, int rank, int size)
{
    char path[256];
    const char *folder = getenv("PMIX_SERVER_TMPDIR");
    CHECK(folder && snprintf(path, sizeof path, "%s/unique-id", folder) < (int)sizeof path);
    if (rank == 0) {
        CHECK(nvshmemx_get_uniqueid(id) == 0);
        FILE *file = size > 1 ? fopen(path, "w") : NULL;
        CHECK(size == 1 || (file && fwrite(id, sizeof *id, 1, file) == 1 && fclose(file) == 0));
        return;
    }
    for (size_t got = 0; !got; poll(NULL, 0, 10)) {
        FILE *file = fopen(path, "r");
        got = file ? fread(id, sizeof *id, 1, file) : 0;
        CHECK(!file || fclose(file) == 0);
    }
}

static void start(int from_mpi, int rank, int size)
{
    nvshmemx_init_attr_t attr = NVSHMEMX_INIT_ATTR_INITIALIZER;
    if (from_mpi) {
#ifdef WITH_MPI
        MPI_Comm comm;
        MPI_Init(NULL, NULL);
        MPI_Comm_split(MPI_COMM_WORLD, size == 1 ? launcher_says("PMIX_RANK") : 0, rank, &comm);
        attr.mpi_comm = &comm;
        CHECK(nvshmemx_init_attr(NVSHMEMX_INIT_WITH_MPI_COMM, &attr) == 0);
#endif
        return;
    }
    nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
    share_id(&id, rank, size);
    id.version = 0; /* some programs send only the rest */
    CHECK(nvshmemx_set_attr_uniqueid_args(rank, size, &id, &attr) == 0);
    memset(&id, 0, sizeof id);
    CHECK(nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attr) == 0);
}

/* Kokkos counts on it. */
static void small_blocks_are_aligned(void)
{
    void *blocks[] = {nvshmem_malloc(1), nvshmem_calloc(1, 1), nvshmem_align(8, 1),
                      nvshmem_malloc(1)};
    for (int i = 0; i < 4; i++) {
        CHECK(blocks[i] && (uintptr_t)blocks[i] % 512 == 0);
        nvshmem_free(blocks[i]);
    }
}

static void teams_are_integers(int me, int n_pes)
{
    CHECK(nvshmem_team_n_pes(0) == n_pes && nvshmem_team_n_pes(-1) == -1);
    CHECK(nvshmem_team_my_pe(NVSHMEMX_TEAM_NODE) == me);

    int *sum = nvshmem_calloc(1, sizeof *sum);
    nvshmem_team_config_t config = NVSHMEM_TEAM_CONFIG_INITIALIZER;
    /* Each team takes the place of the last, more often than a plain cast of its handle allows. */
    for (int round = 1; round <= 260; round++) {
        nvshmem_team_t team;
        config.num_contexts = round;
        CHECK(nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 1, 1, 2, &config,
                                         NVSHMEM_TEAM_CONFIG_MASK_NUM_CONTEXTS, &team) == 0);
        CHECK((team == NVSHMEM_TEAM_INVALID) == (me == 0));
        if (me > 0) {
            config.num_contexts = 0;
            nvshmem_team_get_config(team, &config);
            CHECK(config.num_contexts == round);
            CHECK(nvshmem_team_translate_pe(team, 1, NVSHMEM_TEAM_WORLD) == 2);
            *sum = me * round;
            CHECK(nvshmem_int_sum_reduce(team, sum, sum, 1) == 0 && *sum == 3 * round);
        }
        nvshmem_team_destroy(team);
    }

    nvshmem_team_t row, column, own;
    CHECK(nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, me % 2, 2, 2 - me % 2, NULL, 0, &own) ==
          0);
    CHECK(nvshmem_team_my_pe(own) == me / 2 &&
          nvshmem_team_n_pes(NVSHMEMX_TEAM_SAME_MYPE_NODE) == 1);
    CHECK(nvshmem_team_split_2d(NVSHMEM_TEAM_WORLD, 2, NULL, 0, &row, NULL, 0, &column) == 0);
    CHECK(nvshmem_team_my_pe(row) == me % 2 && nvshmem_team_my_pe(column) == me / 2);
    nvshmem_free(sum);
}

static void signals_set_and_add(int next)
{
    uint64_t *signal = nvshmem_calloc(1, sizeof *signal);
    nvshmemx_signal_op(signal, 100, NVSHMEM_SIGNAL_ADD, next);
    nvshmem_fence();
    nvshmemx_signal_op(signal, 5, NVSHMEM_SIGNAL_SET, next);
    nvshmem_fence();
    nvshmemx_signal_op(signal, 2, NVSHMEM_SIGNAL_ADD, next);
    CHECK(nvshmem_barrier(NVSHMEM_TEAM_WORLD) == 0);
    CHECK(nvshmem_signal_fetch(signal) == 7);
    nvshmem_free(signal);
}

static void regions_do_not_nest(void)
{
    nvshmemx_region_attrs_t attrs = NVSHMEMX_REGION_ATTRS_INITIALIZER;
    nvshmemx_region_handle_t region, inner;
    int active;
    attrs.hints = NVSHMEMX_REGION_HINT_BATCH_RMA;
    CHECK(nvshmemx_region_start(&region, &attrs) == 0);
    CHECK(nvshmemx_region_is_active(attrs.hints, &active) == 0 && active);
    CHECK(nvshmemx_region_start(&inner, NULL) == NVSHMEMX_ERROR_INVALID_VALUE);
    CHECK(nvshmemx_region_stop(region) == 0);
    CHECK(nvshmemx_region_is_active(attrs.hints, &active) == 0 && !active);
}

static void the_name_gives_both_libraries(void)
{
    char name[NVSHMEM_MAX_NAME_LEN], version[32];
    int major, minor, patch;
    nvshmem_info_get_name(name);
    nvshmemx_vendor_get_version_info(&major, &minor, &patch);
    CHECK(snprintf(version, sizeof version, " v%d.%d.%d", major, minor, patch) > 0);
    CHECK(strncmp(name, "gshmem ", 7) == 0 && strcmp(strchr(name, 'v') - 1, version) == 0);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    int from_mpi = strcmp(argv[1], "mpi") == 0;
    int me = launcher_says("PMIX_RANK"), n_pes = launcher_says("OMPI_COMM_WORLD_SIZE");
    CHECK(nvshmemx_init_status() == NVSHMEM_STATUS_NOT_INITIALIZED);
    if (strcmp(argv[2], "reversed") == 0) {
        me = n_pes - 1 - me;
    } else if (strcmp(argv[2], "alone") == 0) {
        me = 0;
        n_pes = 1;
    }
    start(from_mpi, me, n_pes);
    CHECK(nvshmem_my_pe() == me && nvshmem_n_pes() == n_pes);

    small_blocks_are_aligned();
    if (n_pes > 1)
        teams_are_integers(me, n_pes);
    signals_set_and_add((me + 1) % n_pes);

    regions_do_not_nest();
    the_name_gives_both_libraries();
    CHECK(!getenv("NVSHMEM_DISABLE_P2P") == (n_pes == nvshmem_team_n_pes(NVSHMEM_TEAM_SHARED)));

    nvshmem_finalize();
    CHECK(nvshmemx_init_status() == NVSHMEM_STATUS_IS_BOOTSTRAPPED);
#ifdef WITH_MPI
    if (from_mpi)
        MPI_Finalize();
#endif
    return 0;
}
