#include "transport/target.h"

#include <stdlib.h>

#include "base/rows.h"
#include "base/sanitizer.h"
#include "base/word.h"
#include "gpu/inbox.h"
#include "heap/control.h"
#include "transport/keys.h"
#include "transport/network.h"

#define LONGEST_ADDRESS (64 * GSH_KIB)

/* One connection of one PE. */
struct client {
    struct gsh_link link;      /* stays first */
    struct client *next_of_pe; /* a PE seldom uses many connections */
    struct client *next_waiting;
    bool is_waiting;
    unsigned in_inbox;
    char *address; /* of its own worker, until that is connected */
    size_t address_bytes;
};

static struct client **clients; /* by PE */
static struct client *first_waiting, *last_waiting;
static unsigned replies;
static int exit_news[GSH_EXIT_STAGES], exit_status;

void gsh_target_open(void)
{
    clients = gsh_xcalloc((size_t)gsh_symmetric.n_pes, sizeof(struct client *));
    first_waiting = NULL;
    memset(exit_news, 0, sizeof exit_news);
}

static void free_client(struct client *client)
{
    gsh_link_close(&client->link);
    free(client->address);
    free(client);
}

void gsh_target_close(void)
{
    for (int pe = 0; pe < gsh_symmetric.n_pes; pe++) {
        for (struct client *client; (client = clients[pe]); free_client(client))
            clients[pe] = client->next_of_pe;
    }
    free((void *)clients);
}

static struct client *client_for(const struct gsh_packet_header *header)
{
    struct client **first = &clients[header->source];
    for (struct client *client = *first; client; client = client->next_of_pe)
        if (client->link.connection == header->connection)
            return client;
    struct client *client = gsh_xmalloc(sizeof *client);
    *client = (struct client){.link = {.worker = GSH_MAIN_WORKER,
                                       .pe = (int)header->source,
                                       .connection = header->connection,
                                       .sends = GSH_REPLIES},
                              .next_of_pe = *first};
    return *first = client;
}

static void note_address(struct client *client, const char *piece, size_t bytes)
{
    if (!gsh_network || gsh_control_of(client->link.pe, 0) || client->link.endpoint ||
        client->address_bytes + bytes > LONGEST_ADDRESS)
        gsh_message_reject(client->link.pe, "it gives an address out of turn");
    client->address = gsh_xrealloc(client->address, client->address_bytes + bytes);
    memcpy(client->address + client->address_bytes, piece, bytes);
    client->address_bytes += bytes;
}

/* Returns where the reply's bytes go. */
static char *reply(struct client *client, size_t bytes)
{
    replies++;
    if (client->address) {
        client->link.endpoint =
            gsh_worker_connect(GSH_MAIN_WORKER, client->link.pe, client->address);
        free(client->address);
        client->address = NULL;
    }
    return gsh_link_append(&client->link,
                           &(struct gsh_message){.op = GSH_OP_REPLY, .bytes = (uint32_t)bytes});
}

static void reply_with(struct client *client, const struct gsh_message *request, const void *result)
{
    size_t bytes = gsh_message_reply_bytes(request);
    char *answer = request->wants_reply ? reply(client, bytes) : NULL;
    if (answer)
        GSH_FOR_PEER(gsh_copy(answer, result, bytes));
}

static char *checked_address(int pe, const struct gsh_message *request, size_t offset, size_t bytes)
{
    if (request->segment >= GSH_SEGMENT_COUNT ||
        !gsh_segment_holds(&gsh_symmetric.segments[request->segment], offset, bytes))
        gsh_message_reject(pe, "it names memory that this PE lacks");
    return gsh_symmetric.segments[request->segment].base + offset;
}

static void serve_rows(struct client *client, const struct gsh_message *request,
                       const char *payload)
{
    int pe = client->link.pe;
    size_t width = request->operand;
    ptrdiff_t pitch = (ptrdiff_t)request->compare, span;
    bool put = request->op == GSH_OP_PUT_ROWS;
    if (width == 0 || request->bytes == 0 || request->bytes % width != 0 ||
        __builtin_mul_overflow(pitch, request->bytes / width - 1, &span) ||
        request->segment == GSH_SEGMENT_GPU || (!put && !request->wants_reply))
        gsh_message_reject(pe, "its rows make no sense");
    char *first = checked_address(pe, request, request->offset, width);
    checked_address(pe, request, request->offset + (size_t)span, width);

    size_t count = request->bytes / width;
    char *answer = request->wants_reply ? reply(client, gsh_message_reply_bytes(request)) : NULL;
    struct gsh_rows rows =
        put ? (struct gsh_rows){first, payload, pitch, (ptrdiff_t)width, width, count}
            : (struct gsh_rows){answer, first, (ptrdiff_t)width, pitch, width, count};
    GSH_FOR_PEER(gsh_rows_copy(&rows));
}

/* False while the memory is being registered. */
static bool serve_key(struct client *client, const struct gsh_message *request)
{
    struct gsh_region region;
    if (request->bytes != sizeof(struct gsh_key) || !gsh_network)
        gsh_message_reject(client->link.pe, "its operation is unknown");
    checked_address(client->link.pe, request, request->offset, 1);
    if (gsh_keys_own((struct gsh_place){request->segment, request->offset}, &region))
        reply_with(client, request, region.key);
    else if (request->segment == GSH_SEGMENT_GPU)
        gsh_message_reject(client->link.pe, "it names memory that this PE has freed");
    return region.key;
}

/* False while the endpoint to that connection's worker is being closed. */
static bool serve_goodbye(struct client *client, const struct gsh_message *request)
{
    struct client **place = &clients[client->link.pe];
    while (*place && (*place)->link.connection != request->operand)
        place = &(*place)->next_of_pe;
    struct client *leaving = *place;
    if (request->bytes != 0 || request->operand - 1 >= GSH_WORKERS - 1 || leaving == client ||
        gsh_control_of(client->link.pe, 0) ||
        (leaving && (leaving->in_inbox > 0 || leaving->link.kept.first)))
        gsh_message_reject(client->link.pe, "it says goodbye out of turn");
    if (leaving && (leaving->is_waiting || leaving->link.listed))
        return false;
    struct gsh_endpoint *endpoint = leaving ? leaving->link.endpoint : NULL;
    if (endpoint && !endpoint->is_closing)
        gsh_network->disconnect(endpoint);
    if (endpoint && endpoint->sends > 0)
        return false;
    if (endpoint)
        gsh_worker_drop_endpoint(GSH_MAIN_WORKER, endpoint);
    if (leaving) {
        *place = leaving->next_of_pe;
        free_client(leaving);
    }
    reply_with(client, request, "");
    return true;
}

static void serve_control(struct client *client, const struct gsh_message *request,
                          const char *payload)
{
    int pe = client->link.pe;
    if (request->op == GSH_OP_REPLY_TO && !request->wants_reply) {
        note_address(client, payload, request->bytes);
    } else if (request->op == GSH_OP_CONFIRM && request->bytes == 0) {
        reply_with(client, request, "");
    } else if (request->op == GSH_OP_EXIT && request->bytes == 0 &&
               request->compare < GSH_EXIT_STAGES) {
        exit_news[request->compare]++;
        exit_status = (int)request->operand;
        reply_with(client, request, "");
    } else {
        gsh_message_reject(pe, "its operation is unknown");
    }
}

/* False if the request has to wait: for the inbox, for UCX, or for replies to leave. */
static bool serve_request(struct gsh_link *link, const struct gsh_message *request,
                          const char *payload)
{
    struct client *client = (struct client *)link;
    struct gsh_word_op action = {request->op, request->bytes, request->operand, request->compare};
    bool is_plain = request->op == GSHMEMI_OP_PUT || request->op == GSHMEMI_OP_GET ||
                    gsh_word_op_valid(request->op, request->bytes, request->offset);
    char *address =
        is_plain ? checked_address(link->pe, request, request->offset, request->bytes) : NULL;
    /* A client with no replies queued is always served, so that no other can starve it. */
    if (request->wants_reply && link->listed && !gsh_worker_has_room(link->worker))
        return false;
    if (is_plain && request->segment == GSH_SEGMENT_GPU) {
        struct gsh_inbox_receipt receipt = {client, request->wants_reply,
                                            (uint32_t)gsh_message_reply_bytes(request), NULL};
        bool posted = gsh_inbox_post(action, address, payload, request->unordered, receipt);
        client->in_inbox += posted;
        return posted;
    }
    if (client->in_inbox > 0)
        return false;

    if (request->op == GSHMEMI_OP_GET) {
        reply_with(client, request, address);
    } else if (request->op == GSHMEMI_OP_PUT) {
        GSH_FOR_PEER(gsh_copy_to_symmetric(address, payload, request->bytes));
        reply_with(client, request, "");
    } else if (is_plain) {
        uint64_t old;
        GSH_FOR_PEER(old = gsh_word_apply(address, action));
        reply_with(client, request, &old);
    } else if (request->op == GSH_OP_PUT_ROWS || request->op == GSH_OP_GET_ROWS) {
        serve_rows(client, request, payload);
    } else if (request->op == GSH_OP_KEY) {
        return serve_key(client, request);
    } else if (request->op == GSH_OP_GOODBYE) {
        return serve_goodbye(client, request);
    } else {
        serve_control(client, request, payload);
    }
    return true;
}

static void wait_if_held_up(struct client *client)
{
    if (client->is_waiting || !client->link.kept.first)
        return;
    client->is_waiting = true;
    client->next_waiting = NULL;
    *(first_waiting ? &last_waiting->next_waiting : &first_waiting) = client;
    last_waiting = client;
}

void gsh_target_receive(const struct gsh_packet_header *header, const char *data)
{
    struct client *client = client_for(header);
    gsh_link_receive(&client->link, header, data, serve_request);
    wait_if_held_up(client);
}

static bool resume_first(void)
{
    struct client *client = first_waiting;
    first_waiting = client->next_waiting;
    client->is_waiting = false;
    bool served = gsh_link_resume(&client->link, serve_request);
    wait_if_held_up(client);
    return served;
}

bool gsh_target_serve(void)
{
    bool served = false;
    for (const struct gsh_inbox_receipt *done; (done = gsh_inbox_collect()); served = true) {
        struct client *client = done->owner;
        if (done->wants_result)
            gsh_copy(reply(client, done->result_bytes), done->result, done->result_bytes);
        client->in_inbox--;
    }
    /* One turn for each client that has been waiting. */
    for (const struct client *last = last_waiting, *client = NULL;
         first_waiting && client != last;) {
        client = first_waiting;
        served |= resume_first();
    }
    /* After a success another client goes first, so that none keeps a full inbox to itself. */
    if (served && first_waiting)
        resume_first();
    gsh_inbox_wake();
    return served;
}

unsigned gsh_target_replies(void)
{
    return replies;
}

bool gsh_target_idle(void)
{
    return !first_waiting && gsh_inbox_idle();
}

bool gsh_target_exit_requested(int *status)
{
    *status = exit_status;
    return exit_news[GSH_EXIT_BEGUN] > 0;
}

int gsh_target_exit_news(enum gsh_exit_stage stage)
{
    return exit_news[stage];
}
