/* Two things that hold on to a page: an io_uring that has pinned it, and a thread asleep on it.
 * The functions abort if the kernel does not do its part. */
#ifndef GSH_TESTS_HOST_HOLDERS_H
#define GSH_TESTS_HOST_HOLDERS_H

#include <linux/futex.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

struct pin {
    int ring;
    struct io_uring_params layout;
    char *byte;
};

/* False where io_uring is not allowed. */
static inline bool pin_open(struct pin *pin, char *byte)
{
    pin->byte = byte;
    pin->ring = (int)syscall(SYS_io_uring_setup, 1, &pin->layout);
    return pin->ring >= 0 && syscall(SYS_io_uring_register, pin->ring, IORING_REGISTER_BUFFERS,
                                     &(struct iovec){byte, 1}, 1) == 0;
}

/* The byte as the kernel sees it through its pin. Once for each pin. */
static inline char pin_read(const struct pin *pin)
{
    const int access = PROT_READ | PROT_WRITE;
    char *queue = mmap(NULL, 4096, access, MAP_SHARED, pin->ring, IORING_OFF_SQ_RING), seen = 0;
    struct io_uring_sqe *entry = mmap(NULL, 4096, access, MAP_SHARED, pin->ring, IORING_OFF_SQES);
    int ends[2];
    if (queue == MAP_FAILED || entry == MAP_FAILED || pipe(ends) != 0)
        abort();
    *entry = (struct io_uring_sqe){
        .opcode = IORING_OP_WRITE_FIXED, .fd = ends[1], .addr = (uintptr_t)pin->byte, .len = 1};
    __atomic_store_n((unsigned *)(queue + pin->layout.sq_off.tail), 1, __ATOMIC_RELEASE);
    if (syscall(SYS_io_uring_enter, pin->ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) != 1 ||
        close(ends[1]) != 0 || read(ends[0], &seen, 1) != 1)
        abort();
    return seen;
}

/* Not FUTEX_PRIVATE, like the guard of a C++ static: the kernel then goes by the page. */
static inline void *sleep_on(void *word)
{
    syscall(SYS_futex, word, FUTEX_WAIT, 0, NULL, NULL, 0);
    return NULL;
}

/* Returns once the thread sleeps. Requeueing onto the same word counts the sleepers. */
static inline pthread_t sleeper_start(int *word)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, sleep_on, word) != 0)
        abort();
    while (syscall(SYS_futex, word, FUTEX_CMP_REQUEUE, 0, 1L, word, 0) != 1)
        usleep(1000);
    return thread;
}

/* False if the wake-up was lost. */
static inline bool sleeper_wake(pthread_t thread, int *word)
{
    return syscall(SYS_futex, word, FUTEX_WAKE, 1, NULL, NULL, 0) == 1 &&
           pthread_join(thread, NULL) == 0;
}

#endif
