#include "heap/blocks.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/settings.h"

/* Writers first, or threads that keep checking could starve an allocation. */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static void *tree;
static bool wanted_by_kernels;

bool gsh_blocks_are_recorded(void)
{
    return gsh_settings.check || wanted_by_kernels;
}

bool gsh_blocks_record_all(void)
{
    wanted_by_kernels |= gsh_symmetric.n_pes == 0;
    return gsh_blocks_are_recorded();
}

/* Extents that overlap compare as equal. */
static int compare(const void *a, const void *b)
{
    const struct gsh_extent *left = a, *right = b;
    if (left->start.segment != right->start.segment)
        return left->start.segment < right->start.segment ? -1 : 1;
    return (left->start.offset >= right->start.offset + right->bytes) -
           (right->start.offset >= left->start.offset + left->bytes);
}

static struct gsh_extent *holder_of(struct gsh_place place)
{
    struct gsh_extent **node = tfind(&(struct gsh_extent){place, 1}, &tree, compare);
    return node ? *node : NULL;
}

void gsh_blocks_add(struct gsh_place start, size_t bytes)
{
    if (!gsh_blocks_are_recorded())
        return;
    struct gsh_extent *extent = gsh_xmalloc(sizeof *extent);
    *extent = (struct gsh_extent){start, bytes};
    pthread_rwlock_wrlock(&lock);
    if (!tsearch(extent, &tree, compare))
        gsh_error_fatal(NULL, "out of memory: cannot record an allocation");
    pthread_rwlock_unlock(&lock);
}

void gsh_blocks_remove(struct gsh_place start)
{
    if (!gsh_blocks_are_recorded())
        return;
    pthread_rwlock_wrlock(&lock);
    struct gsh_extent *extent = holder_of(start);
    tdelete(extent, &tree, compare);
    pthread_rwlock_unlock(&lock);
    free(extent);
}

void gsh_blocks_clear(void)
{
    pthread_rwlock_wrlock(&lock);
    tdestroy(tree, free);
    tree = NULL;
    pthread_rwlock_unlock(&lock);
}

bool gsh_blocks_find(struct gsh_place place, struct gsh_extent *found)
{
    pthread_rwlock_rdlock(&lock);
    const struct gsh_extent *extent = holder_of(place);
    if (extent)
        *found = *extent;
    pthread_rwlock_unlock(&lock);
    return extent != NULL;
}
