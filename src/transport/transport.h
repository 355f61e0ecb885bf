/* What a transport provides: shm/ to the PEs of this node, and ucx/ to all others. The words are
 * UCX's. An interface is a transport's state for one worker, and an endpoint leads from there to a
 * peer. Calls on an interface and its endpoints hold the worker's lock, and none blocks. */
#ifndef GSH_TRANSPORT_TRANSPORT_H
#define GSH_TRANSPORT_TRANSPORT_H

#include "transport/message.h"

struct gsh_iface {
    const struct gsh_transport *transport; /* NULL until it is opened */
    struct gsh_worker *worker;
    bool is_main, is_closing;
    /* The transport sets the rest. */
    size_t unfinished; /* operations that still need progress */
    void *handle, *address;
    size_t address_bytes;
};

struct gsh_endpoint {
    struct gsh_endpoint *next;
    struct gsh_iface *iface;
    int pe;
    struct gsh_region *rkeys;
    char other_version[16]; /* of the peer's network library, if that is known to differ */
    /* The transport sets the rest. */
    unsigned sends; /* that have begun and not finished */
    void *handle;
};

/* One RMA put or get. */
struct gsh_transfer {
    bool put, local_on_gpu, remote_on_gpu;
    void *rkey, *local;
    uint64_t remote;
    size_t bytes;
    char read_back; /* for the transport */
};

enum gsh_fault {
    GSH_FAULT_OTHER,
    GSH_FAULT_UNREACHABLE, /* no connection came about */
    GSH_FAULT_BROKEN,      /* one was reset, or timed out */
    GSH_FAULT_REGISTRATION /* RMA failed for a reason on this side */
};

/* What a network may use on this node. */
struct gsh_devices {
    char names[160];
    int tcp, rdma; /* how many are of each kind */
    bool handle_gpu_memory;
};

/* What a transport calls back, from any call on the worker's interface. */
struct gsh_transport_host {
    void (*deliver)(struct gsh_worker *worker, const void *packet, size_t bytes);
    void (*sent)(struct gsh_worker *worker, struct gsh_packet *packet);
    void (*transferred)(struct gsh_transfer *transfer); /* it is complete at both ends */
    /* Ends the job. `endpoint` is NULL when no peer is involved. */
    __attribute__((noreturn)) void (*fail)(const char *function, const char *status,
                                           enum gsh_fault fault,
                                           const struct gsh_endpoint *endpoint);
    /* From any thread: the network has logged an error, which no call may ever return. */
    void (*logged_error)(void);
    const char *devices; /* during `open`: NULL, or those to use if the user has named none */
};

struct gsh_transport {
    const char *release; /* stays first, so that a module of another release can be refused */
    void (*open)(const struct gsh_transport_host *host, int n_pes);
    /* Takes the packet until `sent`, or returns false for now. Packets may overtake each other. */
    bool (*send)(struct gsh_endpoint *endpoint, struct gsh_packet *packet);
    /* Returns whether anything happened. */
    bool (*progress)(struct gsh_iface *iface);
    /* Returns a descriptor that becomes readable when there is work, or -1 if there may be now. */
    int (*arm)(struct gsh_iface *iface);

    /* Only a network has the rest. First, its connections. */
    void (*open_iface)(struct gsh_iface *iface);
    void (*connect)(struct gsh_endpoint *endpoint, const void *address);
    void (*disconnect)(struct gsh_endpoint *endpoint); /* counts as unfinished until it is over */
    void (*close_iface)(struct gsh_iface *iface);
    void (*close)(void);
    const char *(*version)(void);
    void (*describe)(struct gsh_devices *devices);
    void (*mute_log)(void); /* for a job that is ending, and whose peers vanish */
    void (*before_unload)(void (*hook)(void)); /* at exit, while the network still works */

    /* Then RMA. Registering needs no lock, and for GPU memory a current CUDA context. It packs the
     * rkey into `key` if it can, and returns a handle or NULL. */
    void *(*register_memory)(struct gsh_key *key, bool on_gpu);
    void (*deregister_memory)(void *handle);
    void *(*unpack_rkey)(struct gsh_endpoint *endpoint, const struct gsh_key *key); /* or NULL */
    void (*destroy_rkey)(void *rkey);
    void (*transfer)(struct gsh_endpoint *endpoint, struct gsh_transfer *transfer);
};

extern GSH_HIDDEN const struct gsh_transport gsh_shm;

#endif
