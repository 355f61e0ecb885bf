// PTX decoded for the interpreter.
//
// A register is a 64-bit slot whose bits above its type's width are arbitrary, so an instruction
// extends its inputs only where those bits would change its result.
#pragma once

#include "base/base.h"

#include <string_view>

namespace gpusim
{

struct Type {
    enum Kind : u8 { none, unsigned_int, signed_int, ieee, bfloat, tf32, e4m3, e5m2 };

    Kind kind = none;
    u8 bits = 0;  // of one element
    u8 lanes = 1; // 2 for f16x2 and the like

    unsigned bytes() const { return bits * lanes / 8; }
    bool is_float() const { return kind >= ieee; }
    bool is_signed() const { return kind == signed_int; }
    bool is(Kind other, unsigned width) const { return kind == other && bits == width; }

    // Sign- or zero-extends the low bits of a register.
    u64 extend(u64 value) const
    {
        unsigned spare = 64 - bits * lanes;
        return is_signed() ? static_cast<s64>(value << spare) >> spare : value << spare >> spare;
    }
};

// Of kind `none` if the name, given without its dot, is no type.
Type parse_type(std::string_view name);

enum class Space : u8 { generic, global, constant, shared, local, param };
enum class Order : u8 { weak, relaxed, acquire, release, acq_rel };
enum class Scope : u8 { block, device, system };
enum class Rounding : u8 { nearest, zero, down, up, away };

// A comparison is the set of outcomes for which it holds.
enum Outcome : u8 { less = 1, equal = 2, greater = 4, unordered = 8 };

// The modifiers that no field of Instruction stands for.
enum class Flag : u8 {
    lo,
    hi,
    wide,
    sat,
    cc,
    ftz,
    relu,
    nan,
    to_integer,
    satfinite,
    shiftamt,
    left,
    right,
    wrap,
    clamp,
    bit_and,
    bit_or,
    bit_xor,
    add,
    inc,
    dec,
    min,
    max,
    exch,
    cas,
    popc,
    sync,
    arrive,
    red,
    warp,
    up,
    down,
    bfly,
    idx,
    all,
    any,
    uni,
    ballot,
    to,
    proxy,
    finite,
    infinite,
    number,
    notanumber,
    normal,
    subnormal,
    abs,
    xorsign,
    acc_f32,
    alias,
    async,
    complete_tx,
    expect_tx,
    bulk_group,
    read,
    cluster,    // the scope
    in_cluster, // the space, shared::cluster
};

// For the cost meter, which runs some instructions on the side.
enum class Role : u8 {
    other,
    access, // a load, a store, an atomic, a fence or the reading of a special register
    // The rest change only registers, or the place in the code.
    move,
    compare,
    compute,
};

// Slots that every function has.
enum Slot : u32 { zero_slot, sink_slot, frame_slot, dynamic_shared_slot, first_free_slot };

// The value is a register plus a constant. That covers immediates (zero_slot), [%rd+8],
// local variables (frame_slot) and, as only bit 0 of a predicate counts, !%p.
struct Operand {
    u32 slot = zero_slot;
    u64 offset = 0;
};

struct Thread;
struct Instruction;
using Handler = void (*)(Thread &, const Instruction &);

struct Instruction {
    static constexpr unsigned max_operands = 9;

    Handler run = nullptr;
    u32 guard = zero_slot;
    u8 guard_negated = 1;
    u8 count = 0;   // of operands, with vectors and d|p taken apart
    u8 leading = 0; // how many of them were written as the first one
    u8 results = 0; // how many of them it writes
    u8 comparison = 0;
    Role role = Role::other;
    Type type;        // the first type in the opcode
    Type source_type; // the last one
    Space space = Space::generic;
    Order order = Order::weak;
    Scope scope = Scope::device;
    Rounding rounding = Rounding::nearest;
    u8 vector = 1;
    u8 variant = 0; // what the handler's selector worked out
    u64 flags = 0;
    Operand operands[max_operands];
    const char *text = nullptr;
    mutable u32 region_hint = 0; // where its last access went
    mutable u32 overtakes = 0;   // how often it wrote memory ahead of buffered stores

    bool has(Flag flag) const { return flags >> static_cast<unsigned>(flag) & 1; }
    void set(Flag flag) { flags |= u64{1} << static_cast<unsigned>(flag); }
};

// The start of an instruction's first word, up to its modifiers. Some have several parts.
std::string_view opcode_of(std::string_view word);

// Applies ".relaxed.sys.u32". Returns false if one of the modifiers is unknown.
bool apply_modifiers(std::string_view modifiers, Instruction &instruction);

} // namespace gpusim
