#include "coll/engine.h"

#include "base/error.h"
#include "coll/direct.h"
#include "coll/ucc/component.h"
#include "team/active_set.h"

struct gsh_forced gsh_forced[GSHMEMI_PATTERN_COUNT];

void gsh_coll_report_use(const struct gsh_call *call, const char *family, const char *algorithm,
                         int number, const char *remark)
{
    static unsigned told[GSHMEMI_PATTERN_COUNT];
    if (call->group->me == 0 &&
        !(__atomic_fetch_or(&told[call->pattern], 1U << number, __ATOMIC_RELAXED) >> number & 1))
        gsh_error_debug("%s is the first to use %s=%s%s", call->name, family, algorithm, remark);
}

void gsh_coll_dispatch_slow(const struct gsh_family *family, const struct gsh_call *call)
{
    const struct gsh_algorithm *row = family->name ? gsh_forced[call->pattern].host : NULL;
    if (!row || (row->can && !row->can(call)))
        row = &family->host[gsh_coll_select(family, call)];
    if (GSH_UNLIKELY(gsh_settings.debug) && family->name)
        gsh_coll_report_use(call, family->name, row->name, (int)(row - family->host), "");
    gsh_call_announce(call, row->same);
    struct gsh_call safe = *call;
    if (gsh_source_is_displaced(call))
        safe.source =
            gsh_move_within(gsh_dest_for(call, call->group->me), call->source, call->bytes);
    if (!call->group->ucc || !gsh_ucc_run(&safe))
        row->run(&safe);
}

int gsh_coll_run(const struct gsh_family *family, enum gshmemi_pattern pattern, GSH_CALL_PARAMETERS)
{
    struct gsh_call call = gsh_call_of(pattern, GSH_CALL_ARGUMENTS);
    bool is_new_set = gsh_active_set_is_new(group);
    int status = gsh_call_check(&call);
    if (status == 0 && is_new_set)
        gsh_active_set_connect(name, group);
    if (status == 0)
        status = gsh_group_claim(group, name);
    if (status == 0) {
        gsh_coll_dispatch_slow(family, &call);
        gsh_group_release(group);
    }
    if (is_new_set)
        gsh_active_set_keep_or_free(group);
    return status;
}
