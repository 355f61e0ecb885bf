#include "nvshmem/mpi_abi.h"

#include <dlfcn.h>
#include <string.h>

#include "base/error.h"

/* Open MPI's handles are pointers, and MPICH's ints. On our CPUs both travel alike as arguments. */
typedef uintptr_t handle;
enum { MPICH_BYTE = 0x4c00010d, MPICH_WORLD = 0x44000000, MPICH_NULL_COMM = 0x04000000 };

static struct {
    size_t handle_bytes;
    handle byte, world, null_comm;
    int (*initialized)(int *flag), (*finalized)(int *flag);
    int (*rank)(handle comm, int *rank), (*size)(handle comm, int *size);
    int (*test_inter)(handle comm, int *flag);
    int (*allgather)(const void *mine, int count, handle type, void *all, int count_each,
                     handle type_each, handle comm);
} mpi;

/* An interpreter's extension may have kept its MPI out of the global scope. */
static void *find(const char *symbol)
{
    static const char *const libraries[] = {"libmpi.so.40", "libmpi.so.12", "libmpich.so.12"};
    void *found = dlsym(RTLD_DEFAULT, symbol);
    for (size_t i = 0; !found && i < GSH_COUNT_OF(libraries); i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);
        if (library) {
            found = dlsym(library, symbol);
            dlclose(library);
        }
    }
    return found;
}

/* Returns NULL, or why not. */
static const char *load(void)
{
    *(void **)&mpi.initialized = find("MPI_Initialized");
    *(void **)&mpi.finalized = find("MPI_Finalized");
    *(void **)&mpi.rank = find("MPI_Comm_rank");
    *(void **)&mpi.size = find("MPI_Comm_size");
    *(void **)&mpi.test_inter = find("MPI_Comm_test_inter");
    *(void **)&mpi.allgather = find("MPI_Allgather");
    if (!mpi.initialized || !mpi.finalized || !mpi.rank || !mpi.size || !mpi.test_inter ||
        !mpi.allgather)
        return "this process has loaded no MPI as a shared library";
    mpi.byte = (handle)find("ompi_mpi_byte");
    if (mpi.byte) {
        mpi.handle_bytes = sizeof(void *);
        mpi.world = (handle)find("ompi_mpi_comm_world");
        mpi.null_comm = (handle)find("ompi_mpi_comm_null");
    } else if (find("MPIR_Dup_fn")) { /* MPICH's MPI_DUP_FN, which its ABI includes */
        mpi.handle_bytes = sizeof(int);
        mpi.byte = MPICH_BYTE, mpi.world = MPICH_WORLD, mpi.null_comm = MPICH_NULL_COMM;
    } else {
        return "this MPI has the ABI of neither Open MPI nor MPICH";
    }
    return NULL;
}

static handle handle_at(const void *comm)
{
    handle value = 0;
    memcpy(&value, comm, mpi.handle_bytes);
    return value;
}

static bool is_running(void)
{
    int initialized = 0, finalized = 0;
    mpi.initialized(&initialized);
    mpi.finalized(&finalized);
    return initialized && !finalized;
}

static int ranks(const char *call, void *comm, int *rank, int *size)
{
    int inter = 0;
    handle value = handle_at(comm);
    if (!is_running())
        return gsh_error(GSHMEM_ERR_INVALID, call,
                         "MPI is not running; call this between MPI_Init and MPI_Finalize");
    if (value == mpi.null_comm || mpi.test_inter(value, &inter) != 0 || inter ||
        mpi.rank(value, rank) != 0 || mpi.size(value, size) != 0)
        return gsh_error(GSHMEM_ERR_INVALID, call,
                         "the communicator is MPI_COMM_NULL, or not an intracommunicator");
    return 0;
}

static int allgather(const void *mine, void *all, size_t bytes, void *comm)
{
    return mpi.allgather(mine, (int)bytes, mpi.byte, all, (int)bytes, mpi.byte, handle_at(comm));
}

const struct gshmemi_nv_mpi *gsh_mpi_of_process(const char *call)
{
    static const struct gshmemi_nv_mpi functions = {ranks, allgather};
    const char *why = load();
    if (why)
        gsh_error_fatal(call,
                        "%s; broadcast an id from nvshmemx_get_uniqueid, and use "
                        "NVSHMEMX_INIT_WITH_UNIQUEID",
                        why);
    return &functions;
}

void *gsh_mpi_running_world(void)
{
    return !load() && is_running() ? &mpi.world : NULL;
}
