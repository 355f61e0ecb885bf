#include "gpu/stream_counters.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t *counters;
/* Streams take them from the front, and captured launches from the back. */
static size_t streams, captured;
static unsigned long long stream_ids[GSH_STREAM_COUNTERS];

void gsh_stream_counters_open(uint32_t *words)
{
    counters = words;
    streams = captured = 0;
}

static uint32_t *find(bool is_captured, unsigned long long id)
{
    for (size_t i = streams; !is_captured && i-- > 0;)
        if (stream_ids[i] == id)
            return &counters[i];
    if (streams + captured == GSH_STREAM_COUNTERS)
        return NULL;
    if (is_captured)
        return &counters[GSH_STREAM_COUNTERS - ++captured];
    stream_ids[streams] = id;
    return &counters[streams++];
}

uint32_t *gsh_stream_counter(struct CUstream_st *stream)
{
    unsigned long long id = 0;
    bool is_captured = !gsh_gpu->streams->identify(stream, &id);
    pthread_mutex_lock(&lock);
    uint32_t *counter = find(is_captured, id);
    pthread_mutex_unlock(&lock);
    return counter;
}
