/* What the library asks of the UCC module. The caller lets one thread in at a time. Only opening
 * and closing block. Those that return text return NULL or why they failed. */
#ifndef GSH_COLL_UCC_MODULE_H
#define GSH_COLL_UCC_MODULE_H

#include "coll/call.h"

#define GSH_UCC_MODULE_SYMBOL "gshmemi_ucc_module"

struct gsh_ucc_job {
    int me, n_pes;
    void (*allgather)(void *all, const void *mine, size_t bytes);
};

/* Sets `done`, or returns why it failed. */
typedef const char *gsh_ucc_test(void *object, bool *done);

struct gsh_ucc_module {
    const char *release;
    size_t most_teams;

    const char *(*open)(const struct gsh_ucc_job *job);
    void (*progress)(void);
    void (*close)(void);

    /* `pes` must outlive the team. No two teams of a PE have the same `id`, below most_teams. */
    const char *(*begin_team)(const int *pes, int size, int me, size_t id, void **team);
    gsh_ucc_test *test_team, *end_team;

    /* NULL if UCC cannot do it. An operation must be ended, even if it never starts. The buffers do
     * not overlap, but a reduction's may be the same. */
    void *(*prepare)(void *team, const struct gsh_call *call);
    const char *(*start)(void *operation);
    gsh_ucc_test *test;
    void (*end)(void *operation);
};

#endif
