/* Mistakes whose bad access is made by the library's own code, where a sanitizer must report it. */
#include <pthread.h>

#include "harness.h"

static int provided[2];

static void *query_into(void *level)
{
    shmem_query_thread(level);
    return NULL;
}

TEST(overflow)
{
    void *too_short = malloc(1);
    query_into(too_short);
    free(too_short);
}

TEST(misaligned)
{
    query_into((char *)provided + 1);
}

TEST(race)
{
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, query_into, provided), 0);
    query_into(provided);
    CHECK_EQ(pthread_join(thread, NULL), 0);
}
