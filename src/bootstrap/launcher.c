#include "bootstrap/launcher.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/settings.h"
#include "bootstrap/id_wire.h"

/* Holds a digest of the launchers' variables, and the process that they were meant for. */
#define CLAIM "GSHMEMI_LAUNCHED_PROCESS"

#define USE_PMIX "start the job with oshrun, prterun or srun --mpi=pmix"
#define USE_MPI USE_PMIX ", or call gshmem_init_with_mpi_comm"
#define USE_ID "call gshmem_init_with_id or gshmem_init_with_allgather, or " USE_PMIX

static const struct launcher {
    const char *name, *remedy, *rank, *size;
    enum {
        EITHER, /* a rank above 0 or a size above 1 shows that there are several processes */
        BOTH,   /* other programs use such names too, so both must be set */
        RANK    /* the size is often missing, so any rank counts unless the size is 1 */
    } evidence;
} launchers[] = {
    {"torchrun or the like", USE_ID, "RANK", "WORLD_SIZE", BOTH},
    {"torchrun or the like", USE_ID, "LOCAL_RANK", "WORLD_SIZE", BOTH},
    {"torchrun or the like", USE_ID, "LOCAL_RANK", "LOCAL_WORLD_SIZE", BOTH},
    {"Horovod", USE_ID, "HOROVOD_RANK", "HOROVOD_SIZE", EITHER},
    {"Paddle", USE_ID, "PADDLE_TRAINER_ID", "PADDLE_TRAINERS_NUM", EITHER},
    {"Cray PALS", "use mpiexec --pmi=pmix, or call gshmem_init_with_mpi_comm", "PALS_RANKID",
     "PMI_SIZE", RANK},
    {"Cray ALPS", USE_MPI, "ALPS_APP_PE", "PMI_SIZE", RANK},
    {"a PMI launcher", USE_MPI, "PMI_RANK", "PMI_SIZE", RANK},
    {"a PMI launcher", USE_MPI, "PMI_PORT", "PMI_SIZE", RANK},
    {"a PMI launcher", USE_MPI, "PMI_FD", "PMI_SIZE", RANK},
    {"a PMI launcher", USE_MPI, "PMI_ID", "PMI_SIZE", RANK},
    {"Hydra", USE_MPI, "MPI_LOCALRANKID", "MPI_LOCALNRANKS", EITHER},
    /* Not SLURM_NTASKS, which the one process of a batch script has too. */
    {"srun", "use srun --mpi=pmix", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", EITHER},
    {"Flux", "use flux run -o pmi=pmix", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", EITHER},
    {"Open MPI", USE_MPI, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", EITHER},
    {"MVAPICH", USE_MPI, "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", EITHER},
    {"mpirun_rsh", USE_MPI, "MPIRUN_RANK", "MPIRUN_NPROCS", EITHER},
    {"jsrun", USE_MPI, "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", EITHER},
    {"POE", USE_MPI, "MP_CHILD", "MP_PROCS", BOTH},
};

static const char *text_of(const char *variable)
{
    const char *text = getenv(variable);
    return text ? text : "";
}

/* The variable that shows this process to be one of several, or NULL. */
static const char *evidence_of(const struct launcher *launcher)
{
    const char *rank = text_of(launcher->rank), *size = text_of(launcher->size);
    if (launcher->evidence == BOTH && !(*rank && *size))
        return NULL;
    if (strtol(size, NULL, 10) > 1)
        return launcher->size;
    bool counts = strtol(rank, NULL, 10) > 0 || (launcher->evidence == RANK && *rank);
    return counts && !*size ? launcher->rank : NULL;
}

static void refuse_other_launchers(const char *call, const char *problem)
{
    for (size_t i = 0; i < GSH_COUNT_OF(launchers); i++) {
        const char *variable = evidence_of(&launchers[i]);
        if (variable)
            gsh_error_fatal(call,
                            "%s=%.100s shows a job of %s, but %s; %s; or set "
                            "GSHMEM_SEPARATE_JOBS=1 to make each process a job of one PE",
                            variable, getenv(variable), launchers[i].name, problem,
                            launchers[i].remedy);
    }
}

/* A sum, since the order of the environment does not survive a shell. 0 if none is set. */
static uint64_t digest_of(const char *start)
{
    uint64_t digest = 0;
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, start, strlen(start)) == 0)
            digest += gsh_wire_hash(*entry, strlen(*entry));
    return digest;
}

static uint64_t digest_of_pmix(void)
{
    return digest_of("PMIX_NAMESPACE=") + digest_of("PMIX_RANK=") + digest_of("PMIX_SERVER_URI");
}

/* A launcher that a PE runs changes this, and so its processes are a job again. */
static uint64_t digest_of_launchers(void)
{
    uint64_t digest = digest_of_pmix() + digest_of("TORCHELASTIC_RUN_ID=");
    for (size_t i = 0; i < GSH_COUNT_OF(launchers); i++)
        digest += digest_of(launchers[i].rank) + digest_of(launchers[i].size);
    return digest;
}

void gsh_launcher_claim(void)
{
    uint64_t digest = digest_of_launchers();
    char claim[48];
    snprintf(claim, sizeof claim, "%" PRIx64 " %d", digest, getpid());
    if (digest != 0)
        setenv(CLAIM, claim, true);
}

static bool is_started_by_a_pe(void)
{
    char *process;
    uint64_t digest = strtoull(text_of(CLAIM), &process, 16);
    return digest != 0 && digest == digest_of_launchers() && strtol(process, NULL, 10) != getpid();
}

/* The claim misses a child that is given an older copy of the environment, and the processes of a
 * launcher inside a launcher. So a PE also holds, for life, a socket name made from its rank. */
static bool is_rank_taken(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "gshmem-%u-%016" PRIx64 "-rank",
             geteuid(), digest_of_pmix());
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return false;
    bool taken = errno == EADDRINUSE;
    close(fd);
    return taken;
}

bool gsh_launcher_use_pmix(const char *call)
{
    if (gsh_settings.separate_jobs || is_started_by_a_pe())
        return false;
    if (!getenv("PMIX_NAMESPACE")) {
        refuse_other_launchers(call, "the launcher offers no PMIx");
        return false;
    }
    if (!is_rank_taken())
        return true;
    /* Only a framework's processes: the other variables come with PMIx launchers too. */
    if (strtol(text_of("LOCAL_WORLD_SIZE"), NULL, 10) > 1)
        refuse_other_launchers(call, "its processes share one PMIx rank");
    gsh_error_warn(call, "another process is this PE of the launcher's job, so this one is a job "
                         "of one PE; GSHMEM_SEPARATE_JOBS=1 does that without this line");
    return false;
}
