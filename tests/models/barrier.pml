/* Reuse of a workspace by the host's flat barrier, as in src/team/barrier.h.
 *
 * A PE writes its payload to a slot, sets its flag to the epoch, and reads every other PE's slot once
 * that has the same flag. Epochs wrap at WRAP here. Checked: each payload that is read is of this
 * barrier, and no PE is left waiting.
 *
 * Broken variants:
 *   ONE_SET      every barrier uses the same slot
 *   FLAG_FIRST  the flag is written before the payload */
#define PES 3
#define BARRIERS 6
#define WRAP 4
#ifdef ONE_SET
#define SLOT(owner) (owner)
#else
#define SLOT(owner) (barrier % 2 * PES + (owner))
#endif

byte flags[2 * PES], payloads[2 * PES];

active [PES] proctype pe()
{
    byte barrier, peer;
    for (barrier : 1 .. BARRIERS) {
#ifdef FLAG_FIRST
        flags[SLOT(_pid)] = barrier % WRAP;
        payloads[SLOT(_pid)] = barrier;
#else
        payloads[SLOT(_pid)] = barrier;
        flags[SLOT(_pid)] = barrier % WRAP;
#endif
        for (peer : 0 .. PES - 1) {
            flags[SLOT(peer)] == barrier % WRAP;
            assert(payloads[SLOT(peer)] == barrier)
        }
    }
}
