/* Executes the inbox: what the host and unmapped PEs ask of this GPU's memory. Whoever takes the
 * turn executes entries in order. That is the library's service kernel or, since a waiting kernel
 * may keep that from running, any thread that has waited a while. */
#ifndef GSHMEM_DEVICE_INBOX_CUH
#define GSHMEM_DEVICE_INBOX_CUH

#include <gshmem/device/state.cuh>

GSHMEMI_BEGIN

GSHMEMI_INLINE bool take_turn(uint32_t *current, uint32_t turn)
{
    return atomicCAS(current, turn, turn + 1) == turn;
}

/* What follows is part of every kernel that can wait, so it is written for few instructions and
 * registers. */

GSHMEMI_INLINE void copy_alone(char *to, const char *from, unsigned width, uint32_t end)
{
#pragma unroll 1
    do {
        if (width & 8)
            store_relaxed(to, load_relaxed(from, 8), 8);
        else if (width & 4)
            store_relaxed(to, load_relaxed(from, 4), 4);
        else if (width & 2)
            store_relaxed(to, load_relaxed(from, 2), 2);
        else
            store_relaxed(to, load_relaxed(from, 1), 1);
        to += width, from += width;
    } while ((uint32_t)(uintptr_t)to != end);
}

/* clang-format off */
#define GSHMEMI_ATOM_CASES(name, type, narrow_more, wide_more) \
    #name type "32: atom.relaxed.sys.global." #name "." type "32 low, [%2], " narrow_more "low;" \
    "mov.b64 %0, {low, high}; bra done;" \
    #name type "64: atom.relaxed.sys.global." #name "." type "64 %0, [%2], " wide_more "%0;" \
    "bra done;"

/* A switch would become a tree of comparisons. The table is in the order of the actions. */
GSHMEMI_INLINE uint64_t update_alone(unsigned index, char *word, uint64_t operand, uint64_t compare)
{
    asm volatile("{ .reg .b32 low, high, compare;"
                 "mov.b64 {low, high}, %0; cvt.u32.u64 compare, %3;"
                 "table: .branchtargets exchb32, exchb64, casb32, casb64, addu32, addu64,"
                 "    andb32, andb64, orb32, orb64, xorb32, xorb64, addf32, addf64;"
                 "brx.idx %1, table;"
                 GSHMEMI_ATOM_CASES(exch, "b", "", "")
                 GSHMEMI_ATOM_CASES(cas, "b", "compare, ", "%3, ")
                 GSHMEMI_ATOM_CASES(add, "u", "", "")
                 GSHMEMI_ATOM_CASES(and, "b", "", "")
                 GSHMEMI_ATOM_CASES(or, "b", "", "")
                 GSHMEMI_ATOM_CASES(xor, "b", "", "")
                 GSHMEMI_ATOM_CASES(add, "f", "", "")
                 "done: }"
                 : "+l"(operand) : "r"(index), GSHMEMI_AT(word), "l"(compare) : "memory");
    return operand;
}
/* clang-format on */

GSHMEMI_INLINE gshmemi_inbox_entry *inbox_entry_at(uint32_t turn)
{
    return &pinned()->inbox_entries[GSHMEMI_INBOX_SLOT(turn)];
}

/* Returns whether it executed an entry. */
GSHMEMI_INLINE bool serve_one_entry()
{
    uint32_t turn = load_relaxed(&resident()->inbox_turn);
    gshmemi_inbox_entry *entry = inbox_entry_at(turn);
    if (turn % 2 || load_relaxed(&entry->offered) != turn + 2 ||
        !take_turn(&resident()->inbox_turn, turn))
        return false;
    /* Acquire: pairs with the host's release and the last server's. Release: the entry may be the
     * signal for earlier ones, and pairs with a wait's acquire. */
    fence_system();
    uint32_t action = entry->action;
    if (action >= GSHMEMI_FIRST_ATOMIC_ACTION)
        entry->operand = update_alone(action - GSHMEMI_FIRST_ATOMIC_ACTION, unmerged(entry->from),
                                      entry->operand, entry->compare);
    else
        copy_alone(entry->to, entry->from, action, entry->end);
    /* Release: pairs with the host's acquire and the next server's, so the entry has taken effect.
     */
    fence_system();
    /* Read again, which frees three registers meanwhile. */
    turn = load_relaxed(&resident()->inbox_turn) + 1;
    store_relaxed(&inbox_entry_at(turn - 2)->executed, turn);
    store_relaxed(&resident()->inbox_turn, turn);
    return true;
}

GSHMEMI_END

#endif
