/* A grid as a work queue: kernels/stage_queue.cuh.
 *
 * Two launches of BLOCKS blocks follow each other on one queue, with room for all, or one if ALONE. Each
 * has MOVES moves, and a wait for the other members before and after each. An idle block may give
 * up at any moment. Checked: the waits and the moves alternate, each part moves once, a launch ends
 * only after its last wait, and it leaves the queue zero.
 *
 * Broken variants:
 *   FIRST_OPENS   the first block to finish a part takes the next wait
 *   OPENER_LEAVES a block that has opened a move may end without looking for a part
 *   EARLY_RESET   the block that takes the last wait resets the claims, while others look */
#ifdef ALONE
#define ROOM 1
#else
#define ROOM 3
#endif
#define BLOCKS 3
#define MOVES 2
#define LAUNCHES 2
#define NEXT(count) ((count + 1) % BLOCKS)

/* The queue. `open` and `attempts` are one word. */
byte started, finished, ended, open, attempts;
/* The stream, and what has been done. */
byte launches = 1, dispatched, retired, waits, moved[BLOCKS];

active [ROOM] proctype place()
{
    byte move, part, i;
    bool is_responsible;
end:
    do
    :: atomic { dispatched < BLOCKS -> dispatched++ }
        atomic { is_responsible = started == 0; started = NEXT(started) }
        do
        ::  if
            :: is_responsible ->
                d_step {
                    for (i : 0 .. BLOCKS - 1) { assert(moved[i] == move) }
                    assert(waits == move);
                    waits++; i = 0
                }
                if
                :: atomic { move < MOVES -> open = move + 1; attempts = 0 }
#ifdef EARLY_RESET
                :: atomic { else -> open = 0; attempts = 0 }
#else
                :: else
#endif
                fi
            :: else
            fi;
look:
            if
            :: open > 0 && attempts < BLOCKS ->
                atomic { move = open; part = attempts; attempts++ }
                if
                :: move > 0 && part < BLOCKS
                :: else -> goto look
                fi
#ifdef OPENER_LEAVES
            :: break
#else
            :: else -> break
#endif
            fi;
            atomic { assert(waits == move && moved[part] == move - 1); moved[part] = move }
            atomic {
#ifdef FIRST_OPENS
                is_responsible = finished == 0;
#else
                is_responsible = finished == BLOCKS - 1;
#endif
                finished = NEXT(finished)
            }
        od;
        atomic { is_responsible = ended == BLOCKS - 1; ended = NEXT(ended) }
#ifndef EARLY_RESET
        if
        :: atomic { is_responsible -> open = 0; attempts = 0 }
        :: else
        fi;
#endif
        d_step {
            retired++;
            if
            :: retired == BLOCKS ->
                assert(waits == MOVES + 1 && started + finished + ended + open + attempts == 0);
                if
                :: launches < LAUNCHES ->
                    for (i : 0 .. BLOCKS - 1) { moved[i] = 0 }
                    launches++; dispatched = 0; retired = 0; waits = 0
                :: else
                fi
            :: else
            fi;
            move = 0; part = 0; i = 0; is_responsible = false
        }
    od
}
