#include "runtime/memory.h"

#include <stdatomic.h>

#include "base/error.h"
#include "base/settings.h"
#include "base/thread.h"
#include "driver/gpu.h"
#include "heap/blocks.h"
#include "heap/checks.h"
#include "heap/gpu_segment.h"
#include "heap/host_segments.h"
#include "rma/transfer.h"
#include "runtime/agreement.h"
#include "runtime/attach.h"
#include "runtime/heaps.h"
#include "runtime/shutdown.h"

/* Two threads at once would corrupt the allocator, and reach the PEs in any order. */
static atomic_bool in_call;

void gsh_memory_enter(const char *call)
{
    gsh_error_require(gsh_check_initialized(call));
    if (atomic_exchange_explicit(&in_call, true, memory_order_acquire))
        gsh_error_fatal(call,
                        "another thread is allocating or freeing; these calls are collective, "
                        "so make them one at a time");
}

void gsh_memory_close(void)
{
    in_call = false; /* a failed call may have left it set */
}

void *gsh_memory_leave(void *result)
{
    gsh_host_segments_set_heap_top(gsh_allocator_top(&gsh_heaps[GSH_SEGMENT_HOST].allocator));
    atomic_store_explicit(&in_call, false, memory_order_release);
    return result;
}

static void agree(const char *call, struct gsh_request request)
{
    /* As with cudaFree, work that is still queued may use the block. */
    if (request.action != GSH_REQUEST_ALLOCATE && request.place.segment == GSH_SEGMENT_GPU)
        gsh_gpu_await(call);
    gsh_agree_on_request(call, request);
}

static size_t block_size(size_t bytes)
{
    return bytes > SIZE_MAX / 2 ? bytes : gsh_round_up(bytes, _Alignof(max_align_t));
}

/* Blocks that can fill a cache line, or a GPU's transaction, start on one. */
static size_t natural_alignment(enum gsh_segment_id segment, size_t bytes)
{
    size_t line = segment == GSH_SEGMENT_GPU ? 256 : GSH_CACHE_LINE;
    return bytes >= line ? line : _Alignof(max_align_t);
}

static size_t take(enum gsh_segment_id segment, size_t bytes, size_t alignment)
{
    if (alignment > gsh_symmetric.segments[segment].alignment)
        return GSH_NO_OFFSET;
    return gsh_allocator_take(&gsh_heaps[segment].allocator, block_size(bytes),
                              gsh_max(alignment, natural_alignment(segment, bytes)));
}

static void give_back(const char *call, struct gsh_place place, bool growth_failed)
{
    struct gsh_allocator *allocator = &gsh_heaps[place.segment].allocator;
    gsh_heap_shrink(call, place.segment, gsh_allocator_give_back(allocator, place.offset),
                    growth_failed);
}

/* Backs a block that was just taken, or gives it back. */
static bool back_block(const char *call, struct gsh_place place, size_t bytes, size_t alignment)
{
    if (place.offset == GSH_NO_OFFSET) {
        const char *why = "that is more than is left of the memory, or of ulimit -v or -f";
        if (bytes > SIZE_MAX / 2)
            why = "the size is negative, or has overflowed";
        else if (alignment > gsh_symmetric.segments[place.segment].alignment)
            why = "the alignment is too large";
        else if (gsh_settings.symmetric_size <= gsh_heaps[place.segment].end)
            why = "raise SHMEM_SYMMETRIC_SIZE, or unset it to let the heap grow";
        if (gsh_symmetric.me == 0)
            gsh_heap_explain_refusal(call, bytes, why);
        return false;
    }
    if (gsh_heap_grow(call, place, block_size(bytes)))
        return true;
    give_back(call, place, true);
    return false;
}

static char *hand_out(struct gsh_place place, size_t bytes, bool zeroed)
{
    struct gsh_heap *heap = &gsh_heaps[place.segment];
    char *block = gsh_place_view(place, gsh_symmetric.me);
    if (zeroed && place.segment == GSH_SEGMENT_GPU)
        gsh_gpu->zero(block, bytes);
    else if (zeroed && place.offset < heap->untouched)
        memset(block, 0, gsh_min(bytes, heap->untouched - place.offset));
    heap->untouched = gsh_max(heap->untouched, place.offset + block_size(bytes));
    gsh_blocks_add(place, bytes);
    return block;
}

void *gsh_memory_allocate(const char *call, bool on_gpu, size_t bytes, size_t alignment,
                          bool zeroed)
{
    if (bytes == 0) {
        gsh_error_require(gsh_check_initialized(call));
        return NULL;
    }
    gsh_memory_enter(call);
    enum gsh_segment_id segment = on_gpu && gsh_attach(call) ? GSH_SEGMENT_GPU : GSH_SEGMENT_HOST;
    struct gsh_place place = {segment, take(segment, bytes, alignment)};
    /* Usually the block is backed already. It is then made ready first, so that the agreement is
     * also the barrier after which peers may write to it. */
    char *block = NULL;
    if (gsh_heap_is_backed(place, block_size(bytes)))
        block = hand_out(place, bytes, zeroed);
    agree(call, (struct gsh_request){GSH_REQUEST_ALLOCATE, place, bytes, alignment});
    if (!block && back_block(call, place, bytes, alignment)) {
        block = hand_out(place, bytes, zeroed);
        gsh_sync_world(call);
    }
    return gsh_memory_leave(block);
}

void *gsh_memory_malloc(const char *call, bool on_gpu, size_t bytes)
{
    return gsh_memory_allocate(call, on_gpu, bytes, 1, false);
}

void *gsh_memory_malloc_with_hints(const char *call, bool on_gpu, size_t bytes, long hints)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if ((hints & ~(GSHMEM_MALLOC_ATOMICS_REMOTE | GSHMEM_MALLOC_SIGNAL_REMOTE)) &&
        !atomic_flag_test_and_set(&warned))
        gsh_error_warn(call,
                       "%ld is not made of SHMEM_MALLOC_ hints, and is ignored; the size "
                       "comes first",
                       hints);
    return gsh_memory_malloc(call, on_gpu, bytes);
}

void *gsh_memory_calloc(const char *call, bool on_gpu, size_t count, size_t size)
{
    return gsh_memory_allocate(call, on_gpu, gsh_product(count, size), 1, true);
}

void *gsh_memory_align(const char *call, bool on_gpu, size_t alignment, size_t bytes)
{
    if (bytes > 0 && (alignment == 0 || (alignment & (alignment - 1)) != 0))
        gsh_error_refuse(call, "the alignment %zu is not a power of two; it comes before the size",
                         alignment);
    return gsh_memory_allocate(call, on_gpu, bytes, alignment, false);
}

#define refuse_block(...) (gsh_memory_leave(NULL), gsh_error_refuse(__VA_ARGS__))

static struct gsh_place find_block(const char *call, const char *block)
{
    struct gsh_place place;
    if (!gsh_segments_find(block, 1, &place))
        refuse_block(call, "%p is not from a symmetric heap; %s", (const void *)block,
                     gsh_thread_stack_holds(block)
                         ? "it is on the stack"
                         : "memory from malloc goes to free, and each PE gives its own pointer");
    if (place.segment != GSH_SEGMENT_HOST && place.segment != GSH_SEGMENT_GPU)
        refuse_block(call, "%p is a global variable; only allocated blocks can be freed",
                     (const void *)block);
    if (place.segment == GSH_SEGMENT_GPU && gsh_gpu_segment_is_adopted(place.offset))
        refuse_block(call, "%p is a buffer that the program has registered; unregister it",
                     (const void *)block);
    const struct gsh_allocator *allocator = &gsh_heaps[place.segment].allocator;
    if (gsh_allocator_size(allocator, place.offset) > 0)
        return place;
    size_t start = gsh_allocator_holder(allocator, place.offset);
    if (start == GSH_NO_OFFSET)
        refuse_block(call, "%p has been freed already, or was never allocated",
                     (const void *)block);
    refuse_block(call, "%p is %zu bytes into the block at %p; give the block's start",
                 (const void *)block, place.offset - start,
                 (const void *)(block - (place.offset - start)));
}

void gsh_memory_free(const char *call, void *block)
{
    if (!block || gsh_shutdown_stands_in_for_free(call))
        return;
    gsh_memory_enter(call);
    struct gsh_place place = find_block(call, block);
    agree(call, (struct gsh_request){GSH_REQUEST_FREE, place, 0, 0});
    gsh_blocks_remove(place);
    give_back(call, place, false);
    gsh_memory_leave(NULL);
}

static void *resize(const char *call, void *block, size_t bytes)
{
    struct gsh_place old = find_block(call, block), place = old;
    struct gsh_allocator *allocator = &gsh_heaps[old.segment].allocator;
    size_t old_bytes = gsh_allocator_size(allocator, old.offset);
    agree(call, (struct gsh_request){GSH_REQUEST_RESIZE, old, bytes, 0});

    if (!gsh_allocator_resize(allocator, old.offset, block_size(bytes))) {
        place.offset = take(place.segment, bytes, 1);
        if (!back_block(call, place, bytes, 1))
            return NULL;
        gsh_rma_copy(gsh_place_view(place, gsh_symmetric.me), block, old_bytes);
        give_back(call, old, false);
    } else {
        bool failed = !gsh_heap_grow(call, old, block_size(bytes));
        if (failed)
            gsh_allocator_resize(allocator, old.offset, old_bytes);
        gsh_heap_shrink(call, old.segment, gsh_allocator_room_above(allocator, old.offset), failed);
        if (failed)
            return NULL;
    }
    gsh_blocks_remove(old);
    block = hand_out(place, bytes, false);
    gsh_sync_world(call);
    return block;
}

void *gsh_memory_realloc(const char *call, bool on_gpu, void *block, size_t bytes)
{
    if (!block)
        return gsh_memory_malloc(call, on_gpu, bytes);
    if (bytes == 0) {
        gsh_memory_free(call, block);
        return NULL;
    }
    gsh_memory_enter(call);
    return gsh_memory_leave(resize(call, block, bytes));
}
