/* What a bootstrap method provides. bootstrap.h describes the operations. */
#ifndef GSH_BOOTSTRAP_METHOD_H
#define GSH_BOOTSTRAP_METHOD_H

#include <gshmem/common.h>

#include "base/compiler.h"

struct gsh_job {
    int me, n_pes;
    int local_rank, local_count;
    const int *local_pes; /* the PEs on this machine, ascending */
};

struct gsh_bootstrap_method {
    const struct gsh_job *job;
    /* An allgather, or with NULL data a barrier. */
    int (*fence)(const char *call, const void *data, size_t bytes);
    void *(*lookup)(int round, int pe, size_t *bytes);
    void (*abort)(int status);
    void (*close)(void);
    void (*report_failure)(void); /* NULL where that would end the others */
};

/* Connects to the launcher, once. */
const struct gsh_bootstrap_method *gsh_pmix_open(const char *call);

/* Returns 0 or a status. After 0, gsh_id_method serves the job that was joined. */
int gsh_id_client_join(const char *call, const gshmem_unique_id_t *bytes, int rank, int size);
extern GSH_HIDDEN const struct gsh_bootstrap_method gsh_id_method;

#endif
