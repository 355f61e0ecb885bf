/* What a transport provides: shm/ to the PEs of this node, and ucx/ to all others. The words are
 * UCX's. An interface is a transport's state for one worker, and an endpoint leads from there to a
 * peer. Calls on an interface and its endpoints hold the worker's lock, and none blocks. */
#ifndef GSH_TRANSPORT_TRANSPORT_H
#define GSH_TRANSPORT_TRANSPORT_H

#include "base/word.h"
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

/* Ranges of symmetric memory, in order. See keys.h. */
struct gsh_regions {
    struct gsh_region *all;
    size_t count;
};

struct gsh_endpoint {
    struct gsh_endpoint *next;
    struct gsh_iface *iface;
    int pe;
    struct gsh_regions rkeys;
    bool is_closing;        /* by itself, while its interface goes on */
    bool refuses_rma;       /* so only messages reach the peer */
    bool reports_failures;  /* of the peer; both ends must ask for that alike */
    char other_version[16]; /* of the peer's network library, if that is known to differ */
    /* The transport sets the rest. */
    unsigned sends; /* that have begun and not finished; closing counts as one */
    void *handle;
    char read_back;
};

/* A peer's address, in memory that it has registered. */
struct gsh_target {
    uint64_t address;
    void *rkey;
};

/* One put or get, or one atomic operation, which leaves the word's old value at `local`. */
struct gsh_transfer {
    const struct gsh_word_op *atomic; /* lasts until the operation is over; or NULL */
    bool put, local_on_gpu;
    void *local, *registration; /* without one, the transport registers if it needs to */
    size_t bytes;
    struct gsh_target remote;
};

enum gsh_fault {
    GSH_FAULT_OTHER,
    GSH_FAULT_UNREACHABLE, /* no connection came about */
    GSH_FAULT_BROKEN       /* one was reset, or timed out */
};

/* What a network is asked for. */
struct gsh_network_options {
    int n_pes, node_pes, node_rank;
    const char *devices; /* NULL, or those to use if the user has named none */
    bool is_rdma;        /* it is known to have RDMA cards, and is to be set up for them */
    bool atomics;
    bool must_move_gpu_memory;
    size_t cached_bytes; /* of local buffers that may stay registered after use */
};

/* What it may use on this node. */
struct gsh_devices {
    char names[160];     /* for messages */
    char cards[512];     /* the RDMA ports, as in mlx5_0:1, each followed by a comma */
    int tcp, rdma;       /* how many are of each kind */
    bool is_one_sided;   /* a card does put and get without the target's CPU */
    bool fences;         /* `fence` works, and does not wait */
    bool never_emulates; /* it refuses a transfer that no card can do */
    bool has_bitwise;    /* atomics */
    bool handle_gpu_memory;
};

/* What a transport calls back, from any call on the worker's interface. */
struct gsh_transport_host {
    void (*deliver)(struct gsh_worker *worker, const void *packet, size_t bytes);
    void (*sent)(struct gsh_worker *worker, struct gsh_packet *packet);
    /* Ends the job. `endpoint` is NULL when no peer is involved. */
    __attribute__((noreturn)) void (*fail)(const char *function, const char *status,
                                           enum gsh_fault fault,
                                           const struct gsh_endpoint *endpoint);
    /* From any thread: the network has logged an error, which no call may ever return. */
    void (*logged_error)(bool lacks_buffers);
};

struct gsh_transport {
    const char *release; /* stays first, so that a module of another release can be refused */
    /* The options are NULL for shm/. */
    void (*open)(const struct gsh_transport_host *host, const struct gsh_network_options *options);
    /* Takes the packet until `sent`, or returns false for now. Packets may overtake each other. */
    bool (*send)(struct gsh_endpoint *endpoint, struct gsh_packet *packet);
    /* Returns whether anything happened. */
    bool (*progress)(struct gsh_iface *iface);
    /* Returns a descriptor that becomes readable when there is work, or -1 if there may be now. It
     * may make progress. */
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
     * rkey into `key` and returns a handle, or else NULL. */
    void *(*register_memory)(struct gsh_key *key, bool on_gpu);
    void (*deregister_memory)(void *handle);
    void *(*unpack_rkey)(struct gsh_endpoint *endpoint, const struct gsh_key *key); /* or NULL */
    void (*destroy_rkey)(void *rkey);

    /* These two add to `*pending`, and take that off again when they are over. A transfer is over
     * when its local buffer is free or filled; it returns false if it cannot begin. A flush is over
     * when all earlier puts are in the peer's memory; `written` is where the last one went. */
    bool (*transfer)(struct gsh_endpoint *endpoint, const struct gsh_transfer *transfer,
                     unsigned *pending);
    void (*flush)(struct gsh_endpoint *endpoint, struct gsh_target written, unsigned *pending);
    /* Later puts take effect after the earlier ones. */
    void (*fence)(struct gsh_endpoint *endpoint);
};

extern GSH_HIDDEN const struct gsh_transport gsh_shm;

#endif
