/* The control of the kill campaign: control DEED VICTIM MICROSECONDS
 * It dies as victim.c does, and makes only the PMIx calls that any parallel library needs. What the
 * launcher does wrong with this program is the launcher's own fault. */
#include <pmix.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "timed_kill.h"

static long me;

static void require(pmix_status_t status)
{
    if (status != PMIX_SUCCESS) {
        (void)fprintf(stderr, "control: PE %ld: %s\n", me, PMIx_Error_string(status));
        _exit(1);
    }
}

static void start(void)
{
    pmix_proc_t self;
    pmix_value_t address = {.type = PMIX_INT};
    pmix_info_t option;
    bool collect = true;
    require(PMIx_Init(&self, NULL, 0));
    require(PMIx_Put(PMIX_GLOBAL, "address", &address));
    require(PMIx_Commit());
    PMIX_INFO_LOAD(&option, PMIX_COLLECT_DATA, &collect, PMIX_BOOL);
    require(PMIx_Fence(NULL, 0, &option, 1));
}

int main(int argc, char **argv)
{
    const char *rank = getenv("PMIX_RANK");
    if (argc != 4 || !rank)
        return 2;
    me = strtol(rank, NULL, 10);
    bool is_victim = me == strtol(argv[2], NULL, 10), early = strcmp(argv[1], "die_in_start") == 0;

    if (!early)
        start();
    if (is_victim && !kill_after(strtol(argv[3], NULL, 10)))
        return 2;
    if (early)
        start();
    if (strcmp(argv[1], "die_in_finalize") == 0) {
        require(PMIx_Fence(NULL, 0, NULL, 0));
        require(PMIx_Finalize(NULL, 0));
        if (!is_victim)
            return 0;
    }
    for (;;)
        sched_yield();
}
