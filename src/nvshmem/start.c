/* NVSHMEM's ways to start. Its programs often choose their GPU after init, from their rank on the
 * node. So init attaches a GPU only if one is current, and otherwise a later collective call does.
 * Every failure ends the job, as in NVSHMEM. */
#include <gshmem/compat/nvshmem_glue.h>

#include <pthread.h>
#include <string.h>

#include "base/error.h"
#include "driver/gpu.h"
#include "heap/checks.h"
#include "nvshmem/mpi_abi.h"
#include "nvshmem/settings.h"
#include "runtime/attach.h"
#include "runtime/lifecycle.h"

int gshmemi_nv_checked(int status)
{
    return gsh_error_require(status);
}

static bool is_initialized(void)
{
    return gsh_symmetric.n_pes > 0;
}

/* A process that is a PE already stays one, if it asks for the place that it has. */
static bool stays_pe(const char *call, int rank, int size)
{
    if (!is_initialized() || rank != gsh_symmetric.me || size != gsh_symmetric.n_pes)
        return false;
    gsh_runtime_init(call, gsh_gpu_is_chosen());
    return true;
}

static void start_from_comm(const char *call, void *comm, const struct gshmemi_nv_mpi *mpi)
{
    int rank = 0, size = 0;
    gsh_error_require(gsh_check_local(call, "attr.mpi_comm", comm));
    gsh_error_require(mpi->ranks(call, comm, &rank, &size));
    if (!stays_pe(call, rank, size))
        gsh_error_require(gshmemi_init_with_allgather(call, gsh_gpu_is_chosen(), rank, size,
                                                      mpi->allgather, comm));
}

static void start_from_id(const char *call, const nvshmemx_uniqueid_args_t *given)
{
    gshmem_unique_id_t id = {{0}};
    if (!given->id)
        gsh_error_fatal(call, "attr has no id; call nvshmemx_set_attr_uniqueid_args first");
    memcpy(&id, given->id->internal, sizeof given->id->internal);
    if (!stays_pe(call, given->myrank, given->nranks))
        gsh_error_require(
            gshmemi_init_with_id(call, gsh_gpu_is_chosen(), &id, given->myrank, given->nranks));
}

int gshmemi_nv_init_thread(const char *call, int requested, int *provided)
{
    gsh_nvshmem_use_settings();
    void *world = gsh_nvshmem_bootstraps_by_mpi() ? gsh_mpi_running_world() : NULL;
    if (world)
        start_from_comm(call, world, gsh_mpi_of_process(call));
    else
        gsh_error_require(gsh_runtime_init_thread(call, gsh_gpu_is_chosen(), requested, NULL));
    gsh_nvshmem_warn_of_settings();
    if (provided)
        *provided = NVSHMEM_THREAD_MULTIPLE;
    return NVSHMEMX_SUCCESS;
}

int gshmemi_nv_init_attr(const char *call, unsigned flags, nvshmemx_init_attr_t *attr,
                         const struct gshmemi_nv_mpi *mpi)
{
    if (attr && attr->version == GSHMEMI_NV_VERSION(2, nvshmemx_init_attr_t) &&
        attr->args.cuda_device_id >= 0)
        gsh_gpu_choose(call, attr->args.cuda_device_id);
    if (flags == 0 || flags == NVSHMEMX_INIT_WITH_SHMEM)
        return gshmemi_nv_init_thread(call, NVSHMEM_THREAD_SERIALIZED, NULL);
    if (flags & NVSHMEMX_INIT_THREAD_PES)
        gsh_error_fatal(call, "a PE is a process, not a thread; start one for each GPU");
    if (flags != NVSHMEMX_INIT_WITH_MPI_COMM && flags != NVSHMEMX_INIT_WITH_UNIQUEID)
        gsh_error_fatal(call, "%#x is not one NVSHMEMX_INIT_WITH_ flag", flags);
    if (!attr)
        gsh_error_fatal(call, "attr is NULL");
    gsh_nvshmem_use_settings();
    if (flags == NVSHMEMX_INIT_WITH_MPI_COMM)
        start_from_comm(call, attr->mpi_comm, mpi ? mpi : gsh_mpi_of_process(call));
    else
        start_from_id(call, &attr->args.uid_args);
    gsh_nvshmem_warn_of_settings();
    return NVSHMEMX_SUCCESS;
}

int gshmemi_nv_init_status(void)
{
    if (is_initialized())
        return gsh_attach_is_decided() ? NVSHMEM_STATUS_IS_INITIALIZED
                                       : NVSHMEM_STATUS_IS_BOOTSTRAPPED;
    return gsh_symmetric.finalized ? NVSHMEM_STATUS_IS_BOOTSTRAPPED
                                   : NVSHMEM_STATUS_NOT_INITIALIZED;
}

void gshmemi_nv_attach_gpu(const char *call)
{
    /* An exit handler's barrier, once the job has ended, is for the barrier to judge. */
    if (is_initialized() && !gsh_attach_is_decided())
        gsh_attach(call);
}

int gshmemi_nv_make_id(const char *call, nvshmemx_uniqueid_t *id)
{
    gshmem_unique_id_t made; /* its last bytes are unused, and zero */
    gsh_nvshmem_use_settings();
    if (!id)
        gsh_error_refuse(call, "id is NULL");
    gsh_error_require(gsh_runtime_make_id(call, &made));
    *id = (nvshmemx_uniqueid_t)NVSHMEMX_UNIQUEID_INITIALIZER;
    memcpy(id->internal, &made, sizeof id->internal);
    return NVSHMEMX_SUCCESS;
}

/* The attributes have room only for an id's address, and the program's copy may not last. */
static nvshmemx_uniqueid_t *lasting_copy(const nvshmemx_uniqueid_t *id)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct kept {
        nvshmemx_uniqueid_t id;
        struct kept *next;
    } * all;
    struct kept *copy = gsh_xmalloc(sizeof *copy);
    gsh_lock(&lock);
    *copy = (struct kept){*id, all};
    all = copy;
    gsh_unlock(&lock);
    return &copy->id;
}

int gshmemi_nv_set_id(const char *call, int rank, int size, const nvshmemx_uniqueid_t *id,
                      nvshmemx_init_attr_t *attr)
{
    if (!id || !attr)
        gsh_error_fatal(call, "%s is NULL", id ? "attr" : "the id");
    attr->args.uid_args = (nvshmemx_uniqueid_args_t){
        GSHMEMI_NV_VERSION(1, nvshmemx_uniqueid_args_t), lasting_copy(id), rank, size};
    return NVSHMEMX_SUCCESS;
}

int gshmemi_nv_set_comm(const char *call, void *mpi_comm, nvshmemx_init_attr_t *attr)
{
    if (!attr)
        gsh_error_fatal(call, "attr is NULL");
    attr->mpi_comm = mpi_comm;
    return NVSHMEMX_SUCCESS;
}
