/* The flags in a mapped team's workspace (abi/collectives.h), which begin and end its collectives.
 *
 * In every call, each member sends all others a header, and waits for theirs. A header says that
 * the member has entered the call, and with what length. Since nobody finishes call e before all
 * have entered it, nobody is ever two calls ahead, and two sets of headers and slots are enough.
 *
 * A call that writes straight to its members' buffers ends with done flags. A member cuts its work
 * into as many parts as it has blocks, and each part raises a flag of its own on every other
 * member. So no block waits for another of its grid, and the members' grids need not be alike.
 *
 * `Callers` are described in callers.cuh. */
#ifndef GSHMEM_DEVICE_COLL_WORKSPACE_CUH
#define GSHMEM_DEVICE_COLL_WORKSPACE_CUH

#include <gshmem/device/rma/wait.cuh>
#include <gshmem/device/team.cuh>

GSHMEMI_BEGIN

/* This PE's workspace during one call. */
struct workspace {
    char *start;
    unsigned slot_bytes;
    uint64_t epoch;

    GSHMEMI_INLINE unsigned cell_bytes() const { return sizeof(gshmemi_cell) + 2 * slot_bytes; }
    GSHMEMI_INLINE gshmemi_cell *cell(int sender) const
    {
        return (gshmemi_cell *)(start + (size_t)(sender * cell_bytes()));
    }
    GSHMEMI_INLINE uint64_t *header(int sender) const { return &cell(sender)->headers[epoch % 2]; }
    GSHMEMI_INLINE char *slot(int sender, unsigned calls_ahead = 0) const
    {
        return (char *)(cell(sender) + 1) + (epoch + calls_ahead) % 2 * slot_bytes;
    }
};

GSHMEMI_INLINE size_t length_in(uint64_t header)
{
    return header & ((1ull << GSHMEMI_HEADER_LL_BIT) - 1);
}

/* Nobody uses the next call's slots before it has this call's header. */
template <class Scope>
GSHMEMI_INLINE void clear_next_slots(const workspace &space, int members)
{
#pragma unroll 1
    for (int member = 0; member < members; member++)
#pragma unroll 1
        for (unsigned at = Scope::rank(); at < space.slot_bytes / 16; at += Scope::size())
            ((uint4 *)space.slot(member, 1))[at] = uint4{};
    Scope::sync();
}

/* Stores to a word of this PE's cell on all other members. The first threads do it. */
template <class Scope>
GSHMEMI_INLINE void tell_members(const group &members, uint64_t *word, uint64_t value)
{
#pragma unroll 1
    for (int ahead = (int)Scope::rank() + 1; ahead < members.size; ahead += (int)Scope::size())
        store_relaxed(mapped_view(word, members.pe(members.after_me(ahead))), value, 8);
}

/* Before the headers: tells the other members where this PE's source is, as gshmemi_cell says. */
template <class Callers>
GSHMEMI_INLINE void offer_source(Callers callers, uint64_t where)
{
    Callers::scope::sync();
    group members = callers.members();
    workspace space = callers.space();
    if (callers.part() == 0)
        tell_members<typename Callers::scope>(
            members, &space.cell(members.me)->sources[space.epoch % 2], where);
}

/* Except under LL, whoever has the header may read this PE's source and write its dest. */
template <bool IsLl, class Callers>
GSHMEMI_INLINE void send_headers(Callers callers, size_t bytes)
{
    using Scope = typename Callers::scope;
    if (callers.part() != 0)
        return;
    group members = callers.members();
    workspace space = callers.space();
    /* Two calls in a row, one for each set. */
    bool clears = ((unsigned)space.epoch + 2) % GSHMEMI_CLEARING_PERIOD < 2;
    if (clears)
        clear_next_slots<Scope>(space, members.size);
    /* Release: pairs with the acquire in await_headers. */
    if ((!IsLl || clears) && (int)Scope::rank() < members.size - 1)
        fence_system();
    tell_members<Scope>(members, space.header(members.me),
                        space.epoch << GSHMEMI_HEADER_EPOCH_SHIFT |
                            (uint64_t)IsLl << GSHMEMI_HEADER_LL_BIT | bytes);
}

/* As the length of a call in which the members' lengths differ. */
constexpr size_t any_length = ~(size_t)0;

/* The last threads wait, since the first ones have the data of a short call. A thread returns false
 * if `gives_up` told it to stop waiting. The caller synchronises the scope. */
template <bool IsLl, class Callers, class GivesUp>
GSHMEMI_INLINE bool await_headers(Callers callers, size_t bytes, GivesUp gives_up)
{
    using Scope = typename Callers::scope;
#pragma unroll 1
    for (int ahead = (int)(Scope::size() - Scope::rank()); ahead < callers.members().size;
         ahead += (int)Scope::size()) {
        auto sender = [&] { return callers.members().after_me(opaque(ahead)); };
        auto pe = [&] { return callers.members().pe(sender()); };
        const uint64_t *word = callers.space().header(sender());
        auto epoch = (uint16_t)callers.space().epoch;
        uint64_t header;
        for (waiter wait;
             (header = load_acquire(word, 8)) >> GSHMEMI_HEADER_EPOCH_SHIFT != epoch;) {
            if (gives_up())
                return false;
            wait.pause_for<true>(callers.members().call, pe);
        }
        if (!p2p_only && bytes != any_length && length_in(header) != bytes)
            fail_on_sizes(callers.members().call, pe(), bytes, length_in(header));
        if (!p2p_only && (header >> GSHMEMI_HEADER_LL_BIT & 1) != IsLl)
            fail(callers.members().call, GSHMEMI_MEMORIES_DIFFER, pe());
    }
    return true;
}

template <bool IsLl, class Callers>
GSHMEMI_INLINE void await_headers(Callers callers, size_t bytes)
{
    await_headers<IsLl>(callers, bytes, [] { return false; });
}

/* Says that the callers' part is done. With `drains`, some of it may have gone through the host. */
template <class Callers>
GSHMEMI_INLINE void send_done_flags(Callers callers, bool drains)
{
    using Scope = typename Callers::scope;
    Scope::sync();
    if (!p2p_only && drains) {
        if (Scope::leads())
            drain_fifos();
        Scope::sync();
    }
    group members = callers.members();
    workspace space = callers.space();
    /* Release: pairs with the acquire in await_done_flags, so the part's stores are there. */
    if ((int)Scope::rank() < members.size - 1)
        fence_system();
    tell_members<Scope>(members, &space.cell(members.me)->done[callers.part()],
                        space.epoch << GSHMEMI_EPOCH_SHIFT | callers.parts());
}

/* `Width` threads share one member's flags. Each begins with the first flag, which has their
 * number. The caller synchronises the scope. */
template <unsigned Width, class Callers>
GSHMEMI_INLINE void await_done_flags(Callers callers)
{
    using Scope = typename Callers::scope;
#pragma unroll 1
    for (int ahead = (int)(Scope::rank() / Width) + 1; ahead < callers.members().size;
         ahead += (int)(Scope::size() / Width)) {
        auto sender = [&] { return callers.members().after_me(opaque(ahead)); };
        const uint64_t *flags = callers.space().cell(sender())->done;
        uint64_t epoch = callers.space().epoch, flag;
        unsigned part = 0;
#pragma unroll 1
        do {
            for (waiter wait;
                 (flag = load_acquire(&flags[part], 8)) >> GSHMEMI_EPOCH_SHIFT != epoch;)
                wait.pause_for<true>(callers.members().call,
                                     [&] { return callers.members().pe(sender()); });
            part = part == 0 ? Scope::rank() % Width + 1 : part + Width;
        } while (part < (unsigned)flag % (1u << GSHMEMI_EPOCH_SHIFT));
    }
}

GSHMEMI_END

#endif
