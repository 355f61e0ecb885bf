/* The state machine of a unique id's server: how it answers each frame. A job gathers its ranks,
 * and then runs; or, after a mistake, it refuses all comers until its deadline. */
#ifndef GSH_BOOTSTRAP_ID_JOB_H
#define GSH_BOOTSTRAP_ID_JOB_H

#include "bootstrap/id_wire.h"

enum { GSH_NO_RANK = -1 }; /* of a connection that has not presented the secret */

struct gsh_id_job {
    uint64_t secret[2];
    enum { GSH_JOB_GATHERING, GSH_JOB_REFUSING, GSH_JOB_RUNNING, GSH_JOB_OVER } state;
    uint64_t deadline; /* for gsh_id_job_expire; 0 if there is none */
    int size, present; /* both 0 until the first HELLO */
    int server_rank;   /* of the PE in the server's own process, or GSH_NO_RANK */
    int round, arrived;
    struct gsh_id_client *clients;
    int refusal; /* the status that refused clients get */
    char reason[256];
};

/* `*rank` is the connection's, and is set when it is admitted. Takes over the payload.
 * False if the connection is to be closed. */
bool gsh_id_job_receive(struct gsh_id_job *job, int connection, int *rank, struct gsh_frame frame,
                        void *payload);

/* For an admitted client whose connection is about to be closed, for whatever reason. */
void gsh_id_job_lose(struct gsh_id_job *job, int rank);

/* At the deadline: ranks have not come in time, or the server's own PE has waited enough to leave.
 */
void gsh_id_job_expire(struct gsh_id_job *job);

/* Turns away the clients of a job that is gathering, and all later ones. */
void gsh_id_job_refuse(struct gsh_id_job *job, int status, const char *format, ...) GSH_PRINTF(3);

void gsh_id_job_free(struct gsh_id_job *job);

#endif
