/* One-shot LL and the headers around it: kernels/gshmem/device/coll/ll.cuh and workspace.cuh.
 *
 * In each call a PE sends its header to the others, and its words to whoever gets data. Then it
 * waits for their headers and its own words. A call is short (one word), long (two), or a broadcast
 * from PE 0. Nothing is fenced, so a store stays in flight for any time, and passes any other. A
 * flag holds the epoch modulo WRAP, and each set of slots is cleared once in a PERIOD.
 * Checked: every word that is taken is of this call, and no PE is left waiting.
 *
 * Broken variants:
 *   ONE_SET      every call uses the same slots
 *   NO_HEADERS   a PE waits only for data, so a broadcast's root runs ahead
 *   NO_CLEARING  a word that only long calls use keeps its flag until that comes round */
#define PES 2
#define WORDS 2
#define CALLS 9
#define WRAP 8
#define PERIOD 4
#define HEADER WORDS
#ifdef ONE_SET
#define SET(epoch) 0
#else
#define SET(epoch) ((epoch) % 2)
#endif
#define AT(receiver, epoch, word) (((receiver) * 2 + SET(epoch)) * (WORDS + 1) + (word))
#define PLACES (PES * 2 * (WORDS + 1))
#define FLAG(epoch) ((epoch) % WRAP + 1)

#define SHORT 1
#define LONG 2
#define BROADCAST 3
#define LENGTH (kind == LONG -> WORDS : 1)

/* A word's data is the epoch that sent it, so its flag follows from that. 0 is cleared. */
byte landed[PLACES], in_flight[PLACES];
/* The first PE to reach a call draws its kind, and the second forgets it. */
byte kinds[CALLS + 1];

inline send(place, epoch)
{
    /* Stores to one word keep their order. */
    atomic { in_flight[place] == 0 -> in_flight[place] = epoch }
}

active [PLACES] proctype link()
{
end:
    do
    :: atomic { in_flight[_pid] != 0 -> landed[_pid] = in_flight[_pid]; in_flight[_pid] = 0 }
    od
}

active [PES] proctype pe()
{
    byte me = _pid - PLACES;
    byte other = 1 - me, epoch, word, kind;
    for (epoch : 1 .. CALLS) {
        atomic {
            if
            :: kinds[epoch] != 0 -> kind = kinds[epoch]; kinds[epoch] = 0
            :: else ->
                if
                :: kind = SHORT
                :: kind = LONG
                :: kind = BROADCAST
                fi;
                kinds[epoch] = kind
            fi
        }
        if
        :: kind != BROADCAST || me == 0 ->
            for (word : 0 .. LENGTH - 1) { send(AT(other, epoch, word), epoch) }
        :: else
        fi;
#ifndef NO_CLEARING
        if
        :: (epoch + 2) % PERIOD < 2 ->
            for (word : 0 .. WORDS - 1) { landed[AT(me, epoch + 1, word)] = 0 }
        :: else
        fi;
#endif
#ifndef NO_HEADERS
        send(AT(other, epoch, HEADER), epoch);
        landed[AT(me, epoch, HEADER)] == epoch;
#endif
        if
        :: kind != BROADCAST || me != 0 ->
            for (word : 0 .. LENGTH - 1) {
                atomic {
                    landed[AT(me, epoch, word)] != 0 &&
                        FLAG(landed[AT(me, epoch, word)]) == FLAG(epoch);
                    assert(landed[AT(me, epoch, word)] == epoch)
                }
            }
        :: else
        fi
    }
}
