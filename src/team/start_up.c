#include "team/start_up.h"

#include <stdlib.h>

#include "base/error.h"
#include "bootstrap/bootstrap.h"
#include "heap/node.h"
#include "rma/pipe.h"
#include "team/active_set.h"
#include "team/agree.h"
#include "team/barrier.h"
#include "team/stage.h"
#include "team/topology.h"

/* Until the other PEs' nodes are known, each PE counts as a node of its own. */
static void assume_a_node_each(void)
{
    int n_pes = gsh_symmetric.n_pes, *table = gsh_xcalloc((size_t)n_pes, sizeof *table);
    for (int pe = 0; pe < n_pes; pe++)
        table[pe] = pe;
    gsh_topology_set_nodes(table, n_pes);
}

/* Returns the rail: the PEs that have this one's rank on their machines. */
static struct gsh_group *find_nodes(struct gsh_group *all, const struct gsh_job *job)
{
    struct place {
        int leader; /* the lowest PE on its node */
        int local_rank;
    } *places = gsh_xcalloc((size_t)all->size, sizeof *places);
    gsh_barrier_allgather(all, places, &(struct place){gsh_node.pes[0], job->local_rank},
                          sizeof *places);
    int nodes = 0, *table = gsh_xcalloc((size_t)all->size, sizeof *table);
    int on_rail = 0, *rail_pes = gsh_xcalloc((size_t)all->size, sizeof *rail_pes);
    for (int pe = 0; pe < all->size; pe++) {
        int leader = places[pe].leader;
        if (leader < 0 || leader > pe)
            gsh_error_fatal(all->call, "PE %d claims to share a node with PE %d", pe, leader);
        table[pe] = leader == pe ? nodes++ : table[leader];
        if (places[pe].local_rank == job->local_rank)
            rail_pes[on_rail++] = pe;
    }
    gsh_topology_set_nodes(table, nodes);
    struct gsh_group *rail = gsh_group_of_list(rail_pes, on_rail);
    free(rail_pes);
    free(places);
    return rail;
}

void gsh_groups_start(const char *call)
{
    enum { WORKSPACES, CONTROL_BYTES, QUESTIONS };
    struct gsh_minmax room[QUESTIONS] = {
        [WORKSPACES] = gsh_minmax_of(gsh_workspaces_open()),
        [CONTROL_BYTES] = gsh_minmax_of(gsh_symmetric.segments[GSH_SEGMENT_CONTROL].reserved)};
    bool spans_nodes = gsh_node.size < gsh_symmetric.n_pes;
    if (spans_nodes)
        assume_a_node_each();
    struct gsh_group *all = gsh_group_new(0, 1, gsh_symmetric.n_pes);
    gsh_group_connect(all, GSH_START_UP);
    gsh_agreement_begin(call, all, GSH_ABOUT_START_UP, 0);
    gsh_barrier_minmax(all, room, QUESTIONS);
    gsh_workspaces_divide(room[WORKSPACES].least);
    gsh_pipes_open(room[CONTROL_BYTES].least);
    gsh_stages_open(room[CONTROL_BYTES].least);
    const struct gsh_job *job = gsh_bootstrap_open(call);
    struct gsh_group *rail = spans_nodes ? find_nodes(all, job) : gsh_group_new(job->me, 1, 1);
    gsh_group_free(all);
    gsh_teams_open(call, gsh_group_of_list(job->local_pes, job->local_count), rail);
}

void gsh_groups_stop(void)
{
    gsh_teams_close();
    gsh_active_sets_close();
    gsh_workspaces_close();
    gsh_topology_set_nodes(NULL, 1);
}
