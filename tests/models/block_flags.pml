/* One launch with flags from block to block: kernels/block_flags.cuh, and the headers and done flags
 * of kernels/gshmem/device/coll/workspace.cuh.
 *
 * The two PEs have grids of different sizes, and room for two blocks, or one if ALONE. A block that waits
 * for the peer's header may give up at any moment, unless it is the last. Checked: no part moves
 * before the peer has entered the call, each moves once, a kernel ends only when all of the peer's
 * have moved, and no block is left waiting.
 *
 * Broken variants:
 *   FIRST_WAITS  the first block waits for the done flags, and keeps the later ones out
 *   NO_ADOPTION  the last block does not take over the parts of those that left
 *   ONE_FLAG     only the first part's done flag is awaited */
#ifdef ALONE
#define ROOM 1
#else
#define ROOM 2
#endif
#define CALLS 2
#define MOST 3
#define PARTS(pe) ((pe) == 0 -> MOST : 2)
#define AT(pe, part) ((pe) * MOST + (part))

/* The flags are indexed by their sender. */
byte epochs[2], tickets[2], ended[2], headers[4], done[2 * MOST], decisions[2 * MOST];
byte moved[2 * MOST];

inline move(which)
{
    atomic {
        assert(epochs[other] == epoch && moved[AT(me, which)] == epoch - 1);
        moved[AT(me, which)] = epoch
    }
    done[AT(me, which)] = epoch
}

/* A place on the GPU, which runs one block after another. */
active [2 * ROOM] proctype place()
{
    byte me = _pid / ROOM;
    byte other = 1 - me, epoch, part, i;
    bool stays;
end:
    do
    :: atomic {
            tickets[me] < PARTS(me) && (tickets[me] > 0 || epochs[me] < CALLS) ->
            part = tickets[me];
            tickets[me]++;
            epochs[me] = epochs[me] + (part == 0);
            epoch = epochs[me]
        }
        if
        :: part == 0 -> headers[2 * me + epoch % 2] = epoch
        :: else
        fi;
        if
        :: headers[2 * other + epoch % 2] == epoch -> stays = true
        :: part < PARTS(me) - 1 && headers[2 * other + epoch % 2] != epoch -> stays = false
        fi;
        decisions[AT(me, part)] = 2 * epoch + !stays;
        if
        :: stays -> move(part)
        :: else
        fi;
#ifndef NO_ADOPTION
        if
        :: part == PARTS(me) - 1 ->
            for (i : 0 .. PARTS(me) - 2) {
                decisions[AT(me, i)] / 2 == epoch;
                if
                :: decisions[AT(me, i)] % 2 -> move(i)
                :: else
                fi
            }
        :: else
        fi;
#endif
        if
#ifdef FIRST_WAITS
        :: part == 0 ->
#else
        :: part == PARTS(me) - 1 ->
#endif
#ifdef ONE_FLAG
            done[AT(other, 0)] == epoch
#else
            for (i : 0 .. PARTS(other) - 1) { done[AT(other, i)] == epoch }
            skip
#endif
        :: else
        fi;
        /* The stream starts the next kernel when all blocks have ended. */
        d_step {
            ended[me]++;
            if
            :: ended[me] == PARTS(me) ->
                for (i : 0 .. PARTS(other) - 1) { assert(moved[AT(other, i)] == epoch) }
                ended[me] = 0;
                tickets[me] = 0
            :: else
            fi;
            epoch = 0; part = 0; i = 0; stays = false
        }
    od
}
