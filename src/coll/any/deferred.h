/* Collectives that do not block. They wait in one list, from which threads of the library's take
 * the oldest of each team, and run it as a blocking call. There is a thread for each team with
 * work, so teams never wait for each other. A caller that waits runs its own call, if no thread has
 * begun it.
 *
 * While a team has calls in the list, its group is GSH_DEFERRED, and blocking calls wait for them.
 */
#ifndef GSH_COLL_ANY_DEFERRED_H
#define GSH_COLL_ANY_DEFERRED_H

/* At finalize: waits for all calls; then ends the threads, and drops what a failure has left. */
void gsh_deferred_drain(void);
void gsh_deferred_stop(void);

#endif
