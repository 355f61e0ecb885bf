/* The order between messages and RMA on one route: src/transport/origin.c and queue.c.
 *
 * A program issues any three puts, each as a message or by RMA, with or without a fence before it,
 * and then a quiet. Messages arrive in order. RMA arrives in any order, except across the network's
 * fence, and a flush ends only when the puts before it have arrived. Checked: no put arrives before
 * one that a fence separates it from, a quiet ends, and by then all have arrived.
 * With FENCES the network has a fence.
 *
 * Broken variants:
 *   MESSAGES_PASS   a message is not held behind RMA
 *   FENCE_ALONE     the network's fence is trusted to cover messages too
 *   EARLY_CONFIRM   a flush confirms puts that began after it */
#define PUTS 3

/* Sets of puts are bits. */
byte by_rma, issued, begun, arrived, answered, flushed, flushing;
byte follows[PUTS];  /* what each must not overtake */
byte net_after[PUTS]; /* what the network keeps it behind */
byte net_fenced;
bool quiet_done;

#define CONFIRMED (answered | flushed)
#define RMA_OF(set) ((set) & by_rma)
#define MESSAGES_OF(set) ((set) & ~by_rma)
#define WITHIN(set, other) (((set) & ~(other)) == 0)

active proctype program()
{
    byte put, fenced;
    do
    :: put < PUTS -> atomic {
            if
            :: fenced = issued
            :: skip
            fi;
            if
            :: by_rma = by_rma | 1 << put
            :: skip
            fi;
            follows[put] = fenced;
            issued = issued | 1 << put;
            put++
        }
    :: else -> break
    od;
    CONFIRMED == issued;
    assert(arrived == issued);
    quiet_done = true
}

#ifdef MESSAGES_PASS
#define MESSAGE_MAY_BEGIN(put) true
#else
#define MESSAGE_MAY_BEGIN(put) WITHIN(RMA_OF(follows[put]), CONFIRMED)
#endif
#if defined(FENCE_ALONE)
#define RMA_MAY_BEGIN(put) true
#elif defined(FENCES)
#define RMA_MAY_BEGIN(put) WITHIN(MESSAGES_OF(follows[put]), CONFIRMED)
#else
#define RMA_MAY_BEGIN(put) WITHIN(follows[put], CONFIRMED)
#endif

/* Operations begin in the order of their numbers. */
active proctype queue()
{
    byte put;
    do
    :: atomic {
            put < PUTS && (issued >> put & 1) &&
                ((by_rma >> put & 1) -> RMA_MAY_BEGIN(put) : MESSAGE_MAY_BEGIN(put)) ->
#ifdef FENCES
            net_fenced = (WITHIN(follows[put], CONFIRMED) -> net_fenced : RMA_OF(begun));
#endif
            net_after[put] = ((by_rma >> put & 1) -> net_fenced : MESSAGES_OF(begun));
            begun = begun | 1 << put;
            put++
        }
    :: atomic { flushing == 0 && !WITHIN(RMA_OF(begun), flushed) -> flushing = RMA_OF(begun) }
    :: atomic {
            flushing != 0 && WITHIN(flushing, arrived) ->
#ifdef EARLY_CONFIRM
            flushed = RMA_OF(begun);
#else
            flushed = flushing;
#endif
            flushing = 0
        }
    :: atomic { answered != MESSAGES_OF(arrived) -> answered = MESSAGES_OF(arrived) }
    :: quiet_done -> break
    od
}

active[PUTS] proctype network()
{
    byte put = _pid - 2;
    atomic {
        (begun >> put & 1) && WITHIN(net_after[put], arrived) ->
        assert(WITHIN(follows[put], arrived));
        arrived = arrived | 1 << put
    }
}
