#include "coll/gpu_algorithms.h"

#include <string.h>

/* The thresholds; docs/collectives.md explains them. */
#define LL_BYTES (32 * GSH_KIB)
#define COPIED_BYTES (16 * GSH_KIB) /* that a root writes to each member itself */
#define TREE_BYTES (8 * GSH_KIB)

static bool has_slots(const struct gsh_gpu_traits *traits)
{
    return traits->ll_bytes > 0;
}

static bool has_workspace(const struct gsh_gpu_traits *traits)
{
    return traits->has_workspace;
}

static bool has_multicast(const struct gsh_gpu_traits *traits)
{
    return traits->has_multicast;
}

static bool spans_nodes(const struct gsh_gpu_traits *traits)
{
    return traits->spans_nodes;
}

/* With one peer there is no second copy to save. */
static bool has_several_peers(const struct gsh_gpu_traits *traits)
{
    return traits->size > 2;
}

struct row {
    enum gshmemi_algorithm algorithm;
    size_t most_bytes;                                 /* for which it is best; 0 for any length */
    bool (*can)(const struct gsh_gpu_traits *traits);  /* NULL if it always can */
    bool (*best)(const struct gsh_gpu_traits *traits); /* of those from it on; NULL if always */
};

enum { BROADCAST, COLLECT, ALLTOALL, SCATTER, GATHER, REDUCE, SCAN, FAMILIES };
enum { MOST_ROWS = 7 };

#define LL                                                                                         \
    {                                                                                              \
        GSHMEMI_LL, LL_BYTES, has_slots, NULL                                                      \
    }
#define MULTICAST                                                                                  \
    {                                                                                              \
        GSHMEMI_MULTICAST, 0, has_multicast, has_several_peers                                     \
    }
#define DIRECT                                                                                     \
    {                                                                                              \
        GSHMEMI_DIRECT, 0, NULL, NULL                                                              \
    }
#define TWO_SHOT                                                                                   \
    {                                                                                              \
        GSHMEMI_TWO_SHOT, 0, NULL, NULL                                                            \
    }

/* A call takes the first row of its family that can run it and is best. The last always is. */
static const struct family {
    const char *name;
    struct row rows[MOST_ROWS];
} families[FAMILIES] = {
    [BROADCAST] = {"broadcast",
                   {LL,
                    {GSHMEMI_TREE, TREE_BYTES, spans_nodes, NULL},
                    {GSHMEMI_DIRECT, COPIED_BYTES, NULL, NULL},
                    MULTICAST,
                    {GSHMEMI_TWO_SHOT, 0, has_workspace, has_several_peers},
                    {GSHMEMI_SCATTER_ALLGATHER, 0, NULL, NULL}}},
    [COLLECT] = {"collect", {LL, MULTICAST, DIRECT}},
    [ALLTOALL] = {"alltoall", {LL, DIRECT}},
    [SCATTER] = {"scatter", {LL, DIRECT}},
    [GATHER] = {"gather", {LL, DIRECT}},
    [REDUCE] = {"reduce", {LL, {GSHMEMI_KNOMIAL, 0, spans_nodes, NULL}, MULTICAST, TWO_SHOT}},
    [SCAN] = {"scan", {LL, TWO_SHOT}}};

#define ALL_BUT(algorithm) (~(1U << (algorithm)))

/* A pattern's family, and a bit for each algorithm that has code for the pattern. */
static const struct {
    int family;
    unsigned algorithms;
} patterns[] = {[GSHMEMI_BROADCAST] = {BROADCAST, ~0U},
                [GSHMEMI_COLLECT] = {COLLECT, 1U << GSHMEMI_DIRECT},
                [GSHMEMI_FCOLLECT] = {COLLECT, ~0U},
                [GSHMEMI_ALLTOALL] = {ALLTOALL, ~0U},
                [GSHMEMI_ALLTOALLS] = {ALLTOALL, ALL_BUT(GSHMEMI_LL)},
                [GSHMEMI_SCATTER] = {SCATTER, ~0U},
                [GSHMEMI_GATHER] = {GATHER, ~0U},
                [GSHMEMI_REDUCE] = {REDUCE, ~0U},
                [GSHMEMI_INCLUSIVE_SCAN] = {SCAN, ~0U},
                [GSHMEMI_EXCLUSIVE_SCAN] = {SCAN, ~0U},
                [GSHMEMI_REDUCE_SCATTER] = {REDUCE, ALL_BUT(GSHMEMI_KNOMIAL)}};

static const struct row *forced[FAMILIES];

static bool can(const struct row *row, size_t pattern, const struct gsh_gpu_traits *traits)
{
    return (patterns[pattern].algorithms >> row->algorithm & 1) && (!row->can || row->can(traits));
}

/* A family's rows are followed by zeros. */
static bool is_row(const struct row *row)
{
    return row->algorithm != GSHMEMI_LL || row->can;
}

static const struct row *first_row(size_t pattern, const struct gsh_gpu_traits *traits,
                                   bool for_any_length)
{
    const struct row *row = families[patterns[pattern].family].rows;
    while (!can(row, pattern, traits) || (row->best && !row->best(traits)) ||
           (for_any_length && row->most_bytes > 0))
        row++;
    return row;
}

static struct gshmemi_choice choose(size_t pattern, const struct gsh_gpu_traits *traits)
{
    const struct row *small = first_row(pattern, traits, false);
    const struct row *large = first_row(pattern, traits, true);
    const struct row *wish = forced[patterns[pattern].family];
    size_t most = small->most_bytes;
    if (wish && can(wish, pattern, traits)) {
        small = wish;
        large = wish->algorithm == GSHMEMI_LL ? large : wish;
        most = (size_t)UINT16_MAX * GSHMEMI_CHOICE_UNIT;
    }
    if (small->algorithm == GSHMEMI_LL)
        most = gsh_min(most, traits->ll_bytes);
    return (struct gshmemi_choice){(uint16_t)(most / GSHMEMI_CHOICE_UNIT),
                                   (uint8_t)small->algorithm, (uint8_t)large->algorithm};
}

void gsh_gpu_algorithms_choose(const struct gsh_gpu_traits *traits,
                               struct gshmemi_choice choices[GSHMEMI_PATTERN_ROOM])
{
    for (size_t pattern = GSHMEMI_BROADCAST; pattern < GSH_COUNT_OF(patterns); pattern++)
        choices[pattern] = choose(pattern, traits);
}

const char *gsh_gpu_algorithm_name(enum gshmemi_algorithm algorithm)
{
    static const char *const names[] = {[GSHMEMI_LL] = "ll",
                                        [GSHMEMI_DIRECT] = "direct",
                                        [GSHMEMI_TWO_SHOT] = "two_shot",
                                        [GSHMEMI_MULTICAST] = "multicast",
                                        [GSHMEMI_TREE] = "tree",
                                        [GSHMEMI_SCATTER_ALLGATHER] = "scatter_allgather",
                                        [GSHMEMI_KNOMIAL] = "knomial"};
    return names[algorithm];
}

const char *gsh_gpu_family_name(enum gshmemi_pattern pattern)
{
    return families[patterns[pattern].family].name;
}

static int family_named(const char *name)
{
    int family = 0;
    while (family < FAMILIES && strcmp(families[family].name, name) != 0)
        family++;
    return family;
}

const char *gsh_gpu_algorithm_of(const char *family, int index)
{
    int number = family_named(family);
    if (number == FAMILIES || !is_row(&families[number].rows[index]))
        return NULL;
    return gsh_gpu_algorithm_name(families[number].rows[index].algorithm);
}

void gsh_gpu_algorithm_force(const char *family, int index)
{
    int number = family_named(family);
    forced[number] = &families[number].rows[index];
}

void gsh_gpu_algorithms_unforce(void)
{
    memset(forced, 0, sizeof forced);
}
