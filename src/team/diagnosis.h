/* Waiting for another member of a group, and explaining from the members' records why a call
 * cannot end: who has not arrived, where they are instead, or how their calls differ. */
#ifndef GSH_TEAM_DIAGNOSIS_H
#define GSH_TEAM_DIAGNOSIS_H

#include "base/wait.h"
#include "team/group.h"

struct gsh_member_wait {
    const struct gsh_group *group;
    int member;             /* or -1 for several */
    struct gsh_wait *timed; /* NULL unless the program has set a time limit */
    /* The rest starts at zero. */
    struct gsh_wait wait;
    unsigned pauses;
    uint64_t next_look; /* 0 until the wait is slow */
};

/* Returns false if the timed wait has run out. Any other reports itself when it lasts. */
bool gsh_member_wait_pause(struct gsh_member_wait *wait);
void gsh_member_wait_end(const struct gsh_member_wait *wait);

/* Waits until that member has raised a word to `least`. It is an acquire. */
void gsh_await_member(const struct gsh_group *group, const uint64_t *word, uint64_t least,
                      int member);

/* Names this PE's call and the member's. */
_Noreturn void gsh_diagnose_difference(const struct gsh_group *group, int member);

#endif
