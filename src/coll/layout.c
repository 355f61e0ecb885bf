#include "coll/layout.h"

#include <stdlib.h>

#include "base/error.h"

static int *node_of_pe;
static int job_nodes = 1;

void gsh_layout_set_nodes(int *table, int nodes)
{
    free(node_of_pe);
    node_of_pe = table;
    job_nodes = nodes;
}

static int job_node(const struct gsh_group *group, int member)
{
    return node_of_pe ? node_of_pe[gsh_group_pe(group, member)] : 0;
}

int gsh_layout_aligned_run(const struct gsh_group *group)
{
    unsigned run = 0;
    for (int member = 1; node_of_pe && member < group->size; member++)
        if (job_node(group, member) != job_node(group, member - 1))
            run = gshmemi_gcd((unsigned)member, run);
    return run > 0 ? (int)run : group->size;
}

static struct gsh_layout allocate(int nodes, int members)
{
    int *table = gsh_xcalloc((size_t)nodes + 1 + (size_t)members, sizeof *table);
    return (struct gsh_layout){.nodes = nodes, .first = table, .members = table + nodes + 1};
}

struct gsh_layout gsh_layout_of(const struct gsh_group *group)
{
    struct tally {
        int node, members, placed;
    } *tallies = gsh_xcalloc((size_t)job_nodes, sizeof *tallies);
    int nodes = 0;
    for (int member = 0; member < group->size; member++) {
        struct tally *tally = &tallies[job_node(group, member)];
        if (tally->members++ == 0)
            tally->node = nodes++;
    }

    struct gsh_layout layout = allocate(nodes, group->size);
    layout.lanes = group->size;
    for (int member = 0; member < group->size; member++) {
        struct tally *tally = &tallies[job_node(group, member)];
        if (tally->placed == 0) {
            layout.first[tally->node + 1] = layout.first[tally->node] + tally->members;
            layout.lanes = tally->members < layout.lanes ? tally->members : layout.lanes;
            if (tally->members > layout.most_local)
                layout.most_local = tally->members;
        }
        if (member == group->me) {
            layout.node = tally->node;
            layout.rank = tally->placed;
        }
        layout.members[layout.first[tally->node] + tally->placed++] = member;
    }
    free(tallies);
    return layout;
}

struct gsh_layout gsh_layout_apart(const struct gsh_group *group)
{
    struct gsh_layout layout = allocate(group->size, group->size);
    for (int member = 0; member < group->size; member++) {
        layout.first[member + 1] = member + 1;
        layout.members[member] = member;
    }
    layout.lanes = layout.most_local = 1;
    layout.node = group->me;
    return layout;
}

void gsh_layout_free(struct gsh_layout *layout)
{
    free(layout->first);
    *layout = (struct gsh_layout){0};
}

int gsh_layout_node_of(const struct gsh_layout *layout, const struct gsh_group *group, int member)
{
    int node = 0;
    while (job_node(group, gsh_layout_member(layout, node, 0)) != job_node(group, member))
        node++;
    return node;
}
