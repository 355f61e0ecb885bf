#include "gpu/inbox.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>

#include "base/error.h"
#include "base/thread.h"
#include "driver/gpu.h"

enum {
    ROW_BYTES = 16,
    TASK_ROWS = 12, /* the service kernel loads them all at once, and a wait three at a time */
    TILE_BYTES = TASK_ROWS * GSHMEMI_TASK_PITCH,
    TILE_TASKS = GSHMEMI_TASK_PITCH / ROW_BYTES,
    /* The last tile is partial, and each ragged end takes up to four stores. */
    MOST_TASKS_OF_A_PIECE = (GSHMEMI_PIECE_BYTES / TILE_BYTES + 1) * TILE_TASKS + 8,
    MOST_RANGES = 64,
    SERVICE_THREADS = 128,
    MOST_SERVICE_BLOCKS = 128
};
_Static_assert(GSH_INBOX_SLOTS *MOST_TASKS_OF_A_PIECE <= GSHMEMI_INBOX_TASKS,
               "a request that has a slot has room for its tasks");

static struct gshmemi_pinned *pinned;

static struct slot {
    struct gsh_inbox_receipt receipt;
    uint32_t end; /* the ticket after its last task's */
} slots[GSH_INBOX_SLOTS];
static uint32_t slots_used, slots_collected;
static uint32_t next_ticket, announced;

/* The latest requests, which may take effect in any order, and the memory that they touch. */
static struct {
    uint32_t first_ticket;
    int count;
    struct range {
        uintptr_t start, end;
    } ranges[MOST_RANGES];
} batch;

static pthread_t launcher;
static sem_t work;
static atomic_bool stopping;

/* Acquire: pairs with the release that ends a round, so its results are there. */
static int32_t tasks_left_before(uint32_t ticket)
{
    return (int32_t)(ticket - __atomic_load_n(&pinned->inbox_done.value, __ATOMIC_ACQUIRE));
}

static void *launch_on_demand(void *unused)
{
    (void)unused;
    for (uint32_t launched = 0; !stopping; sem_wait(&work)) {
        uint32_t posted = __atomic_load_n(&pinned->inbox_posted.value, __ATOMIC_ACQUIRE);
        int32_t tasks = tasks_left_before(posted);
        if (posted == launched || tasks <= 0)
            continue;
        /* A thread for each task. */
        size_t threads = gsh_min((size_t)tasks, SERVICE_THREADS);
        size_t blocks = gsh_min(((size_t)tasks + threads - 1) / threads, MOST_SERVICE_BLOCKS);
        void *arguments[] = {&posted};
        const char *failure =
            gsh_gpu->run(GSH_KERNEL_SERVE_INBOX, (unsigned)blocks, (unsigned)threads, arguments);
        if (failure)
            gsh_error_fatal(NULL, "cannot write to the GPU: %s", failure);
        launched = posted;
    }
    return NULL;
}

void gsh_inbox_open(struct gshmemi_pinned *memory)
{
    pinned = memory;
    slots_used = slots_collected = next_ticket = announced = 0;
    stopping = false;
    sem_init(&work, 0, 0);
    launcher = gsh_thread_start("gshmem-inbox", launch_on_demand, NULL);
}

void gsh_inbox_close(void)
{
    if (!pinned)
        return;
    stopping = true;
    sem_post(&work);
    pthread_join(launcher, NULL);
    sem_destroy(&work);
    pinned = NULL;
}

static bool fits_in_batch(struct range range)
{
    for (int i = 0; i < batch.count; i++)
        if (range.start < batch.ranges[i].end && batch.ranges[i].start < range.end)
            return false;
    /* Tickets are compared by their difference, so a batch must not reach back too far. */
    return batch.count < MOST_RANGES && next_ticket - batch.first_ticket < 1u << 30;
}

static void join_batch(struct range range, bool unordered)
{
    if (!unordered || gsh_inbox_idle() || !fits_in_batch(range)) {
        batch.first_ticket = next_ticket;
        batch.count = 0;
    }
    if (batch.count > 0 && batch.ranges[batch.count - 1].end == range.start)
        batch.ranges[batch.count - 1].end = range.end;
    else
        batch.ranges[batch.count++] = range;
}

static struct gshmemi_task *add_task(unsigned action, const char *address, uint64_t operand,
                                     uint64_t compare)
{
    struct gshmemi_task *task = &pinned->inbox_tasks[next_ticket++ % GSHMEMI_INBOX_TASKS];
    *task = (struct gshmemi_task){batch.first_ticket, action, (uintptr_t)address, compare, operand};
    return task;
}

/* Copies aligned 16-byte rows. A tile is TASK_ROWS cache lines, and each task takes the same row of
 * every line, so that the accesses of neighbouring threads coalesce. */
static void add_copies(const char *to, const char *from, size_t bytes)
{
    for (size_t tile = 0; tile < bytes; tile += TILE_BYTES) {
        size_t end = gsh_min(tile + TILE_BYTES, bytes);
        for (size_t at = tile; at < gsh_min(tile + GSHMEMI_TASK_PITCH, end); at += ROW_BYTES)
            add_task(GSHMEMI_ACTION_COPY, to + at, (uintptr_t)from + at,
                     (end - at + GSHMEMI_TASK_PITCH - 1) / GSHMEMI_TASK_PITCH);
    }
}

/* For a few bytes, which travel in the tasks, in the widest aligned words. */
static void add_stores(const char *to, const char *from, size_t bytes)
{
    for (size_t width; bytes > 0; to += width, from += width, bytes -= width) {
        for (width = 8; width > bytes || (uintptr_t)to % width != 0;)
            width /= 2;
        uint64_t bits = 0;
        memcpy(&bits, from, width);
        add_task(GSHMEMI_ACTION_STORE + (unsigned)__builtin_ctzl(width), to, bits, 0);
    }
}

static void add_put(const char *address, const char *data, size_t bytes, char *payload)
{
    size_t head = gsh_min(-(uintptr_t)address % ROW_BYTES, bytes);
    size_t body = (bytes - head) / ROW_BYTES * ROW_BYTES;
    memcpy(payload, data + head, body);
    add_stores(address, data, head);
    add_copies(address + head, payload, body);
    add_stores(address + head + body, data + head + body, bytes - head - body);
}

/* Reads whole rows, which never reach into another page. Returns where the bytes will be. */
static const char *add_get(const char *address, size_t bytes, const char *payload)
{
    size_t skew = (uintptr_t)address % ROW_BYTES;
    if (bytes > 0)
        add_copies(payload, address - skew, gsh_round_up(skew + bytes, ROW_BYTES));
    return payload + skew;
}

static const uint64_t *add_atomic(const char *address, unsigned op, size_t width, uint64_t operand,
                                  uint64_t compare)
{
    unsigned action = GSHMEMI_ACTION_ATOMIC + 2 * (op - GSHMEMI_OP_SWAP) + (width == 8);
    return &add_task(action, address, operand, compare)->operand;
}

/* Returns where the reply's bytes will be. */
static const void *add_tasks(struct gsh_word_op action, const char *data, const char *address,
                             char *payload)
{
    size_t bytes = action.width;
    switch (action.op) {
    case GSHMEMI_OP_PUT: add_put(address, data, bytes, payload); return payload;
    case GSHMEMI_OP_GET: return add_get(address, bytes, payload);
    case GSHMEMI_OP_STORE:
        add_stores(address, (const char *)&action.operand, bytes);
        return payload;
    case GSHMEMI_OP_LOAD:
        return bytes < 4 ? (const void *)add_get(address, bytes, payload)
                         : add_atomic(address, GSHMEMI_OP_OR, bytes, 0, 0);
    default: return add_atomic(address, action.op, bytes, action.operand, action.compare);
    }
}

bool gsh_inbox_post(struct gsh_word_op action, char *address, const char *data, bool unordered,
                    struct gsh_inbox_receipt receipt)
{
    if (!pinned || slots_used - slots_collected == GSH_INBOX_SLOTS)
        return false;
    join_batch((struct range){(uintptr_t)address, (uintptr_t)address + action.width}, unordered);
    uint32_t number = slots_used++ % GSH_INBOX_SLOTS;
    struct gshmemi_payload *payloads = (struct gshmemi_payload *)(pinned + 1);
    receipt.result = add_tasks(action, data, address, payloads[number].bytes);
    slots[number] = (struct slot){receipt, next_ticket};
    return true;
}

void gsh_inbox_wake(void)
{
    if (announced == next_ticket)
        return;
    announced = next_ticket;
    /* Release: pairs with the acquire of whoever opens the next round. */
    __atomic_store_n(&pinned->inbox_posted.value, announced, __ATOMIC_RELEASE);
    sem_post(&work);
}

const struct gsh_inbox_receipt *gsh_inbox_collect(void)
{
    const struct slot *oldest = &slots[slots_collected % GSH_INBOX_SLOTS];
    if (gsh_inbox_idle() || tasks_left_before(oldest->end) > 0)
        return NULL;
    slots_collected++;
    return &oldest->receipt;
}

bool gsh_inbox_idle(void)
{
    return slots_collected == slots_used;
}
