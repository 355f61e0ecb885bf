/* What the library asks of the UCC module. The caller lets one thread in at a time. Only opening
 * and closing block. Those that return text return NULL or why they failed. */
#ifndef GSH_COLL_PROVIDER_MODULE_H
#define GSH_COLL_PROVIDER_MODULE_H

#include "base/compiler.h"
#include "commands.h"

#define GSH_PROVIDER_MODULE_SYMBOL "gshmemi_provider_module"

struct gsh_provider_job {
    int me, n_pes;
    void (*allgather)(void *all, const void *mine, size_t bytes);
};

struct gsh_provider_request {
    enum gshmemi_pattern pattern;
    void *dest;
    const void *source; /* for a reduction it may be dest; otherwise the two do not overlap */
    size_t bytes, size; /* of a member's block, and of a reduction's element */
    int members, root;
    enum gsh_operator op;
    enum gsh_representation representation;
};

/* Sets `done`, or returns why it failed. */
typedef const char *gsh_provider_test(void *object, bool *done);

struct gsh_provider_module {
    const char *release;
    size_t most_teams;

    const char *(*open)(const struct gsh_provider_job *job);
    void (*progress)(void);
    void (*close)(void);

    /* `pes` must outlive the team. No two teams of a PE have the same `id`, below most_teams. */
    const char *(*begin_team)(const int *pes, int size, int me, size_t id, void **team);
    gsh_provider_test *test_team, *end_team;

    /* NULL if the provider cannot do it. An operation must be ended, even if it never starts. */
    void *(*prepare)(void *team, const struct gsh_provider_request *request);
    const char *(*start)(void *operation);
    gsh_provider_test *test;
    void (*end)(void *operation);
};

#endif
