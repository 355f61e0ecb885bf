#include "rma/proxy.h"

#include "base/error.h"
#include "base/wait.h"
#include "gpu/kernel_errors.h"
#include "gpu/kernel_notes.h"
#include "heap/checks.h"
#include "transport/origin.h"
#include "transport/target.h"

#define VALID (1ull << GSHMEMI_VALID_BIT)

struct entry {
    int pe;
    unsigned call;
    bool fetches, checked;
    unsigned width;
    char *address;
    struct gsh_message request;
};

struct slot {
    struct gsh_mark mark;
    unsigned call;
    bool fetches, answered;
};

struct fifo {
    uint32_t taken, retired;
    uint64_t stuck_since; /* 0 while it moves, UINT64_MAX once reported */
    struct slot slots[GSHMEMI_FIFO_SLOTS];
};

static struct gshmemi_pinned *_Atomic pinned;
static struct fifo fifos[GSHMEMI_FIFOS];
static atomic_bool ever_taken;
static bool took_lately;

void gsh_proxy_open(struct gshmemi_pinned *memory, const char *call_names)
{
    memset(fifos, 0, sizeof fifos);
    ever_taken = false;
    gsh_kernel_calls_open(call_names);
    pinned = memory;
}

void gsh_proxy_close(void)
{
    pinned = NULL;
}

static size_t index_of(int fifo, uint32_t ticket)
{
    return (size_t)fifo * GSHMEMI_FIFO_SLOTS + ticket % GSHMEMI_FIFO_SLOTS;
}

static uint64_t field(uint64_t head, int shift, int bits)
{
    return head >> shift & ((1ull << bits) - 1);
}

/* False until all four words have arrived. */
static bool decode(const struct gshmemi_fifo_entry *posted, struct entry *entry)
{
    /* Acquire: pairs with the kernel's fence, so a payload and earlier stores are there. */
    uint64_t head = gsh_word_load(&posted->head, 8);
    if (!(head & VALID))
        return false;
    uint64_t address = gsh_word_load(&posted->address, 8);
    uint64_t operand = gsh_word_load(&posted->operand, 8);
    uint64_t compare = gsh_word_load(&posted->compare, 8);
    if (!(address & operand & compare & VALID))
        return false;
    *entry = (struct entry){
        .pe = (int)field(head, GSHMEMI_HEAD_PE, 32),
        .call = (unsigned)field(head, GSHMEMI_HEAD_CALL, 16),
        .fetches = field(head, GSHMEMI_HEAD_FETCHES, 1),
        .checked = field(head, GSHMEMI_HEAD_CHECKED, 1),
        .width = (unsigned)field(head, GSHMEMI_HEAD_WIDTH, 4),
        .address = (char *)(address & ~VALID),
        .request = {
            .op = (uint8_t)field(head, GSHMEMI_HEAD_OP, 6),
            .unordered = (uint8_t)field(head, GSHMEMI_HEAD_UNORDERED, 1),
            .bytes = (uint32_t)field(head, GSHMEMI_HEAD_WIDTH, 4),
            .operand = (operand & ~VALID) | field(head, GSHMEMI_HEAD_OPERAND_TOP, 1) << 63,
            .compare = (compare & ~VALID) | field(head, GSHMEMI_HEAD_COMPARE_TOP, 1) << 63,
        }};
    if (!gsh_kernel_call_exists(entry->call))
        gsh_kernel_sent_nonsense(entry->call, "routine");
    if (entry->checked && !gsh_kernel_call_is_on_stream(entry->call))
        gsh_kernel_sent_nonsense(entry->call, "flag");
    return true;
}

_Noreturn static void reject(const struct entry *entry)
{
    const char *call = gsh_kernel_call_name(entry->call);
    const struct gsh_message *request = &entry->request;
    bool reads = request->op == GSHMEMI_OP_GET || request->op == GSHMEMI_OP_LOAD;
    struct gsh_place place;
    gsh_error_require(gsh_check_pe(call, entry->pe));
    gsh_error_require(gsh_check_symmetric(call, reads ? "source" : "dest", entry->address,
                                          request->bytes, &place));
    gsh_error_fatal(call, "%p is not aligned to %u bytes", (void *)entry->address, request->bytes);
}

/* Completes and checks the request. Returns where this CPU can execute it, or NULL. */
static char *resolve(struct entry *entry)
{
    struct gsh_message *request = &entry->request;
    bool is_piece = request->op >= GSHMEMI_OP_PUT;
    if (is_piece ? request->operand - 1 >= GSHMEMI_PIECE_BYTES
                 : !gsh_word_op_valid(request->op, request->bytes, 0))
        gsh_kernel_sent_nonsense(entry->call, "length");
    if (is_piece)
        request->bytes = (uint32_t)request->operand;
    if ((unsigned)entry->pe >= (unsigned)gsh_symmetric.n_pes ||
        !(is_piece || gsh_is_word((uintptr_t)entry->address, request->bytes)))
        reject(entry);

    struct gsh_place place;
    if (gsh_segments_find(entry->address, request->bytes, &place)) {
        request->segment = (uint8_t)place.segment;
        request->offset = place.offset;
        /* Behind an unconfirmed request it has to queue, or a signal could overtake its data. */
        return gsh_origin_idle(entry->pe) ? gsh_place_cpu_view(place, entry->pe) : NULL;
    }
    bool reads = request->op == GSHMEMI_OP_GET || request->op == GSHMEMI_OP_LOAD;
    if (!reads || !gsh_segments_constant(entry->address, request->bytes))
        reject(entry);
    return entry->address;
}

/* A piece's bytes: the slot's payload, or host memory that the kernel cannot reach. That is a
 * stream call's buffer, which was checked as it was enqueued, or else symmetric. */
static void *buffer_of(const struct entry *entry, char *payload)
{
    void *buffer = (void *)entry->request.compare;
    size_t bytes = entry->request.bytes;
    struct gsh_place place;
    if (entry->request.op < GSHMEMI_OP_PUT)
        return payload;
    if (!buffer)
        return payload + entry->width;
    bool puts = entry->request.op == GSHMEMI_OP_PUT;
    if (entry->checked ||
        (gsh_segments_find(buffer, bytes, &place) ? place.segment != GSH_SEGMENT_GPU
                                                  : puts && gsh_segments_constant(buffer, bytes)))
        return buffer;
    const char *call = gsh_kernel_call_name(entry->call);
    gsh_error_require(gsh_check_symmetric(call, puts ? "source" : "dest", buffer, bytes, &place));
    gsh_error_fatal(call, "%p runs past the end of the GPU heap", buffer);
}

/* False if it has to wait. */
static bool start(struct entry *entry, char *payload, struct gsh_mark *mark)
{
    const struct gsh_message *request = &entry->request;
    if (request->op > GSHMEMI_OP_GET) {
        gsh_kernel_note_take(&(struct gsh_kernel_note){request->op, entry->call, request->bytes,
                                                       entry->pe, entry->address, request->operand,
                                                       request->compare});
        mark->pe = gsh_symmetric.me;
        return true;
    }
    char *view = resolve(entry);
    void *buffer = buffer_of(entry, payload);
    bool has_result = entry->fetches || request->op == GSHMEMI_OP_GET;
    if (view)
        gsh_target_execute(request, view, buffer, buffer);
    else if (gsh_origin_has_room(entry->pe))
        *mark = gsh_origin_request(entry->pe, *request, buffer, has_result ? buffer : NULL);
    else
        return false;
    return true;
}

/* False if the FIFO's next entry is not there yet, or has to wait. */
static bool take(int number)
{
    struct fifo *fifo = &fifos[number];
    size_t index = index_of(number, fifo->taken);
    struct entry entry;
    if (fifo->taken - fifo->retired == GSHMEMI_FIFO_SLOTS ||
        !decode(&pinned->fifo_entries[index], &entry))
        return false;

    struct slot slot = {.mark.pe = entry.pe, .call = entry.call, .fetches = entry.fetches};
    if (!start(&entry, pinned->fifo_payloads[index].bytes, &slot.mark))
        return false;
    fifo->slots[fifo->taken++ % GSHMEMI_FIFO_SLOTS] = slot;
    ever_taken = took_lately = true;
    gsh_stats_count(GSH_PATH_KERNEL_FIFOS, entry.request.bytes);
    return true;
}

/* Answers the fetches that are complete, and retires the oldest entries that are over. */
static bool finish(int number)
{
    struct fifo *fifo = &fifos[number];
    bool moved = false;
    for (uint32_t ticket = fifo->retired; ticket != fifo->taken; ticket++) {
        struct slot *slot = &fifo->slots[ticket % GSHMEMI_FIFO_SLOTS];
        struct gshmemi_fifo_entry *posted = &pinned->fifo_entries[index_of(number, ticket)];
        if (!gsh_origin_reached(slot->mark))
            continue;
        if (slot->fetches && !slot->answered) {
            gsh_word_store(&posted->answer, 4, GSHMEMI_ANSWER_READY);
            moved = slot->answered = true;
        }
        if (ticket != fifo->retired ||
            (slot->fetches && gsh_word_load(&posted->answer, 4) != GSHMEMI_ANSWER_TAKEN))
            continue;
        *posted = (struct gshmemi_fifo_entry){0};
        /* Release: pairs with the acquire of whoever takes the slot next, or waits in a quiet. */
        gsh_word_store(&pinned->fifo_retired[number].value, 4, ++fifo->retired);
        moved = true;
    }
    return moved;
}

static void watch_fifo(struct fifo *fifo, bool moved)
{
    if (moved || fifo->taken == fifo->retired) {
        fifo->stuck_since = 0;
    } else if (fifo->stuck_since == 0) {
        fifo->stuck_since = gsh_wait_now();
    } else if (fifo->stuck_since != UINT64_MAX &&
               gsh_wait_now() - fifo->stuck_since > gsh_wait_timeout()) {
        const struct slot *oldest = &fifo->slots[fifo->retired % GSHMEMI_FIFO_SLOTS];
        gsh_wait_report(gsh_kernel_call_name(oldest->call), "PE %d to answer", oldest->mark.pe);
        fifo->stuck_since = UINT64_MAX;
    }
}

bool gsh_proxy_serve(void)
{
    if (!pinned)
        return false;
    bool took_any = false, moved_any = false;
    for (int number = 0; number < GSHMEMI_FIFOS; number++) {
        bool took = false;
        while (take(number))
            took = true;
        bool moved = finish(number) || took;
        watch_fifo(&fifos[number], moved);
        took_any |= took;
        moved_any |= moved;
    }
    /* The confirmation rides in the same packet, so a kernel's quiet only has to wait. */
    if (took_any)
        gsh_origin_confirm_all(GSH_DEFAULT_CONNECTION, NULL);
    gsh_kernel_notes_watch();
    return moved_any;
}

bool gsh_proxy_idle(void)
{
    for (int number = 0; pinned && number < GSHMEMI_FIFOS; number++)
        if (fifos[number].taken != fifos[number].retired)
            return false;
    return true;
}

bool gsh_proxy_heard_from_kernel(void)
{
    bool waits = pinned && gsh_word_load(&pinned->kernel_waits.value, 4), took = took_lately;
    if (waits)
        gsh_word_store(&pinned->kernel_waits.value, 4, 0);
    took_lately = false;
    return waits || took;
}

bool gsh_proxy_exit_requested(int *status)
{
    uint64_t failure = pinned ? gsh_word_load(&pinned->error.failure, 4) : 0;
    if (failure == 0)
        return false;
    if (failure != GSHMEMI_GLOBAL_EXIT)
        gsh_kernel_failed(&pinned->error);
    *status = (int)pinned->error.value;
    return true;
}

bool gsh_proxy_in_use(void)
{
    struct gshmemi_pinned *memory = pinned;
    return memory && (ever_taken || gsh_word_load(&memory->fifos_used.value, 4));
}

/* A running kernel may hold a ticket that it has not filled in, so look past any gap. */
struct gsh_proxy_mark gsh_proxy_mark(void)
{
    struct gsh_proxy_mark mark;
    for (int number = 0; number < GSHMEMI_FIFOS; number++) {
        uint32_t end = fifos[number].retired + GSHMEMI_FIFO_SLOTS;
        while (end != fifos[number].taken &&
               !gsh_word_load(&pinned->fifo_entries[index_of(number, end - 1)].head, 8))
            end--;
        mark.tickets[number] = end;
    }
    return mark;
}

bool gsh_proxy_reached(const struct gsh_proxy_mark *mark)
{
    for (int number = 0; number < GSHMEMI_FIFOS; number++)
        if ((int32_t)(fifos[number].retired - mark->tickets[number]) < 0)
            return false;
    return true;
}
