/* The inbox: a work queue of what the host and unmapped PEs ask of this GPU's memory, cut into
 * tasks for one thread each. The service kernel executes them, and so does any thread whose wait
 * has lasted, since that may be what keeps the service kernel from running.
 *   1. One thread takes the lock, reads how far the host has posted, and opens a round of those
 *      tasks. If there are none it drops the lock. No other thread polls pinned memory meanwhile.
 *   2. Any thread claims the round's next task, waits for the tasks that it must follow, executes
 *      it and counts it as done.
 *   3. Whoever counts the last one tells the host, and drops the lock.
 * A round costs one round trip to pinned memory. A task costs one, and one for each `InFlight`
 * rows.
 *
 * Tasks are claimed in order and run to their end, so a thread only waits for threads that are
 * running. A task starts once `after` tasks are done. As `after` never decreases along the queue,
 * those can only be the first `after`, so a count is enough. tests/models/inbox.pml checks it.
 *
 * This is part of every kernel that can wait, so it is written for few registers. */
#ifndef GSHMEM_DEVICE_INBOX_CUH
#define GSHMEM_DEVICE_INBOX_CUH

#include <gshmem/device/state.cuh>

GSHMEMI_BEGIN

/* A value of inbox_round. Claims that come too late leave `next` beyond `end`. */
struct inbox_round {
    uint64_t word;

    GSHMEMI_INLINE uint32_t next() const { return (uint32_t)(word >> 32); }
    GSHMEMI_INLINE uint32_t end() const { return (uint32_t)word; }
    GSHMEMI_INLINE bool has_tasks() const { return (int32_t)(next() - end()) < 0; }
};

GSHMEMI_INLINE inbox_round current_round()
{
    return {load_relaxed(&resident()->inbox_round, 8)};
}

GSHMEMI_INLINE bool lock_inbox()
{
    return load_relaxed(&resident()->inbox_lock) == 0 &&
           apply<true>(&resident()->inbox_lock, GSHMEMI_OP_SWAP, 4, 1, 0) == 0;
}

/* For the lock's holder. Returns whether there were tasks from `done` up to `posted`. */
GSHMEMI_INLINE bool open_round(uint32_t done, uint32_t posted)
{
    if ((int32_t)(posted - done) <= 0) {
        /* An atomic passes the last round's release on, so an idle poll needs no fence. */
        apply(&resident()->inbox_lock, GSHMEMI_OP_SWAP, 4, 0, 0);
        return false;
    }
    /* Release: pairs with each claim, and hands on the acquire of the host's tasks. */
    store_release_gpu(&resident()->inbox_round, (uint64_t)done << 32 | posted, 8);
    return true;
}

template <int InFlight>
GSHMEMI_INLINE void copy_rows(uint64_t to, uint64_t from, int rows)
{
#pragma unroll 1
    do {
        ulonglong2 words[InFlight];
#pragma unroll
        for (int i = 0; i < InFlight; i++)
            if (i == 0 || i < rows)
                words[i] = load_words(from + (uint64_t)i * GSHMEMI_TASK_PITCH);
#pragma unroll
        for (int i = 0; i < InFlight; i++)
            if (i == 0 || i < rows)
                store_words(to + (uint64_t)i * GSHMEMI_TASK_PITCH, words[i]);
        to += (uint64_t)InFlight * GSHMEMI_TASK_PITCH;
        from += (uint64_t)InFlight * GSHMEMI_TASK_PITCH;
    } while ((rows -= InFlight) > 0);
}

/* clang-format off */
#define GSHMEMI_STORE_CASE(bits, value) \
    "store" bits ": st.relaxed.sys.global.b" bits " [%2], " value "; bra done;"
#define GSHMEMI_ATOM_CASES(name, type, narrow_more, wide_more) \
    #name type "32: atom.relaxed.sys.global." #name "." type "32 low, [%2], " narrow_more "low;" \
    "mov.b64 %0, {low, high}; bra done;" \
    #name type "64: atom.relaxed.sys.global." #name "." type "64 %0, [%2], " wide_more "%0;" \
    "bra done;"

/* A switch would become a tree of comparisons. The table is in the order of the actions. */
GSHMEMI_INLINE uint64_t act_on_word(unsigned action, uint64_t word, uint64_t operand,
                                    uint64_t compare)
{
    asm volatile("{ .reg .b32 low, high, compare;"
                 "mov.b64 {low, high}, %0; cvt.u32.u64 compare, %3;"
                 "table: .branchtargets done, store8, store16, store32, store64,"
                 "    exchb32, exchb64, casb32, casb64, addu32, addu64,"
                 "    andb32, andb64, orb32, orb64, xorb32, xorb64, addf32, addf64;"
                 "brx.idx %1, table;"
                 GSHMEMI_STORE_CASE("8", "low")
                 GSHMEMI_STORE_CASE("16", "low")
                 GSHMEMI_STORE_CASE("32", "low")
                 GSHMEMI_STORE_CASE("64", "%0")
                 GSHMEMI_ATOM_CASES(exch, "b", "", "")
                 GSHMEMI_ATOM_CASES(cas, "b", "compare, ", "%3, ")
                 GSHMEMI_ATOM_CASES(add, "u", "", "")
                 GSHMEMI_ATOM_CASES(and, "b", "", "")
                 GSHMEMI_ATOM_CASES(or, "b", "", "")
                 GSHMEMI_ATOM_CASES(xor, "b", "", "")
                 GSHMEMI_ATOM_CASES(add, "f", "", "")
                 "done: }"
                 : "+l"(operand) : "r"(action), "l"(word), "l"(compare) : "memory");
    return operand;
}
/* clang-format on */

template <int InFlight>
GSHMEMI_INLINE void execute_task(gshmemi_task *task)
{
    ulonglong2 first = load_words(__cvta_generic_to_global(task));
    ulonglong2 second = load_words(__cvta_generic_to_global(&task->compare));
    uint32_t after = (uint32_t)first.x, action = (uint32_t)(first.x >> 32);
    while ((int32_t)(load_relaxed(&resident()->inbox_done) - after) < 0)
        __nanosleep(64);
    /* Acquire: pairs with the counting of those tasks. Release: this one may be their signal, and
     * pairs with a wait's acquire. */
    fence_system();
    if (action == GSHMEMI_ACTION_COPY)
        copy_rows<InFlight>(first.y, second.y, (int)second.x);
    else
        task->operand = act_on_word(action, first.y, second.y, second.x);
}

/* Claims a task and executes it, unless other threads have taken them all. */
template <int InFlight>
GSHMEMI_INLINE void take_task()
{
    inbox_round claim = {
        apply<true>(&unmerged(resident())->inbox_round, GSHMEMI_OP_ADD, 8, 1ull << 32, 0)};
    if (!claim.has_tasks())
        return;
    execute_task<InFlight>(element_at(pinned()->inbox_tasks, claim.next() % GSHMEMI_INBOX_TASKS));
    /* Read again, which frees a register meanwhile. */
    uint32_t end = current_round().end();
    if (count_in_order(&unmerged(resident())->inbox_done) + 1 != end)
        return;
    /* Release: pairs with the host's acquire, so the whole round has taken effect. */
    store_release(&pinned()->inbox_done.value, end);
    store_release_gpu(&resident()->inbox_lock, 0);
}

/* One step for a waiting thread: at most one task, so that it soon looks at its own word again.
 * Returns whether the inbox had work. It never sleeps for want of any. */
template <int InFlight>
GSHMEMI_INLINE bool serve_inbox()
{
#ifdef GSHMEMI_LIBRARY
    /* The library's kernels end without a trap, which would take the program's GPU memory too. */
    if (load_relaxed((const uint32_t *)&resident()->job_has_failed))
        asm volatile("exit;");
#endif
    if (current_round().has_tasks()) {
        take_task<InFlight>();
        return true;
    }
    if (!lock_inbox())
        return false;
#ifdef GSHMEMI_LIBRARY
    if (load_relaxed(&pinned()->job_has_failed.value))
        store_relaxed((uint32_t *)&resident()->job_has_failed, 1);
#endif
    store_relaxed(&pinned()->kernel_waits.value, 1);
    uint32_t done = load_relaxed(&resident()->inbox_done);
    /* Acquire: pairs with the host's release, so the tasks and their data are there. */
    return open_round(done, load_acquire(&pinned()->inbox_posted.value));
}

GSHMEMI_END

#endif
