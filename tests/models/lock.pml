/* The ticket lock of src/rma/lock.c and kernels/gshmem/device/rma/lock.cuh.
 *
 * One word holds the next ticket in its upper half and the ticket being served in its lower half.
 * Each half counts modulo HALF here, so both wrap within a run. The holder increments a remote
 * counter by a get and a put, which arrives at any time until a quiet. Checked: one holder at a
 * time, grants in the order of asking, no lost increment, no PE left waiting, a free lock at the end.
 *
 * Broken variants:
 *   NO_QUIET      clear_lock does not complete the holder's puts
 *   CARRY         the served ticket wraps into the next one
 *   TEST_BY_ADD   test_lock takes its ticket by an addition instead of a compare-and-swap */
#define PES 3
#define ROUNDS 2
#define HALF 4
#define NEXT(w) ((w) / HALF)
#define SERVING(w) ((w) % HALF)
#define PLUS(w, n) (((w) + (n) + HALF * HALF) % (HALF * HALF))
#ifdef CARRY
#define RELEASE(w) 1
#else
#define RELEASE(w) (SERVING(w) == HALF - 1 -> 1 - HALF : 1)
#endif

byte word, counter;
byte in_flight[PES]; /* the value of a put to the counter, or 0 */
byte holders, asked, granted, finished; /* only for the checks */

active[PES] proctype pe()
{
    byte round, seen, ticket, place;
    do
    :: round == ROUNDS -> break
    :: else ->
        if
        :: atomic { /* set_lock */
                ticket = NEXT(word);
                word = PLUS(word, HALF);
                place = asked;
                asked++
            };
            SERVING(word) == ticket
        :: seen = word; /* test_lock */
            atomic {
                if
#ifdef TEST_BY_ADD
                :: NEXT(seen) == SERVING(seen) ->
#else
                :: NEXT(seen) == SERVING(seen) && word == seen ->
#endif
                    word = PLUS(word, HALF);
                    place = asked;
                    asked++
                :: else -> goto next_round
                fi
            }
        fi;
        atomic {
            holders++;
            assert(holders == 1 && place == granted);
            granted++
        };

        seen = counter;
        assert(seen == place);
        in_flight[_pid] == 0;
        in_flight[_pid] = seen + 1;

#ifndef NO_QUIET
        in_flight[_pid] == 0; /* clear_lock */
#endif
        seen = word; /* a host's compare-and-swap with a right guess is these two steps at once */
        assert(NEXT(seen) != SERVING(seen));
        atomic {
            holders--;
            word = PLUS(word, RELEASE(seen))
        };
next_round:
        atomic { round++; seen = 0; ticket = 0; place = 0 }
    od;
    atomic {
        finished++;
        assert(finished < PES || NEXT(word) == SERVING(word))
    }
}

active[PES] proctype network()
{
end:
    do
    :: atomic {
            in_flight[_pid - PES] != 0;
            counter = in_flight[_pid - PES];
            in_flight[_pid - PES] = 0
        }
    od
}
