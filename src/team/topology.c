#include "team/topology.h"

#include <stdlib.h>

#include <gshmem/abi/schedule.h>

#include "base/error.h"

static int *node_of_pe;
static int job_nodes = 1;

void gsh_topology_set_nodes(int *table, int nodes)
{
    free(node_of_pe);
    node_of_pe = table;
    job_nodes = nodes;
}

static int job_node(const struct gsh_group *group, int member)
{
    return node_of_pe ? node_of_pe[gsh_group_pe(group, member)] : 0;
}

int gsh_topology_aligned_run(const struct gsh_group *group)
{
    unsigned run = 0;
    for (int member = 1; node_of_pe && member < group->size; member++)
        if (job_node(group, member) != job_node(group, member - 1))
            run = gshmemi_gcd((unsigned)member, run);
    return run > 0 ? (int)run : group->size;
}

/* A counting sort of the members by node. */
void gsh_topology_fill(struct gsh_group *group)
{
    struct tally {
        int node, members, placed;
    } *tallies = gsh_xcalloc((size_t)job_nodes, sizeof *tallies);
    for (int member = 0; member < group->size; member++) {
        struct tally *tally = &tallies[job_node(group, member)];
        if (tally->members++ == 0)
            tally->node = group->nodes++;
    }

    int *starts = gsh_xcalloc((size_t)group->nodes + 1 + (size_t)group->size, sizeof *starts);
    group->node_starts = starts;
    group->by_node = starts + group->nodes + 1;
    group->rails = group->size;
    for (int member = 0; member < group->size; member++) {
        struct tally *tally = &tallies[job_node(group, member)];
        if (tally->placed == 0) {
            starts[tally->node + 1] = starts[tally->node] + tally->members;
            group->rails = (int)gsh_min((size_t)group->rails, (size_t)tally->members);
            group->most_ranks = (int)gsh_max((size_t)group->most_ranks, (size_t)tally->members);
        }
        if (member == group->me) {
            group->node = tally->node;
            group->rank = tally->placed;
            group->ranks = tally->members;
        }
        group->by_node[starts[tally->node] + tally->placed++] = member;
    }
    free(tallies);
}

int gsh_node_of_member(const struct gsh_group *group, int member)
{
    int node = 0;
    while (job_node(group, gsh_member_at(group, node, 0)) != job_node(group, member))
        node++;
    return node;
}
