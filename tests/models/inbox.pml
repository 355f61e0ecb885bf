/* The inbox: src/gpu/inbox.c, kernels/serve_inbox.cuh and kernels/gshmem/device/transport/inbox.cuh.
 *
 * The host posts more tasks than there are slots, and chooses freely which begin a new batch. Two
 * waiting threads, either of which may stop waiting between tasks, and a thread of the service
 * kernel share the work. Checked: each task runs once, after all earlier batches; the host reuses
 * a slot only once its task is done; and all tasks are collected.
 *
 * STARVED keeps the service kernel from running, and one thread waiting. Broken variants:
 *   NO_LOCK       any thread may open a round
 *   NO_AFTER      a task does not wait for earlier batches
 *   EARLY_COUNT   a task is counted before it has run
 *   EARLY_UNLOCK  the lock is dropped before the host is told
 *   LATE_CLAIM    a claim beyond the round's end is executed too
 *   NO_POLL       with STARVED, waiting threads only help with open rounds */
#define SLOTS 3
#define TASKS 4

byte contents[SLOTS], after[SLOTS]; /* pinned memory */
byte posted, reported;
byte next, round_end, done;         /* GPU memory */
bool locked;
byte ran;                           /* a bit for each task */

#define ALL_BELOW(ticket) ((ran & ((1 << (ticket)) - 1)) == (1 << (ticket)) - 1)

active proctype host()
{
    byte batch, seen;
    do
    :: atomic { posted < TASKS && posted - reported < SLOTS ->
        assert(reported >= seen && ALL_BELOW(reported));
        seen = reported;
        if
        :: batch = posted
        :: skip
        fi;
        contents[posted % SLOTS] = posted;
        after[posted % SLOTS] = batch;
        posted++ }
    :: reported == TASKS -> break
    od;
    assert(ALL_BELOW(TASKS))
}

#ifdef NO_LOCK
#define IS_FREE true
#else
#define IS_FREE (!locked)
#endif

inline open_round(limit)
{
    ticket = done;
    if
    :: ticket < limit -> atomic { next = ticket; round_end = limit; ticket = 0 }
    :: else -> atomic { locked = false; ticket = 0 }
    fi
}

inline run_task()
{
#ifndef NO_AFTER
    done >= after[ticket % SLOTS];
#endif
    atomic {
        assert(contents[ticket % SLOTS] == ticket && ticket < posted);
        assert(!(ran & 1 << ticket) && ALL_BELOW(after[ticket % SLOTS]));
        ran = ran | 1 << ticket
    }
}

inline count_task()
{
    last = round_end;
    atomic { done++; last = (done == last -> last : 0) }
    if
    :: last ->
#ifdef EARLY_UNLOCK
        locked = false; reported = last
#else
        reported = last; locked = false
#endif
    :: else
    fi
}

inline take_task()
{
    atomic { ticket = next; last = round_end; next++ }
    if
#ifdef LATE_CLAIM
    :: true ->
#else
    :: ticket >= last
    :: else ->
#endif
#ifdef EARLY_COUNT
        count_task(); run_task()
#else
        run_task(); count_task()
#endif
    fi;
    atomic { ticket = 0; last = 0 }
}

/* A look at an empty inbox changes nothing, so it is left out. That lets spin see a deadlock. */
active [2] proctype waiting_thread()
{
    byte ticket, last, seen;
end:
    do
    :: next < round_end -> take_task()
#ifndef NO_POLL
    :: atomic { next >= round_end && IS_FREE && posted > done -> skip }
        if
        :: atomic { IS_FREE -> locked = true }
            seen = posted;
            open_round(seen);
            seen = 0
        :: else
        fi
#endif
#ifdef STARVED
    :: _pid == 1 -> break
#else
    :: break
#endif
    od
}

#ifndef STARVED
/* Launched for all that is posted then, which others may have served by the time that it starts. */
active proctype service_kernel()
{
    byte ticket, last, launched;
end:
    do
    :: atomic { posted != launched && reported < posted -> launched = posted }
        do
        :: next < round_end -> take_task()
        :: next >= round_end && round_end >= launched -> break
        :: atomic { next >= round_end && round_end < launched && IS_FREE -> locked = true }
            open_round(launched)
        od
    od
}
#endif
