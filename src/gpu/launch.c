#include "gpu/launch.h"

#include <pthread.h>

#include <gshmem/common.h>

#include "base/error.h"
#include "heap/checks.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t *counters;
/* Streams take them from the front, and captured launches from the back. */
static size_t streams, captured;
static unsigned long long stream_ids[GSH_STREAM_COUNTERS];

int gsh_stream_check_gpu(const char *call)
{
    int status = gsh_check_initialized(call);
    if (status != 0 || gsh_gpu)
        return status;
    return gsh_error(GSHMEM_ERR_GPU, call,
                     "no GPU is attached; that needs gshmem_init, and a GPU or gshmem-sim");
}

int gsh_stream_identify(struct gsh_stream_call call, struct gsh_stream_id *found)
{
    int status = gsh_stream_check_gpu(call.name);
    const char *failure = status == 0 ? gsh_gpu->streams->identify(call.stream, found) : NULL;
    return failure ? gsh_error(GSHMEM_ERR_INVALID, call.name, "stream %p is not usable: %s",
                               (void *)call.stream, failure)
                   : status;
}

int gsh_stream_check(struct gsh_stream_call call)
{
    return gsh_stream_identify(call, &(struct gsh_stream_id){0});
}

int gsh_stream_launch(struct gsh_stream_call call, bool is_first, enum gsh_gpu_kernel kernel,
                      unsigned blocks, unsigned threads, void *command)
{
    const char *failure = gsh_gpu->launch(kernel, blocks, threads, &command, call.stream);
    if (failure && !is_first)
        gsh_error_fatal(call.name, "%s, with the call half enqueued", failure);
    return failure ? gsh_error(GSHMEM_ERR_GPU, call.name, "cannot launch on stream %p: %s",
                               (void *)call.stream, failure)
                   : 0;
}

void gsh_stream_counters_open(uint32_t *words)
{
    counters = words;
    streams = captured = 0;
}

static uint32_t *find_counter(bool is_captured, unsigned long long id)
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
    struct gsh_stream_id found;
    if (gsh_gpu->streams->identify(stream, &found))
        return NULL;
    gsh_lock(&lock);
    uint32_t *counter = find_counter(found.is_capture, found.id);
    gsh_unlock(&lock);
    return counter;
}
