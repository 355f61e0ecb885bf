/* The GPU, without CUDA's types, so that the rest of the library builds with or without nvcc.
 * Any thread may use it, and keeps its current CUDA context.
 *
 * CUDA may hold any call back until a running kernel ends. If that kernel waits for a put that the
 * caller was about to deliver, neither goes on. So nothing that a kernel waits for may call here.
 */
#ifndef GSH_DRIVER_GPU_H
#define GSH_DRIVER_GPU_H

#include "base/compiler.h"

struct gsh_gpu_info {
    char name[96];
    unsigned char uuid[16];
    size_t memory;
    int major, minor, multiprocessors;
    bool multicast;
    char bus_id[16];  /* its PCI address */
    bool rdma;        /* cards can be given its memory */
    bool orders_rdma; /* kernels see what a card has written, with no flush */
};

/* The GPUs that NVLink joins across nodes have equal ones. */
struct gsh_clique {
    unsigned char cluster[16];
    uint32_t number, exists;
};

struct gsh_fabric_handle {
    unsigned char bytes[64];
};

/* What this GPU's kernels can do with another GPU's memory. */
enum gsh_gpu_reach { GSH_GPU_UNREACHABLE, GSH_GPU_LOADS_AND_STORES, GSH_GPU_ATOMICS };

/* Pageable memory is for the CPU alone, device memory for kernels alone, and pinned for both. */
enum gsh_memory_kind { GSH_PAGEABLE, GSH_PINNED, GSH_DEVICE };

enum gsh_gpu_kernel {
    GSH_KERNEL_SERVE_INBOX,
    GSH_KERNEL_TRANSFER,
    GSH_KERNEL_BULK_TRANSFER,
    GSH_KERNEL_WAIT,
    GSH_KERNEL_PIPE,
    GSH_KERNEL_EXCHANGE,
    GSH_KERNEL_ALLTOALLV,
    GSH_KERNEL_STAGE,
    GSH_KERNEL_COLLECTIVE,
    GSH_KERNEL_REDUCE,
    GSH_KERNEL_COUNT
};

struct CUstream_st;
struct CUmod_st;
struct CUlib_st;
struct CUevent_st;

/* Physical memory that other processes can map. 0 is none. */
typedef unsigned long long gsh_gpu_chunk;

/* Below, those that return text return NULL or why they failed. The others end the job then. */

/* NVLink multicast: through the object's mapping, one store reaches the memory that each GPU has
 * bound to it. One PE creates it, and all import, join, map and bind. It is imported, mapped and
 * released as a chunk is. Mapping and binding block until all of its GPUs have joined. */
struct gsh_gpu_multicast {
    const char *(*granularity)(int gpus, size_t *bytes);
    /* Even after a failure there may be an object to release. */
    const char *(*create)(int gpus, size_t bytes, gsh_gpu_chunk *object, int *fd);
    const char *(*join)(gsh_gpu_chunk object);
    /* `memory` is where one of this GPU's chunks is mapped. */
    const char *(*bind)(gsh_gpu_chunk object, size_t offset, char *memory, size_t bytes);
    void (*unbind)(gsh_gpu_chunk object, size_t offset, size_t bytes);
};

/* A number that no other stream of the process ever has, unlike its handle; or else the capture's.
 */
struct gsh_stream_id {
    unsigned long long id;
    bool is_capture;
};

/* On a stream of the program's, without waiting and without a kernel. */
struct gsh_gpu_streams {
    /* It fails for a stream that cannot be used. */
    const char *(*identify)(struct CUstream_st *stream, struct gsh_stream_id *found);
    const char *(*copy)(void *dest, const void *source, size_t bytes, struct CUstream_st *stream);
    const char *(*synchronize)(struct CUstream_st *stream); /* this one waits */
    /* Of 4 or 8 bytes, after a system-wide fence. */
    const char *(*write)(void *word, uint64_t value, unsigned width, struct CUstream_st *stream);

    const char *(*create_event)(struct CUevent_st **event);
    void (*destroy_event)(struct CUevent_st *event);
    /* With `as_node`, in a capture, these take effect each time that the graph is launched. */
    const char *(*record)(struct CUevent_st *event, struct CUstream_st *stream, bool as_node);
    const char *(*wait)(struct CUstream_st *stream, struct CUevent_st *event, bool as_node);
    /* Records the event for when earlier work has counted a word in GPU memory up to `count`. */
    const char *(*record_at)(struct CUevent_st *event, const uint32_t *word, uint32_t count);
};

struct gsh_gpu {
    struct gsh_gpu_info info;
    int ordinal;
    size_t granularity; /* of chunks */

    void (*detach)(void);
    /* What the link to that GPU allows. The driver may still refuse to map its memory. */
    enum gsh_gpu_reach (*reach)(const unsigned char uuid[16]);
    /* False if it is in none, or this process may not share memory there. */
    bool (*find_clique)(struct gsh_clique *clique);
    /* In one call to the driver. Managed memory counts as the device's. */
    bool (*is_device_memory)(const void *address);
    enum gsh_memory_kind (*memory_at)(const void *address);

    /* CUDA's virtual memory management, which is like mmap: reserve addresses once, then map chunks
     * into them, so a heap grows without moving. A peer imports a chunk by its descriptor. */
    const char *(*reserve)(size_t bytes, size_t alignment, char **base);
    void (*unreserve)(char *base, size_t bytes);
    /* With a `buffer`, the chunk is the one that the program has mapped there. Also gives a
     * descriptor and a fabric handle, where those are not NULL. */
    const char *(*create_chunk)(size_t bytes, void *buffer, gsh_gpu_chunk *chunk, int *fd,
                                struct gsh_fabric_handle *handle);
    const char *(*import_chunk)(int fd, gsh_gpu_chunk *chunk);
    const char *(*import_far_chunk)(const struct gsh_fabric_handle *handle, gsh_gpu_chunk *chunk);
    /* The memory stays while it is mapped. */
    void (*release_chunk)(gsh_gpu_chunk chunk);
    const char *(*map_chunk)(gsh_gpu_chunk chunk, char *address, size_t bytes);
    void (*unmap_chunk)(char *address, size_t bytes);
    const struct gsh_gpu_multicast *multicast;

    /* Zeroed host memory that kernels reach at the same address. */
    void *(*pin)(size_t bytes);
    void (*unpin)(void *memory);
    /* The same for the program's own memory. */
    const char *(*pin_in_place)(void *memory, size_t bytes);
    const char *(*unpin_in_place)(void *memory);

    /* Either side may be host memory. All are complete on return. */
    void (*copy)(void *dest, const void *source, size_t bytes);
    void (*copy_rows)(void *dest, size_t dest_pitch, const void *source, size_t source_pitch,
                      size_t width, size_t rows);
    /* Unlike a copy, it cannot be seen half done. */
    void (*write_word)(uint64_t *word, uint64_t value);
    void (*zero)(void *dest, size_t bytes);
    /* Launches one of the library's kernels on its own stream, and waits for it. */
    const char *(*run)(enum gsh_gpu_kernel kernel, unsigned blocks, unsigned threads,
                       void **arguments);

    /* On a stream of the program's, without waiting. */
    const char *(*launch)(enum gsh_gpu_kernel kernel, unsigned blocks, unsigned threads,
                          void **arguments, struct CUstream_st *stream);
    const struct gsh_gpu_streams *streams;

    /* Finds a variable in a module, or with NULL in the library's own kernels. */
    const char *(*find_symbol)(struct CUmod_st *module, const char *name, void **address,
                               size_t *bytes);
    const char *(*module_of)(struct CUlib_st *library, struct CUmod_st **module);
    /* For the CUDA runtime's calls, which act on the current context. */
    void *(*call_in_context)(void *(*function)(void));
    /* Waits for all of the program's kernels. It fails while a graph is being captured. */
    const char *(*synchronize)(void);
    /* Attaching makes cudaMemset and cudaMemcpy synchronous, which cudaSetDeviceFlags undoes. */
    void (*keep_memops_synchronous)(void);
    /* The ordinal of the GPU that the calling thread has chosen, or of ours if it has none. */
    int (*current_device)(void);
};

/* The attached GPU, or NULL. */
extern GSH_HIDDEN const struct gsh_gpu *gsh_gpu;

/* Returns the number of devices; if 0, `why` says why. A broken driver ends the job. */
int gsh_gpu_count(const char *call, const char **why);

/* Waits for the program's kernels and streams, if a GPU is attached. A graph that is being
 * captured survives. A fault ends the job. */
void gsh_gpu_await(const char *call);

/* Whether the calling thread has a current CUDA context. It never starts the driver. */
bool gsh_gpu_is_chosen(void);

/* Makes a device current on the calling thread, as cudaSetDevice does. */
void gsh_gpu_choose(const char *call, int ordinal);

void gsh_gpu_describe(int ordinal, struct gsh_gpu_info *info);

/* Attaches the program's current device. If it has none, takes one by rank and makes it current. */
void gsh_gpu_attach(const char *call, int local_rank);

#endif
