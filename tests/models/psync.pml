/* Reuse of one pSync by call after call, as in kernels/gshmem/device/coll/barrier.cuh.
 *
 * Each PE raises a flag on every other, then waits for its own. A team's flag counts signals, and
 * the waiter counts its waits; both wrap at WRAP here. An active set's flag is added to and taken
 * off again. Signals to the last PE go through FIFOs, which may swap them. Checked: no PE leaves a
 * call that another has not entered, none is left waiting, and a set's pSync ends as it began.
 *
 * TEAM chooses a team. Broken variants:
 *   RESET        an active set's flag is cleared instead of lowered
 *   STORE_COUNT  a team's count is stored through the FIFOs too */
#define PES 3
#define CALLS 5
#define WRAP 4
#define FLAG(on, from) ((on) * PES + (from))

byte flags[PES * PES], waits[PES * PES], entered[PES], finished;
chan fifos = [2 * PES] of { byte, byte };

active proctype proxy()
{
    byte flag, count, other_flag, other_count;
end:
    do
    :: atomic { fifos ? flag, count ->
#ifdef STORE_COUNT
        flags[flag] = count;
#else
        flags[flag] = (flags[flag] + 1) % WRAP;
#endif
        flag = 0; count = 0 }
    :: atomic { len(fifos) > 1 -> fifos ? other_flag, other_count; fifos ! other_flag, other_count;
        other_flag = 0; other_count = 0 }
    od
}

proctype pe(byte me)
{
    byte call, peer;
    for (call : 1 .. CALLS) {
        entered[me] = call;
        for (peer : 0 .. PES - 1) {
            if
            :: peer == me
            :: peer != me && peer == PES - 1 ->
                fifos ! FLAG(peer, me), (waits[FLAG(me, peer)] + 1) % WRAP
            :: else ->
#ifdef TEAM
                flags[FLAG(peer, me)] = (waits[FLAG(me, peer)] + 1) % WRAP
#else
                flags[FLAG(peer, me)]++
#endif
            fi
        }
        for (peer : 0 .. PES - 1) {
            if
            :: peer == me
            :: else ->
                atomic {
                    flags[FLAG(me, peer)] != waits[FLAG(me, peer)];
                    assert(entered[peer] >= call)
                }
#if defined(TEAM)
                waits[FLAG(me, peer)] = (waits[FLAG(me, peer)] + 1) % WRAP
#elif defined(RESET)
                flags[FLAG(me, peer)] = 0
#else
                atomic { assert(flags[FLAG(me, peer)] <= 2); flags[FLAG(me, peer)]-- }
#endif
            fi
        }
    }
    finished++
}

init
{
    byte i;
    atomic { for (i : 0 .. PES - 1) { run pe(i) } }
    finished == PES;
    d_step { for (i : 0 .. PES * PES - 1) { assert(flags[i] == waits[i]) }; skip }
}
