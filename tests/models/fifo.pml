/* One FIFO out of kernels: kernels/gshmem/device/transport/fifo.cuh and src/rma/proxy.c.
 *
 * More threads than slots each post a put, drain the FIFO, and fetch what they put. The two halves
 * of an entry arrive in either order, and the target completes entries at any time. Checked: every
 * entry is read whole, a drain means completion, an answer reaches the thread that asked, and no
 * thread is left waiting.
 *
 * With NOTE, a thread whose wait has timed out takes the place of one of them. It must not wait for
 * a slot, so it takes a ticket only if that has one.
 *
 * Broken variants:
 *   ONE_VALID_BIT  the host looks at the head alone
 *   NO_TAKEN       a slot retires before its answer has been read
 *   EARLY_RETIRE   a slot retires before its target has completed it
 *   NOTE_WHEN_FULL with NOTE, the ticket is taken though its slot is in use
 *   PLAIN_TICKET   with NOTE, the ticket is taken without a compare-and-swap */
#ifdef NOTE
#define THREADS 2
#else
#define THREADS 3
#endif
#define SLOTS 2
#define FETCHES 8
#define READY 1
#define TAKEN 2

byte heads[SLOTS], operands[SLOTS], answers[SLOTS], payloads[SLOTS];
byte tickets, taken, completed, retired;
byte copies[SLOTS], memory[THREADS + 2];
bool answered[SLOTS];

inline fill(head)
{
    assert(heads[ticket % SLOTS] == 0);
    if
    :: operands[ticket % SLOTS] = me; heads[ticket % SLOTS] = head
    :: heads[ticket % SLOTS] = head; operands[ticket % SLOTS] = me
    fi
}

inline post(head)
{
    atomic { ticket = tickets; tickets++ }
    retired + SLOTS > ticket;
    fill(head)
}

active [THREADS] proctype thread()
{
    byte me = _pid + 1, ticket, goal;
    post(me);
    goal = tickets;
    atomic { retired >= goal; assert(memory[me] == me); goal = 0 }
    post(me + FETCHES);
    answers[ticket % SLOTS] == READY;
    assert(payloads[ticket % SLOTS] == me);
    answers[ticket % SLOTS] = TAKEN
}

#ifdef NOTE
active proctype timed_out_thread()
{
    byte me = _pid + 1, ticket;
    do
    :: ticket = tickets;
        if
#ifndef NOTE_WHEN_FULL
        :: ticket >= retired + SLOTS
#endif
        :: else ->
            if
#ifdef PLAIN_TICKET
            :: tickets = ticket + 1; break
#else
            :: atomic { tickets == ticket -> tickets++ } break
            :: else
#endif
            fi
        fi
    od;
    fill(me)
}
#endif

#ifdef ONE_VALID_BIT
#define IS_VALID(slot) (heads[slot] != 0)
#else
#define IS_VALID(slot) (heads[slot] != 0 && operands[slot] != 0)
#endif
#ifdef NO_TAKEN
#define IS_READ(slot) answered[slot]
#else
#define IS_READ(slot) (answers[slot] == TAKEN)
#endif
#ifdef EARLY_RETIRE
#define IS_COMPLETE (retired < taken)
#else
#define IS_COMPLETE (retired < completed)
#endif

active proctype host()
{
    byte slot;
end:
    do
    :: d_step { taken - retired < SLOTS && IS_VALID(taken % SLOTS) ->
        assert(operands[taken % SLOTS] == heads[taken % SLOTS] % FETCHES);
        copies[taken % SLOTS] = heads[taken % SLOTS];
        taken++ }
    :: d_step { completed < taken ->
        slot = completed % SLOTS;
        if
        :: copies[slot] > FETCHES ->
            payloads[slot] = memory[copies[slot] - FETCHES];
            answers[slot] = READY;
            answered[slot] = true
        :: else -> memory[copies[slot]] = copies[slot]
        fi;
        completed++; slot = 0 }
    :: IS_COMPLETE && (copies[retired % SLOTS] < FETCHES || IS_READ(retired % SLOTS)) ->
        d_step {
            heads[retired % SLOTS] = 0; operands[retired % SLOTS] = 0;
            answers[retired % SLOTS] = 0; answered[retired % SLOTS] = false
        }
        retired++
    od
}
