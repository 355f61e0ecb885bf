#include "coll/algorithms.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/settings.h"
#include "coll/flat.h"
#include "coll/gpu_algorithms.h"
#include "driver/gpu.h"

/* The thresholds; docs/collectives.md explains them. */
/* These take as long over the network as starting a message does. */
#define MESSAGE_BYTES (32 * GSH_KIB)

static size_t nodes_of(const struct gsh_call *call)
{
    return (size_t)call->channel->layout.nodes;
}

static size_t all_blocks(const struct gsh_call *call)
{
    return gsh_call_offset(call, call->group->size);
}

/* Whether meetings carry `bytes` sooner than a rival that meets, then moves `rival_bytes` in so
 * many steps. `posted` is what one PE would copy on a single node. */
static bool meetings_win(const struct gsh_call *call, size_t bytes, size_t posted,
                         size_t rival_steps, size_t rival_bytes)
{
    const struct gsh_channel *channel = call->channel;
    if (channel->layout.nodes == 1)
        return (channel->shape == GSH_FLAT ? posted : bytes) <= GSH_POSTED_BYTES;
    size_t rounds = (size_t)gsh_schedule_slots(channel->layout.nodes);
    size_t meetings = (bytes + channel->share_bytes - 1) / channel->share_bytes;
    return gsh_product(rounds, gsh_product(meetings, MESSAGE_BYTES) / 2 + bytes / 2) <=
           (rounds + rival_steps) * MESSAGE_BYTES / 2 + rival_bytes / 2;
}

static bool spans_nodes(const struct gsh_call *call)
{
    return nodes_of(call) > 1;
}

static bool on_one_node(const struct gsh_call *call)
{
    return !spans_nodes(call);
}

static bool is_small_broadcast(const struct gsh_call *call)
{
    size_t rounds = (size_t)gsh_schedule_slots((int)nodes_of(call));
    return meetings_win(call, call->bytes, call->bytes, rounds, rounds * call->bytes) &&
           call->bytes <= call->channel->share_bytes;
}

static bool tree_beats_chain(const struct gsh_call *call)
{
    if (nodes_of(call) <= 2)
        return true;
    size_t rounds = (size_t)gsh_schedule_slots((int)nodes_of(call));
    size_t piece = gsh_broadcast_piece(call), steps = nodes_of(call) - 1 + call->bytes / piece;
    return rounds * (MESSAGE_BYTES + call->bytes) <= steps * (MESSAGE_BYTES + piece);
}

static bool is_small_collect(const struct gsh_call *call)
{
    size_t total = all_blocks(call), nodes = nodes_of(call);
    /* A collect has had the first of its rival's two meetings already. */
    if (call->offsets && nodes == 1)
        return gsh_flat_has_blocks(call);
    return meetings_win(call, total, call->bytes, nodes - 1, total - total / nodes);
}

/* One PE's blocks for all members. Without flat meetings, everybody's pass through every leader. */
static bool can_pass_all_blocks(const struct gsh_call *call)
{
    size_t total = all_blocks(call);
    if (call->channel->shape != GSH_FLAT)
        total = gsh_product(total, (size_t)call->group->size);
    bool can_pack = call->channel->shape == GSH_FLAT && !gsh_gpu;
    return (call->pattern != GSHMEMI_ALLTOALLS || can_pack) && total <= call->channel->share_bytes;
}

static bool is_small_alltoall(const struct gsh_call *call)
{
    size_t most = call->pattern == GSHMEMI_ALLTOALLS ? GSH_PACKED_BYTES : GSH_POSTED_BYTES;
    return spans_nodes(call) || call->bytes <= most;
}

static bool is_small_rooted(const struct gsh_call *call)
{
    size_t total = all_blocks(call);
    return spans_nodes(call)
               ? total <= call->channel->share_bytes
               : (call->channel->shape == GSH_FLAT ? call->bytes : total) <= GSH_POSTED_BYTES;
}

static bool is_small_reduction(const struct gsh_call *call)
{
    bool scatters = call->pattern == GSHMEMI_REDUCE_SCATTER;
    size_t nodes = nodes_of(call), bytes = scatters ? all_blocks(call) : call->bytes;
    size_t laps = scatters ? 1 : 2, lanes = (size_t)call->channel->layout.lanes;
    if (call->operation->widen)
        bytes *= 2;
    return meetings_win(call, bytes, bytes, laps * (nodes - 1),
                        laps * (bytes - bytes / nodes) / lanes);
}

/* Each member writes its dest while the others still read its source. */
static bool can_read_all_sources(const struct gsh_call *call)
{
    return on_one_node(call) && call->pattern == GSHMEMI_REDUCE && call->bytes > 0 &&
           call->dest != call->source && !gsh_is_gpu_memory(call->dest) &&
           !gsh_is_gpu_memory(call->source);
}

static bool is_small_scan(const struct gsh_call *call)
{
    size_t total = all_blocks(call);
    if (call->channel->shape == GSH_FLAT)
        return call->bytes <= GSH_POSTED_BYTES;
    return spans_nodes(call) ? total <= (size_t)call->group->size * 16 + GSH_SHARE_BYTES
                             : total <= GSH_POSTED_BYTES;
}

enum { DEST = GSH_SAME_DEST, SOURCE = GSH_SAME_SOURCE, BOTH = DEST | SOURCE, MOST_CHOICES = 4 };
enum { SYNC, BROADCAST, COLLECT, ALLTOALL, SCATTER, GATHER, REDUCE, SCAN, FAMILIES };

/* A call takes the first algorithm of its family that can run it and is best. */
static const struct family {
    const char *name;
    struct gsh_algorithm choices[MOST_CHOICES];
} families[FAMILIES] = {
    /* These are the shapes of all meetings. */
    [SYNC] = {"sync",
              {[GSH_FLAT] = {.name = "flat", .run = gsh_meet},
               [GSH_DOUBLING] = {.name = "doubling", .run = gsh_meet},
               [GSH_TREE] = {.name = "tree", .run = gsh_meet}}},
    [BROADCAST] = {"broadcast",
                   {{"eager", gsh_broadcast_by_meetings, 0, NULL, is_small_broadcast},
                    {"tree", gsh_broadcast_by_tree, BOTH, NULL, tree_beats_chain},
                    {"chain", gsh_broadcast_by_chain, BOTH, NULL, NULL}}},
    [COLLECT] = {"collect",
                 {{"eager", gsh_collect_by_meetings, 0, NULL, is_small_collect},
                  {"ring", gsh_collect_by_ring, DEST, spans_nodes, NULL},
                  {"direct", gsh_collect_directly, DEST, NULL, NULL}}},
    [ALLTOALL] = {"alltoall",
                  {{"eager", gsh_alltoall_by_meetings, 0, can_pass_all_blocks, is_small_alltoall},
                   {"direct", gsh_alltoall_directly, DEST, NULL, NULL}}},
    [SCATTER] = {"scatter",
                 {{"eager", gsh_scatter_by_meetings, 0, NULL, is_small_rooted},
                  {"direct", gsh_scatter_directly, BOTH, NULL, NULL}}},
    [GATHER] = {"gather",
                {{"eager", gsh_gather_by_meetings, 0, NULL, is_small_rooted},
                 {"direct", gsh_gather_directly, DEST, NULL, NULL}}},
    [REDUCE] = {"reduce",
                {{"eager", gsh_reduce_by_meetings, 0, NULL, is_small_reduction},
                 {"whole", gsh_reduce_whole, BOTH, can_read_all_sources, gsh_is_short_for_slices},
                 {"slices", gsh_reduce_by_slices, BOTH, on_one_node, NULL},
                 {"ring", gsh_reduce_by_ring, BOTH, spans_nodes, NULL}}},
    [SCAN] = {"scan",
              {{"eager", gsh_scan_by_meetings, 0, NULL, is_small_scan},
               {"slices", gsh_scan_by_slices, BOTH, NULL, NULL}}}};

static const uint8_t family_of[] = {
    [GSHMEMI_SYNC] = SYNC,           [GSHMEMI_BROADCAST] = BROADCAST,
    [GSHMEMI_COLLECT] = COLLECT,     [GSHMEMI_FCOLLECT] = COLLECT,
    [GSHMEMI_ALLTOALL] = ALLTOALL,   [GSHMEMI_ALLTOALLS] = ALLTOALL,
    [GSHMEMI_SCATTER] = SCATTER,     [GSHMEMI_GATHER] = GATHER,
    [GSHMEMI_REDUCE] = REDUCE,       [GSHMEMI_INCLUSIVE_SCAN] = SCAN,
    [GSHMEMI_EXCLUSIVE_SCAN] = SCAN, [GSHMEMI_REDUCE_SCATTER] = REDUCE};

static const struct gsh_algorithm *forced[FAMILIES];

enum gsh_shape gsh_algorithm_shape(const struct gsh_layout *layout)
{
    if (forced[SYNC] && (forced[SYNC] != &families[SYNC].choices[GSH_FLAT] || layout->nodes == 1))
        return (enum gsh_shape)(forced[SYNC] - families[SYNC].choices);
    return layout->nodes == 1 && layout->most_local <= GSH_MOST_FLAT ? GSH_FLAT : GSH_DOUBLING;
}

static bool can(const struct gsh_algorithm *algorithm, const struct gsh_call *call)
{
    return !algorithm->can || algorithm->can(call);
}

static const struct gsh_algorithm *choose(int family, const struct gsh_call *call)
{
    const struct gsh_algorithm *algorithm = families[family].choices;
    if (family == SYNC)
        return &algorithm[call->channel->shape];
    if (forced[family] && can(forced[family], call))
        return forced[family];
    while (!can(algorithm, call) || (algorithm->best && !algorithm->best(call)))
        algorithm++;
    return algorithm;
}

const struct gsh_algorithm *gsh_algorithm_for(const struct gsh_call *call)
{
    static const struct gsh_algorithm lengths = {.run = gsh_collect_lengths_first, .alike = DEST};
    if (call->pattern == GSHMEMI_COLLECT && !call->offsets)
        return &lengths;
    int family = family_of[call->pattern];
    const struct gsh_algorithm *algorithm = choose(family, call);
    if (GSH_UNLIKELY(gsh_settings.debug) && call->group->me == 0) {
        static unsigned told[FAMILIES];
        unsigned bit = 1U << (algorithm - families[family].choices);
        if (!(__atomic_fetch_or(&told[family], bit, __ATOMIC_RELAXED) & bit))
            gsh_error_debug("%s is the first to use %s=%s", call->name, families[family].name,
                            algorithm->name);
    }
    return algorithm;
}

/* A hyphen may stand for an underscore. */
static bool is_word(const char *text, size_t length, const char *word)
{
    if (!word || strlen(word) != length)
        return false;
    for (size_t i = 0; i < length; i++)
        if ((text[i] == '-' ? '_' : tolower((unsigned char)text[i])) != word[i])
            return false;
    return true;
}

static const struct gsh_algorithm *named(int family, const char *name, size_t length)
{
    for (int choice = 0; choice < MOST_CHOICES; choice++)
        if (is_word(name, length, families[family].choices[choice].name))
            return &families[family].choices[choice];
    return NULL;
}

/* On the host, on the GPU, or on both if both have an algorithm of that name. */
static bool force(const char *family, size_t family_length, const char *name, size_t name_length)
{
    int f = 0;
    while (f < FAMILIES && !is_word(family, family_length, families[f].name))
        f++;
    if (f == FAMILIES)
        return false;
    const struct gsh_algorithm *on_host = named(f, name, name_length);
    forced[f] = on_host ? on_host : forced[f];
    const char *on_gpu;
    for (int row = 0; (on_gpu = gsh_gpu_algorithm_of(families[f].name, row)); row++) {
        if (is_word(name, name_length, on_gpu)) {
            gsh_gpu_algorithm_force(families[f].name, row);
            return true;
        }
    }
    return on_host != NULL;
}

_Noreturn static void refuse_setting(const char *call)
{
    char names[512];
    FILE *list = fmemopen(names, sizeof names, "w");
    for (int f = 0; list && f < FAMILIES; f++) {
        fprintf(list, "%s%s", f > 0 ? ", " : "", families[f].name);
        for (int choice = 0; choice < MOST_CHOICES && families[f].choices[choice].name; choice++)
            fprintf(list, "%c%s", choice > 0 ? '|' : '=', families[f].choices[choice].name);
        const char *on_gpu;
        for (int row = 0; (on_gpu = gsh_gpu_algorithm_of(families[f].name, row)); row++)
            if (!named(f, on_gpu, strlen(on_gpu)))
                fprintf(list, "|%s", on_gpu);
    }
    gsh_error_fatal(call, "GSHMEM_COLL_ALGORITHMS=\"%.100s\" is not valid; use a list of %s",
                    gsh_settings.coll_algorithms,
                    list && fclose(list) == 0 ? names : "collective=algorithm");
}

void gsh_algorithms_read_setting(const char *call)
{
    static const char blanks[] = " \t", between[] = " \t,", ends[] = " \t,=";
    memset(forced, 0, sizeof forced);
    gsh_gpu_algorithms_unforce();
    const char *text = gsh_settings.coll_algorithms ? gsh_settings.coll_algorithms : "";
    while (*(text += strspn(text, between))) {
        size_t family_length = strcspn(text, ends);
        const char *equals = text + family_length + strspn(text + family_length, blanks);
        if (*equals != '=')
            refuse_setting(call);
        const char *name = equals + 1 + strspn(equals + 1, blanks);
        size_t name_length = strcspn(name, ends);
        if (!force(text, family_length, name, name_length))
            refuse_setting(call);
        text = name + name_length;
    }
}
