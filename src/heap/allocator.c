#include "heap/allocator.h"

#include <search.h>
#include <stdlib.h>

#include "base/error.h"

/* Blocks tile the heap in address order, and two free ones never touch. */
struct gsh_block {
    size_t offset, bytes;
    bool used;
    struct gsh_block *below, *above;
    struct gsh_block *next_free, **free_link; /* the link that points here; NULL when unlisted */
};

/* Bounds the search among blocks that may be too small, such as the gaps that alignment leaves. */
enum { CANDIDATES_PER_LIST = 32 };

static int compare_offsets(const void *a, const void *b)
{
    size_t left = ((const struct gsh_block *)a)->offset;
    size_t right = ((const struct gsh_block *)b)->offset;
    return (left > right) - (left < right);
}

static int size_class(size_t bytes)
{
    return 63 - __builtin_clzl(bytes);
}

static void list(struct gsh_allocator *allocator, struct gsh_block *block)
{
    if (block == allocator->tail)
        return;
    allocator->lists_used |= 1ULL << size_class(block->bytes);
    block->free_link = &allocator->free_lists[size_class(block->bytes)];
    block->next_free = *block->free_link;
    if (block->next_free)
        block->next_free->free_link = &block->next_free;
    *block->free_link = block;
}

static void unlist(struct gsh_block *block)
{
    if (!block->free_link)
        return;
    *block->free_link = block->next_free;
    if (block->next_free)
        block->next_free->free_link = block->free_link;
    block->free_link = NULL;
}

/* Cuts an unlisted block after `bytes`, and returns the upper part, free and unlisted. */
static struct gsh_block *split(struct gsh_allocator *allocator, struct gsh_block *block,
                               size_t bytes)
{
    struct gsh_block *upper = gsh_xmalloc(sizeof *upper);
    *upper = (struct gsh_block){.offset = block->offset + bytes,
                                .bytes = block->bytes - bytes,
                                .below = block,
                                .above = block->above};
    if (upper->above)
        upper->above->below = upper;
    else
        allocator->tail = upper;
    block->above = upper;
    block->bytes = bytes;
    return upper;
}

static void absorb_above(struct gsh_allocator *allocator, struct gsh_block *block)
{
    struct gsh_block *upper = block->above;
    unlist(block);
    unlist(upper);
    block->bytes += upper->bytes;
    block->above = upper->above;
    if (block->above)
        block->above->below = block;
    else
        allocator->tail = block;
    free(upper);
}

/* Cuts a block down to `bytes`. No free block lies above it. */
static void trim(struct gsh_allocator *allocator, struct gsh_block *block, size_t bytes)
{
    if (block->bytes > bytes || block == allocator->tail)
        list(allocator, split(allocator, block, bytes));
}

void gsh_allocator_open(struct gsh_allocator *allocator, size_t start, size_t end)
{
    struct gsh_block *all = gsh_xmalloc(sizeof *all);
    *all = (struct gsh_block){.offset = start, .bytes = end - start};
    *allocator = (struct gsh_allocator){.first = all, .tail = all};
}

static void keep(void *block)
{
    (void)block;
}

void gsh_allocator_close(struct gsh_allocator *allocator)
{
    tdestroy(allocator->used, keep);
    for (struct gsh_block *block = allocator->first, *above; block; block = above) {
        above = block->above;
        free(block);
    }
    *allocator = (struct gsh_allocator){0};
}

static size_t padding(const struct gsh_block *block, size_t alignment)
{
    return -block->offset & (alignment - 1);
}

static bool fits(const struct gsh_block *block, size_t bytes, size_t alignment)
{
    return bytes <= block->bytes && padding(block, alignment) <= block->bytes - bytes;
}

static struct gsh_block *find_listed(const struct gsh_allocator *allocator, size_t bytes,
                                     size_t alignment, size_t candidates)
{
    for (uint64_t lists = allocator->lists_used & ~0ULL << size_class(bytes); lists;
         lists &= lists - 1) {
        size_t left = candidates;
        for (struct gsh_block *block = allocator->free_lists[__builtin_ctzll(lists)];
             block && left--; block = block->next_free)
            if (fits(block, bytes, alignment))
                return block;
    }
    return NULL;
}

/* Uses `bytes` of a free block, after a gap. */
static size_t use(struct gsh_allocator *allocator, struct gsh_block *block, size_t gap,
                  size_t bytes)
{
    unlist(block);
    if (gap > 0) {
        struct gsh_block *below = block;
        block = split(allocator, below, gap);
        list(allocator, below);
    }
    trim(allocator, block, bytes);
    block->used = true;
    if (!tsearch(block, &allocator->used, compare_offsets))
        gsh_error_fatal(NULL, "out of memory: cannot record an allocation");
    return block->offset;
}

void gsh_allocator_take_at(struct gsh_allocator *allocator, size_t offset, size_t bytes)
{
    struct gsh_block *block = allocator->tail;
    while (block->offset > offset)
        block = block->below;
    use(allocator, block, offset - block->offset, bytes);
}

size_t gsh_allocator_take(struct gsh_allocator *allocator, size_t bytes, size_t alignment)
{
    struct gsh_block *block = find_listed(allocator, bytes, alignment, CANDIDATES_PER_LIST);
    if (!block && fits(allocator->tail, bytes, alignment))
        block = allocator->tail;
    if (!block)
        block = find_listed(allocator, bytes, alignment, SIZE_MAX);
    return block ? use(allocator, block, padding(block, alignment), bytes) : GSH_NO_OFFSET;
}

static struct gsh_block *find_used(const struct gsh_allocator *allocator, size_t offset)
{
    struct gsh_block key = {.offset = offset};
    struct gsh_block **found = tfind(&key, &allocator->used, compare_offsets);
    return found ? *found : NULL;
}

size_t gsh_allocator_size(const struct gsh_allocator *allocator, size_t offset)
{
    const struct gsh_block *block = find_used(allocator, offset);
    return block ? block->bytes : 0;
}

size_t gsh_allocator_holder(const struct gsh_allocator *allocator, size_t offset)
{
    for (const struct gsh_block *block = allocator->first; block; block = block->above)
        if (block->used && offset - block->offset < block->bytes)
            return block->offset;
    return GSH_NO_OFFSET;
}

size_t gsh_allocator_top(const struct gsh_allocator *allocator)
{
    return allocator->tail->offset;
}

bool gsh_allocator_resize(struct gsh_allocator *allocator, size_t offset, size_t bytes)
{
    struct gsh_block *block = find_used(allocator, offset);
    bool free_above = !block->above->used;
    if (bytes > block->bytes + (free_above ? block->above->bytes : 0))
        return false;
    if (free_above)
        absorb_above(allocator, block);
    trim(allocator, block, bytes);
    return true;
}

struct gsh_range gsh_allocator_give_back(struct gsh_allocator *allocator, size_t offset)
{
    struct gsh_block *block = find_used(allocator, offset);
    tdelete(block, &allocator->used, compare_offsets);
    block->used = false;
    if (!block->above->used)
        absorb_above(allocator, block);
    if (block->below && !block->below->used) {
        block = block->below;
        absorb_above(allocator, block);
    }
    list(allocator, block);
    return (struct gsh_range){block->offset, block->offset + block->bytes};
}

struct gsh_range gsh_allocator_room_above(const struct gsh_allocator *allocator, size_t offset)
{
    const struct gsh_block *above = find_used(allocator, offset)->above;
    return (struct gsh_range){above->offset, above->offset + (above->used ? 0 : above->bytes)};
}
