#include "ptx/instruction.h"

#include <unordered_map>

namespace gpusim
{
namespace
{

struct Modifier {
    enum Field : u8 { ignored, flag, space, order, scope, rounding, integer, comparison, vector };

    Field field;
    u8 value;

    Modifier(Field which, int number) : field(which), value(number) {}
    Modifier(Flag x) : Modifier(flag, static_cast<int>(x)) {}
    Modifier(Space x) : Modifier(space, static_cast<int>(x)) {}
    Modifier(Order x) : Modifier(order, static_cast<int>(x)) {}
    Modifier(Scope x) : Modifier(scope, static_cast<int>(x)) {}
    Modifier(Rounding x, Field which = rounding) : Modifier(which, static_cast<int>(x)) {}
};

Modifier holds_if(int outcomes)
{
    return {Modifier::comparison, outcomes};
}

const std::unordered_map<std::string_view, Modifier> &modifier_table()
{
    const Modifier hint{Modifier::ignored, 0};
    const Modifier::Field integer = Modifier::integer;
    // clang-format off
    static const auto *const table = new std::unordered_map<std::string_view, Modifier>{
        {"global", Space::global}, {"const", Space::constant}, {"shared", Space::shared},
        {"shared::cta", Space::shared}, {"local", Space::local}, {"param", Space::param},
        {"param::entry", Space::param}, {"param::func", Space::param},
        {"shared::cluster", Space::shared},

        {"weak", Order::weak}, {"relaxed", Order::relaxed}, {"acquire", Order::acquire},
        {"release", Order::release}, {"acq_rel", Order::acq_rel}, {"sc", Order::acq_rel},
        {"cta", Scope::block}, {"cluster", Scope::block}, {"gpu", Scope::device},
        {"gl", Scope::device}, {"sys", Scope::system},
        {"v2", {Modifier::vector, 2}}, {"v4", {Modifier::vector, 4}}, {"v8", {Modifier::vector, 8}},

        {"rn", Rounding::nearest}, {"rz", Rounding::zero}, {"rm", Rounding::down},
        {"rp", Rounding::up}, {"rna", Rounding::away},
        {"rni", {Rounding::nearest, integer}}, {"rzi", {Rounding::zero, integer}},
        {"rmi", {Rounding::down, integer}}, {"rpi", {Rounding::up, integer}},

        {"eq", holds_if(equal)}, {"ne", holds_if(less | greater)},
        {"lt", holds_if(less)}, {"le", holds_if(less | equal)}, {"ls", holds_if(less | equal)},
        {"gt", holds_if(greater)}, {"ge", holds_if(greater | equal)},
        {"hs", holds_if(greater | equal)},
        {"equ", holds_if(equal | unordered)}, {"neu", holds_if(less | greater | unordered)},
        {"ltu", holds_if(less | unordered)}, {"leu", holds_if(less | equal | unordered)},
        {"gtu", holds_if(greater | unordered)}, {"geu", holds_if(greater | equal | unordered)},
        {"num", holds_if(less | equal | greater)}, {"nan", holds_if(unordered)},

        {"lo", Flag::lo}, {"hi", Flag::hi}, {"wide", Flag::wide}, {"sat", Flag::sat},
        {"cc", Flag::cc}, {"ftz", Flag::ftz}, {"relu", Flag::relu}, {"NaN", Flag::nan},
        {"satfinite", Flag::satfinite}, {"shiftamt", Flag::shiftamt}, {"l", Flag::left},
        {"r", Flag::right}, {"wrap", Flag::wrap}, {"clamp", Flag::clamp}, {"and", Flag::bit_and},
        {"or", Flag::bit_or}, {"xor", Flag::bit_xor}, {"add", Flag::add}, {"inc", Flag::inc},
        {"dec", Flag::dec}, {"min", Flag::min}, {"max", Flag::max}, {"exch", Flag::exch},
        {"cas", Flag::cas}, {"popc", Flag::popc}, {"sync", Flag::sync}, {"arrive", Flag::arrive},
        {"red", Flag::red}, {"warp", Flag::warp}, {"up", Flag::up}, {"down", Flag::down},
        {"bfly", Flag::bfly}, {"idx", Flag::idx}, {"all", Flag::all}, {"any", Flag::any},
        {"uni", Flag::uni}, {"ballot", Flag::ballot}, {"to", Flag::to}, {"proxy", Flag::proxy},
        {"finite", Flag::finite}, {"infinite", Flag::infinite}, {"number", Flag::number},
        {"notanumber", Flag::notanumber}, {"normal", Flag::normal},
        {"subnormal", Flag::subnormal}, {"abs", Flag::abs}, {"xorsign", Flag::xorsign},
        {"acc::f32", Flag::acc_f32}, {"alias", Flag::alias}, {"async", Flag::async},
        {"mbarrier::complete_tx::bytes", Flag::complete_tx}, {"expect_tx", Flag::expect_tx},
        {"bulk_group", Flag::bulk_group}, {"read", Flag::read},

        {"approx", hint}, {"full", hint}, {"noftz", hint}, {"aligned", hint}, {"mmio", hint},
        {"parity", hint}, {"wait", hint}, {"launch_dependents", hint},
        {"mbarrier_init", hint},
        {"nc", hint}, {"ca", hint}, {"cg", hint}, {"cs", hint},
        {"lu", hint}, {"cv", hint}, {"wb", hint}, {"wt", hint}, {"L1", hint}, {"L2", hint},
        {"L1::evict_normal", hint}, {"L1::evict_first", hint}, {"L1::evict_last", hint},
        {"L1::evict_unchanged", hint}, {"L1::no_allocate", hint}, {"L2::evict_last", hint},
        {"L2::evict_normal", hint}, {"L2::64B", hint}, {"L2::128B", hint}, {"L2::256B", hint},
    };
    // clang-format on
    return *table;
}

void apply(Modifier modifier, Instruction &instruction)
{
    switch (modifier.field) {
    case Modifier::ignored: break;
    case Modifier::flag: instruction.set(static_cast<Flag>(modifier.value)); break;
    case Modifier::space: instruction.space = static_cast<Space>(modifier.value); break;
    case Modifier::order: instruction.order = static_cast<Order>(modifier.value); break;
    case Modifier::scope: instruction.scope = static_cast<Scope>(modifier.value); break;
    case Modifier::integer: instruction.set(Flag::to_integer); [[fallthrough]];
    case Modifier::rounding: instruction.rounding = static_cast<Rounding>(modifier.value); break;
    case Modifier::comparison: instruction.comparison = modifier.value; break;
    case Modifier::vector: instruction.vector = modifier.value; break;
    }
}

} // namespace

Type parse_type(std::string_view name)
{
    if (name == "pred")
        return {Type::unsigned_int, 1};
    if (name == "tf32")
        return {Type::tf32, 32};
    if (name == "e4m3x2" || name == "e5m2x2")
        return {name == "e4m3x2" ? Type::e4m3 : Type::e5m2, 8, 2};
    size_t digits = name.find_first_of("1368");
    if (digits == std::string_view::npos)
        return {};
    std::string_view letters = name.substr(0, digits);
    std::string_view width = name.substr(digits);
    Type type;
    if (width == "16x2")
        type.lanes = 2;
    type.bits = width == "8" ? 8 : width == "32" ? 32 : width == "64" ? 64 : 16;
    if (type.bits == 16 && width != "16" && width != "16x2")
        return {};
    type.kind = letters == "b" || letters == "u" ? Type::unsigned_int
                : letters == "s"                 ? Type::signed_int
                : letters == "f"                 ? Type::ieee
                : letters == "bf"                ? Type::bfloat
                                                 : Type::none;
    return type;
}

std::string_view opcode_of(std::string_view word)
{
    for (std::string_view whole :
         {"cp.async.bulk.commit_group", "cp.async.bulk.wait_group", "cp.async.bulk"})
        if (word.substr(0, whole.size()) == whole)
            return whole;
    size_t end = word.find('.');
    if (word.substr(0, end) == "multimem" || word.substr(0, end) == "mbarrier")
        end = word.find('.', end + 1);
    return word.substr(0, end);
}

bool apply_modifiers(std::string_view modifiers, Instruction &instruction)
{
    while (!modifiers.empty()) {
        std::string_view name = modifiers.substr(1, modifiers.find('.', 1) - 1);
        modifiers.remove_prefix(name.size() + 1);
        if (Type type = parse_type(name); type.kind != Type::none) {
            if (instruction.type.kind == Type::none)
                instruction.type = type;
            instruction.source_type = type;
        } else if (name == "volatile") {
            instruction.order = Order::relaxed;
            instruction.scope = Scope::system;
        } else if (auto found = modifier_table().find(name); found != modifier_table().end()) {
            apply(found->second, instruction);
            if (name == "cluster" || name == "shared::cluster")
                instruction.set(name == "cluster" ? Flag::cluster : Flag::in_cluster);
        } else {
            return false;
        }
    }
    return true;
}

} // namespace gpusim
