/* Hands out offsets in a heap, by segregated fit: a free list for each power of two, and free
 * neighbours merge at once. The same calls give the same offsets on every PE. The records stay
 * outside the heap, where a stray put cannot reach them. */
#ifndef GSH_HEAP_ALLOCATOR_H
#define GSH_HEAP_ALLOCATOR_H

#include "base/compiler.h"

#define GSH_NO_OFFSET SIZE_MAX

/* Offsets from start up to end. */
struct gsh_range {
    size_t start, end;
};

struct gsh_allocator {
    struct gsh_block *first;
    struct gsh_block *free_lists[64]; /* by the size's logarithm */
    uint64_t lists_used;              /* a bit for each that has held a block */
    struct gsh_block *tail;           /* the free block at the end, used last; may be empty */
    void *used;                       /* a tsearch tree */
};

/* Manages the offsets from start up to end. */
void gsh_allocator_open(struct gsh_allocator *allocator, size_t start, size_t end);
void gsh_allocator_close(struct gsh_allocator *allocator);

/* `bytes` is not 0 and `alignment` is a power of two. Returns GSH_NO_OFFSET if nothing fits. */
size_t gsh_allocator_take(struct gsh_allocator *allocator, size_t bytes, size_t alignment);
/* For a range that is free. */
void gsh_allocator_take_at(struct gsh_allocator *allocator, size_t offset, size_t bytes);

/* The size of the block that starts at offset, or 0 if none does. */
size_t gsh_allocator_size(const struct gsh_allocator *allocator, size_t offset);

/* The start of the block that holds offset, or GSH_NO_OFFSET. Slow: it is for messages. */
size_t gsh_allocator_holder(const struct gsh_allocator *allocator, size_t offset);

/* Where the last block that is in use ends. */
size_t gsh_allocator_top(const struct gsh_allocator *allocator);

/* These take the offset of a block. Resizing is in place, and fails if that cannot be. */
bool gsh_allocator_resize(struct gsh_allocator *allocator, size_t offset, size_t bytes);
/* Returns the free range of which the block has become a part. */
struct gsh_range gsh_allocator_give_back(struct gsh_allocator *allocator, size_t offset);
/* The free range that follows a block. It may be empty. */
struct gsh_range gsh_allocator_room_above(const struct gsh_allocator *allocator, size_t offset);

#endif
