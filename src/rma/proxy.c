#include "rma/proxy.h"

#include "base/wait.h"
#include "gpu/kernel_errors.h"
#include "gpu/kernel_notes.h"
#include "heap/checks.h"
#include "transport/exit.h"
#include "transport/network.h"
#include "transport/origin.h"
#include "transport/progress.h"

#define VALID (1ull << GSHMEMI_VALID_BIT)

struct slot {
    struct gsh_mark mark;
    unsigned call;
    bool fetches, answered;
};

struct fifo {
    uint32_t taken, retired;
    bool is_blocked;      /* the entry after those taken waits for room; its slot describes it */
    uint64_t stuck_since; /* 0 while it moves, UINT64_MAX once reported */
    struct slot slots[GSHMEMI_FIFO_SLOTS];
};

static struct gshmemi_pinned *_Atomic pinned;
static struct fifo fifos[GSHMEMI_FIFOS];
static atomic_bool ever_taken;
static bool took_lately;

static size_t index_of(int fifo, uint32_t ticket)
{
    return (size_t)fifo * GSHMEMI_FIFO_SLOTS + ticket % GSHMEMI_FIFO_SLOTS;
}

static uint64_t field(uint64_t head, int shift, int bits)
{
    return head >> shift & ((1ull << bits) - 1);
}

/* False until all four words have arrived. */
static bool decode(const struct gshmemi_fifo_entry *posted, struct gsh_fifo_entry *entry)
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
    *entry = (struct gsh_fifo_entry){
        .pe = (int)field(head, GSHMEMI_HEAD_PE, 32),
        .call = (unsigned)field(head, GSHMEMI_HEAD_CALL, 16),
        .fetches = field(head, GSHMEMI_HEAD_FETCHES, 1),
        .checked = field(head, GSHMEMI_HEAD_CHECKED, 1),
        .unordered = field(head, GSHMEMI_HEAD_UNORDERED, 1),
        .address = (char *)(address & ~VALID),
        .action = {(enum gshmemi_op)field(head, GSHMEMI_HEAD_OP, 6),
                   (unsigned)field(head, GSHMEMI_HEAD_WIDTH, 4),
                   (operand & ~VALID) | field(head, GSHMEMI_HEAD_OPERAND_TOP, 1) << 63,
                   (compare & ~VALID) | field(head, GSHMEMI_HEAD_COMPARE_TOP, 1) << 63}};
    if (!gsh_kernel_call_exists(entry->call))
        gsh_kernel_sent_nonsense(entry->call, "routine");
    if (entry->checked && !gsh_kernel_call_is_on_stream(entry->call))
        gsh_kernel_sent_nonsense(entry->call, "flag");
    return true;
}

/* Checks the remote side. Returns false for a constant, which is the same on every PE. */
static bool find_place(const struct gsh_fifo_entry *entry, size_t bytes, struct gsh_place *place)
{
    bool reads = entry->action.op == GSHMEMI_OP_GET || entry->action.op == GSHMEMI_OP_LOAD;
    if ((unsigned)entry->pe < (unsigned)gsh_symmetric.n_pes &&
        (entry->action.op >= GSHMEMI_OP_PUT || gsh_is_word((uintptr_t)entry->address, bytes))) {
        if (gsh_segments_find(entry->address, bytes, place))
            return true;
        if (reads && gsh_segments_constant(entry->address, bytes))
            return false;
    }
    const char *call = gsh_kernel_call_name(entry->call);
    gsh_error_require(gsh_check_pe(call, entry->pe));
    gsh_error_require(
        gsh_check_symmetric(call, reads ? "source" : "dest", entry->address, bytes, place));
    gsh_error_fatal(call, "%p is not aligned to %zu bytes", (void *)entry->address, bytes);
}

/* Checks a local side that the kernel has not copied. It must be symmetric, unless it is a stream
 * call's host buffer, which was checked as that was enqueued. */
static void *local_side_of(const struct gsh_fifo_entry *entry, size_t bytes, bool on_gpu)
{
    void *buffer = (void *)entry->action.compare;
    struct gsh_place place;
    bool puts = entry->action.op == GSHMEMI_OP_PUT;
    if (entry->checked ||
        (gsh_segments_find(buffer, bytes, &place) ? (place.segment == GSH_SEGMENT_GPU) == on_gpu
                                                  : puts && gsh_segments_constant(buffer, bytes)))
        return buffer;
    const char *call = gsh_kernel_call_name(entry->call);
    gsh_error_require(gsh_check_symmetric(call, puts ? "source" : "dest", buffer, bytes, &place));
    gsh_error_fatal(call, "%p runs past the end of the GPU heap", buffer);
}

static bool is_direct(const struct gsh_fifo_entry *entry)
{
    const struct gsh_segment *heap = &gsh_symmetric.segments[GSH_SEGMENT_GPU];
    return entry->action.op >= GSHMEMI_OP_PUT && gsh_network_gpu_end > 0 &&
           entry->action.compare - (uintptr_t)heap->base < heap->reserved;
}

/* False if it has to wait for room. */
static bool send(const struct gsh_fifo_entry *entry, struct gsh_rma rma, struct gsh_mark *mark)
{
    if (!gsh_origin_has_room(entry->pe))
        return false;
    char *result = entry->fetches || rma.action.op == GSHMEMI_OP_GET ? rma.local : NULL;
    if (rma.action.op < GSHMEMI_OP_PUT) {
        unsigned manner = entry->unordered ? 0 : GSH_FOLLOWS_ALL;
        *mark = gsh_origin_word(entry->pe, rma.place, rma.action, result, manner, entry->unordered);
    } else if (gsh_origin_prefers_rma(entry->pe, &rma, 0)) {
        *mark = gsh_origin_rma(entry->pe, &rma, rma.local_on_gpu ? GSH_LENDS : 0);
    } else {
        struct gsh_message request = gsh_message_for(rma.action, rma.place);
        request.unordered = entry->unordered;
        *mark = gsh_origin_request(entry->pe, request, rma.local, 0, result);
    }
    mark->is_local = false; /* an entry retires when it is complete at its target */
    return true;
}

/* Executes or sends an operation. False if it has to wait for room. */
static bool start(struct gsh_fifo_entry *entry, char *payload, struct gsh_mark *mark)
{
    struct gsh_rma rma = {entry->action, .local = payload, .bytes = entry->action.width,
                          .local_on_gpu = is_direct(entry)};
    struct gsh_word_op *action = &rma.action;
    bool is_piece = action->op >= GSHMEMI_OP_PUT;
    if (is_piece ? action->operand - 1 >= GSHMEMI_PIECE_BYTES && !rma.local_on_gpu
                 : !gsh_word_op_valid(action->op, action->width, 0))
        gsh_kernel_sent_nonsense(entry->call, "length");
    /* A piece's entry has its offset in the payload as the width, and its length as the operand. */
    if (is_piece) {
        rma.local += action->width;
        rma.bytes = action->operand;
        action->width = (unsigned)action->operand;
    }
    char *view = entry->address;
    /* Behind an unconfirmed request it has to queue, or a signal could overtake its data. */
    if (find_place(entry, rma.bytes, &rma.place))
        view = gsh_origin_idle(entry->pe) && (is_piece || !gsh_network_does_atomics(rma.place))
                   ? gsh_place_cpu_view(rma.place, entry->pe)
                   : NULL;
    if (is_piece && action->compare)
        rma.local = local_side_of(entry, rma.bytes, rma.local_on_gpu);
    if (rma.local_on_gpu && (view || rma.place.segment != GSH_SEGMENT_GPU))
        gsh_kernel_sent_nonsense(entry->call, "buffer");

    if (!view)
        return send(entry, rma, mark);
    if (action->op == GSHMEMI_OP_PUT)
        gsh_copy_to_symmetric(view, rma.local, rma.bytes);
    else if (action->op == GSHMEMI_OP_GET)
        gsh_copy(rma.local, view, rma.bytes);
    else
        *(uint64_t *)rma.local = gsh_word_apply(view, *action);
    return true;
}

/* False if the FIFO's next entry is not there yet, or has to wait. */
static bool take(int number)
{
    struct fifo *fifo = &fifos[number];
    size_t index = index_of(number, fifo->taken);
    struct gsh_fifo_entry entry;
    if (fifo->taken - fifo->retired == GSHMEMI_FIFO_SLOTS ||
        !decode(&pinned->fifo_entries[index], &entry))
        return false;

    struct slot *slot = &fifo->slots[fifo->taken % GSHMEMI_FIFO_SLOTS];
    *slot = (struct slot){.mark.pe = entry.pe, .call = entry.call, .fetches = entry.fetches};
    if (entry.action.op > GSHMEMI_OP_GET) {
        gsh_kernel_note_take(&entry);
        slot->mark.pe = gsh_symmetric.me;
    } else {
        fifo->is_blocked = !start(&entry, pinned->fifo_payloads[index].bytes, &slot->mark);
        if (fifo->is_blocked)
            return false;
    }
    fifo->taken++;
    if (!ever_taken) /* the kernel's flag may land after its request */
        gsh_slow_path_used = &gsh_used;
    ever_taken = took_lately = true;
    bool is_piece = entry.action.op == GSHMEMI_OP_PUT || entry.action.op == GSHMEMI_OP_GET;
    gsh_stats_count(GSH_PATH_KERNEL_FIFOS, is_piece ? entry.action.operand : entry.action.width);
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
    if (moved || (fifo->taken == fifo->retired && !fifo->is_blocked)) {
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

static bool serve(void)
{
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
        gsh_origin_confirm_all(GSH_DEFAULT_CONNECTION, false, NULL);
    gsh_kernel_notes_watch();

    uint64_t failure = gsh_word_load(&pinned->error.failure, 4);
    if (failure == GSHMEMI_GLOBAL_EXIT)
        gsh_exit_for_kernel((int)pinned->error.value);
    if (failure != 0)
        gsh_kernel_failed(&pinned->error);
    return moved_any;
}

static bool idle(void)
{
    for (int number = 0; number < GSHMEMI_FIFOS; number++)
        if (fifos[number].taken != fifos[number].retired)
            return false;
    return true;
}

static bool heard_from_kernel(void)
{
    bool waits = gsh_word_load(&pinned->kernel_waits.value, 4), took = took_lately;
    if (waits)
        gsh_word_store(&pinned->kernel_waits.value, 4, 0);
    took_lately = false;
    return waits || took;
}

void gsh_proxy_open(struct gshmemi_pinned *memory, const char *call_names)
{
    static const struct gsh_progress_client client = {serve, idle, heard_from_kernel};
    memset(fifos, 0, sizeof fifos);
    ever_taken = false;
    gsh_kernel_calls_open(call_names);
    pinned = memory;
    gsh_progress_attach_gpu(memory, &client);
}

void gsh_proxy_close(void)
{
    pinned = NULL;
}

bool gsh_proxy_in_use(void)
{
    struct gshmemi_pinned *memory = pinned;
    return memory && (ever_taken || gsh_word_load(&memory->fifos_used.value, 4));
}

void gsh_proxy_flush(const char *call)
{
    if (!gsh_proxy_in_use())
        return;
    uint32_t ends[GSHMEMI_FIFOS];
    gsh_progress_lock(GSH_MAIN_WORKER);
    /* A running kernel may hold a ticket that it has not filled in, so look past any gap. */
    for (int i = 0; i < GSHMEMI_FIFOS; i++) {
        ends[i] = fifos[i].retired + GSHMEMI_FIFO_SLOTS;
        while (ends[i] != fifos[i].taken &&
               !gsh_word_load(&pinned->fifo_entries[index_of(i, ends[i] - 1)].head, 8))
            ends[i]--;
    }
    gsh_progress_unlock(GSH_MAIN_WORKER, GSH_URGENT);
    struct gsh_wait wait = {.path = GSH_PATH_KERNEL_FIFOS};
    for (int i = 0; i < GSHMEMI_FIFOS; i++)
        while ((int32_t)(gsh_word_load(&pinned->fifo_retired[i].value, 4) - ends[i]) < 0)
            if (gsh_wait_pause(&wait))
                gsh_wait_report(call, "the operations of this PE's kernels to complete");
}
