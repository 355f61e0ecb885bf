/* The inbox: src/rma/inbox.c, kernels/serve_inbox.cuh and kernels/gshmem/device/transport/inbox.cuh.
 *
 * The host posts more entries than there are slots. Two waiting threads and the service kernel
 * compete for the turn. Long entries are offered to threads only once the host sees no progress.
 * Checked: entries run once, in order, by one server at a time, and all of them are collected.
 *
 * STARVED keeps the service kernel from running. Broken variants:
 *   OFFER_FIRST  an entry is offered before it is counted as posted
 *   PLAIN_TURN   the turn is taken without a compare-and-swap
 *   NO_WATCH     with STARVED, long entries are never offered */
#define SLOTS 2
#define ENTRIES 4
#define SLOT(turn) ((turn) / 2 % SLOTS)

byte contents[SLOTS], offered[SLOTS], executed[SLOTS];
byte posted, collected, current, done, servers;

inline execute(turn)
{
    servers++;
    atomic { assert(servers == 1 && contents[SLOT(turn)] == done + 1); done++; servers-- }
}

inline take_turn()
{
#ifdef PLAIN_TURN
    current = turn + 1; won = true
#else
    atomic { won = (current == turn); current = (won -> turn + 1 : current) }
#endif
}

active proctype host()
{
    byte turn;
    do
    :: posted < 2 * ENTRIES && posted - collected < 2 * SLOTS ->
        turn = posted;
        contents[SLOT(turn)] = turn / 2 + 1;
#ifdef OFFER_FIRST
        offered[SLOT(turn)] = turn + 2;
#endif
        posted = turn + 2;
        if
        :: offered[SLOT(turn)] = turn + 2
        :: skip
        fi
#ifndef NO_WATCH
    :: collected < posted && offered[SLOT(collected)] != collected + 2 ->
        offered[SLOT(collected)] = collected + 2
#endif
    :: collected < posted && executed[SLOT(collected)] == collected + 2 ->
        assert(done > collected / 2);
        collected = collected + 2
    :: collected == 2 * ENTRIES -> break
    od
}

active [2] proctype waiting_thread()
{
    byte turn;
    bool won;
end:
    do
    :: atomic { current % 2 == 0 && offered[SLOT(current)] == current + 2 -> turn = current }
        take_turn();
        if
        :: won ->
            execute(turn);
            executed[SLOT(turn)] = turn + 2;
            current = turn + 2
        :: else
        fi;
        atomic { turn = 0; won = false }
    od
}

#ifndef STARVED
/* It may start after its entries have been served by others. */
active proctype service_kernel()
{
    byte turn;
    bool won;
end:
    do
    :: atomic { current % 2 == 0 && collected < 2 * ENTRIES -> turn = current }
        take_turn();
        if
        :: won ->
            do
            :: posted != turn ->
                assert(posted > turn);
                execute(turn);
                executed[SLOT(turn)] = turn + 2;
                turn = turn + 2
            :: else -> break
            od;
            current = turn
        :: else
        fi;
        atomic { turn = 0; won = false }
    od
}
#endif
