/* The contract between the library and its UCX module. The library makes one call at a time on a
 * worker and its endpoints. Different workers run in parallel. */
#ifndef GSH_TRANSPORT_UCX_MODULE_H
#define GSH_TRANSPORT_UCX_MODULE_H

#include "base/compiler.h"

struct gsh_network_worker;
struct gsh_endpoint;

struct gsh_network_transfer {
    bool put, local_on_gpu, remote_on_gpu;
    void *key, *local;
    uint64_t remote;
    size_t bytes;
    char read_back; /* for the module */
};

/* `owner` is what the worker was added with. The first three come from calls on that worker. */
struct gsh_network_host {
    void (*deliver)(void *owner, const void *packet, size_t bytes);
    void (*sent)(void *owner, void *block);
    /* The transfer is complete at both ends. */
    void (*transferred)(struct gsh_network_transfer *transfer);
    /* Ends the job. `pe` is -1 when no peer is involved. */
    __attribute__((noreturn)) void (*fail)(const char *function, const char *status, int pe);
    int n_pes;
    size_t largest_packet;
};

struct gsh_network_module {
    const char *release; /* stays first */
    void (*open)(const struct gsh_network_host *host);
    const char *(*version)(void);
    bool (*handles_gpu_memory)(void);

    /* Also gives the worker's address, which lasts until the worker is removed. */
    struct gsh_network_worker *(*add_worker)(void *owner, const void **address,
                                             size_t *address_bytes);
    struct gsh_endpoint *(*connect)(struct gsh_network_worker *worker, int pe, const void *address);

    /* Sends a packet, then calls `sent` with the block. False while earlier ones are backed up.
     * Packets may overtake each other. */
    bool (*send)(struct gsh_endpoint *endpoint, const void *packet, size_t bytes, void *block);
    bool (*progress)(struct gsh_network_worker *worker);
    /* True when no request of this worker is open. */
    bool (*idle)(const struct gsh_network_worker *worker);
    /* Returns a descriptor that is readable when there is work, or -1 if there may be now. */
    int (*arm)(struct gsh_network_worker *worker);

    /* Registers memory until close, and packs its key. Returns the key's size, or 0.
     * GPU memory needs a current CUDA context. */
    size_t (*register_memory)(void *base, size_t bytes, bool on_gpu, void *packed, size_t capacity);
    void *(*unpack_key)(struct gsh_endpoint *endpoint, const void *packed);
    void (*transfer)(struct gsh_endpoint *endpoint, struct gsh_network_transfer *transfer);

    /* Begins closing the worker's endpoints; idle tells when that is over. */
    void (*disconnect)(struct gsh_network_worker *worker);
    void (*remove_worker)(struct gsh_network_worker *worker);
    void (*close)(void);
    /* For a job that is ending: UCX no longer prints that peers are gone. */
    void (*mute_log)(void);
};

#define GSH_NETWORK_MODULE_SYMBOL "gshmemi_network_module"

#endif
