#include "cost/lookahead.h"

namespace gpusim::cost
{
namespace
{

constexpr unsigned horizon = 64; // instructions

// What a register holds in the trial, as a set of these. With none, its value is simply right.
enum Mark : u8 {
    derived = 1, // the loaded value, or something computed from it other than by comparing
    unknown = 2, // depends on an instruction that the trial skipped
};

class Trial
{
public:
    explicit Trial(Thread &subject) : thread(subject), next(subject.next), carry(subject.carry) {}
    Trial(const Trial &) = delete;

    ~Trial()
    {
        for (unsigned at = change_count; at-- > 0;)
            thread.slots[changes[at].slot] = changes[at].before;
        thread.next = next;
        thread.carry = carry;
    }

    // Call this before the register changes.
    void mark(u32 slot, u8 marks) { changes[change_count++] = {slot, marks, thread.slots[slot]}; }

    Prospect run()
    {
        for (unsigned count = 0; count < horizon && step(*thread.next++); count++) {
        }
        return prospect;
    }

private:
    struct Change {
        u32 slot;
        u8 marks;
        u64 before;
    };

    u8 marks_of(u32 slot) const
    {
        if (slot >= first_free_slot)
            for (unsigned at = change_count; at-- > 0;)
                if (changes[at].slot == slot)
                    return changes[at].marks;
        return 0;
    }

    // Returns false where the trial cannot follow the thread.
    bool step(const Instruction &i)
    {
        if (marks_of(i.guard))
            return false;
        if (!((thread.slots[i.guard] ^ i.guard_negated) & 1))
            return true;
        u8 inputs = 0;
        for (unsigned k = i.results; k < i.count; k++)
            inputs |= marks_of(i.operands[k].slot);
        bool runs = i.role != Role::other && i.role != Role::access && !(inputs & unknown);
        bool decides = runs && i.role == Role::compare && inputs == derived;
        prospect.escapes |= !runs && inputs & derived;
        for (unsigned k = 0; k < i.results; k++)
            mark(i.operands[k].slot, !runs ? u8{unknown} : decides ? u8{0} : inputs);
        if (runs)
            i.run(thread, i);
        if (decides) {
            prospect.compared = true;
            prospect.outcomes = hash(prospect.outcomes + 1 + thread.test(i, 0));
        }
        return i.role != Role::other;
    }

    Thread &thread;
    const Instruction *next;
    bool carry;
    Prospect prospect;
    unsigned change_count = 0;
    Change changes[(horizon + 2) * Instruction::max_operands];
};

} // namespace

Prospect look_ahead(Thread &thread, const Instruction &load, unsigned first, unsigned count,
                    u64 bits)
{
    Trial trial(thread);
    for (unsigned k = 0; k < count; k++) {
        trial.mark(load.operands[first + k].slot, derived);
        thread.put(load, first + k, load.type.extend(bits >> 8 * k * load.type.bytes()));
    }
    return trial.run();
}

} // namespace gpusim::cost
