/* What a way of starting gives the bootstrap. bootstrap.h describes the operations. */
#ifndef GSH_BOOTSTRAP_METHOD_H
#define GSH_BOOTSTRAP_METHOD_H

#include "bootstrap/bootstrap.h"

struct gsh_bootstrap_method {
    const struct gsh_job *job;
    int (*allgather)(const char *call, const void *data, size_t bytes);
    void *(*lookup)(int round, int pe, size_t *bytes);
    void (*barrier)(const char *call);
    void (*abort)(int status);
    void (*close)(void);
};

/* Connects to the launcher, once. */
const struct gsh_bootstrap_method *gsh_pmix_open(const char *call);

/* Returns 0 and the method, or a status. */
int gsh_member_join(const char *call, const gshmem_unique_id_t *bytes, int rank, int size,
                    const struct gsh_bootstrap_method **method);

#endif
