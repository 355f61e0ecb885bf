// Floating-point arithmetic and conversions.
//
// Narrow types are computed as doubles and rounded again. That is exact for + - * / and square
// roots, because a double has more than twice their digits. The .approx forms are exact too.
#include "exec/handlers.h"
#include "exec/machine.h"

#include <cfenv>
#include <cmath>

namespace gpusim
{
namespace
{

using I = const Instruction &;

template <typename Real>
Real from_bits(u64 bits)
{
    Real value;
    std::memcpy(&value, &bits, sizeof value);
    return value;
}

template <typename Real>
u64 to_bits(Real value)
{
    u64 bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    return bits;
}

struct Format {
    int fraction_bits;
    int max_exponent;
    int padding; // unused bits at the low end

    explicit Format(Type type) : padding(type.kind == Type::tf32 ? 13 : 0)
    {
        int exponent_bits = type.bits == 64 ? 11 : type.is(Type::ieee, 16) ? 5 : 8;
        fraction_bits = type.bits - 1 - exponent_bits - padding;
        max_exponent = (1 << (exponent_bits - 1)) - 1;
    }
    u64 infinity() const { return static_cast<u64>(2 * max_exponent + 1) << fraction_bits; }
};

u64 sign_bit(Type type)
{
    return u64{1} << (type.bits - 1);
}

u64 flushed(u64 bits, Type type)
{
    Format format(type);
    return bits >> format.padding & format.infinity() ? bits : bits & sign_bit(type);
}

double decode(u64 bits, Type type, bool flush)
{
    if (flush)
        bits = flushed(bits, type);
    if (type.bits == 64)
        return from_bits<double>(bits);
    if (!type.is(Type::ieee, 16))
        return from_bits<float>(bits << (32 - type.bits));
    int exponent = static_cast<int>(bits >> 10 & 31);
    int fraction = static_cast<int>(bits & 1023);
    double size = exponent == 31  ? (fraction ? NAN : INFINITY)
                  : exponent == 0 ? std::ldexp(fraction, -24)
                                  : std::ldexp(1024 + fraction, exponent - 25);
    return bits & 0x8000 ? -size : size;
}

template <typename Real>
Real round_to_integer(Real value, Rounding rounding)
{
    switch (rounding) {
    case Rounding::zero: return std::trunc(value);
    case Rounding::down: return std::floor(value);
    case Rounding::up: return std::ceil(value);
    case Rounding::away: return std::round(value);
    default: return std::rint(value);
    }
}

// A long double holds every 64-bit integer, so the value is rounded once.
u64 encode(long double value, Type type, Rounding rounding)
{
    if (std::isnan(value) && type.bits < 64)
        return sign_bit(type) - 1;
    if (type.bits == 64 && (rounding == Rounding::nearest || std::isnan(value)))
        return to_bits(static_cast<double>(value));
    if (type.is(Type::ieee, 32) && rounding == Rounding::nearest)
        return to_bits(static_cast<float>(value));

    Format format(type);
    bool negative = std::signbit(value);
    u64 size = format.infinity();
    if (!std::isinf(value)) {
        int least = 1 - format.max_exponent;
        int exponent = value == 0 ? least : std::max(std::ilogb(value), least);
        long double units =
            round_to_integer(std::ldexp(value, format.fraction_bits - exponent), rounding);
        // The leading 1, and a carry out of the fraction, add themselves to the exponent.
        size = (static_cast<u64>(exponent - least) << format.fraction_bits) +
               static_cast<u64>(std::fabs(units));
        bool inwards =
            rounding == Rounding::zero || rounding == (negative ? Rounding::up : Rounding::down);
        size = std::min(size, format.infinity() - inwards);
    }
    return (negative ? sign_bit(type) : 0) | size << format.padding;
}

// Applies the modifiers that act on a result.
u64 finish(long double value, I i)
{
    if (i.has(Flag::sat))
        value = value > 0 ? std::min(value, 1.0L) : 0;
    if (i.has(Flag::relu) && value <= 0)
        value = 0;
    u64 bits = encode(value, i.type, i.rounding);
    if (i.has(Flag::satfinite) && std::isinf(decode(bits, i.type, false)))
        bits -= u64{1} << Format(i.type).padding;
    return i.has(Flag::ftz) ? flushed(bits, i.type) : bits;
}

// Rounds to odd, which keeps the later rounding to a narrow type exact.
double narrow_fma(double a, double b, double c)
{
    double product = a * b;
    double sum = product + c;
    if (!std::isfinite(sum) || to_bits(sum) & 1 || std::fegetround() != FE_TONEAREST)
        return sum;
    double from_c = sum - product;
    double error = (product - (sum - from_c)) + (c - from_c);
    return error == 0 ? sum : std::nextafter(sum, error > 0 ? INFINITY : -INFINITY);
}

double extreme(I i, double a, double b, bool maximum)
{
    if (std::isnan(a) || std::isnan(b))
        return i.has(Flag::nan) ? NAN : std::isnan(a) ? b : a;
    bool a_is_less = a < b || (a == b && std::signbit(a));
    return a_is_less == maximum ? b : a;
}

struct Operation {
    std::string_view opcode;
    double (*compute)(I i, double a, double b, double c);
};

double fused(I i, double a, double b, double c)
{
    return i.type.bits == 64 ? std::fma(a, b, c) : narrow_fma(a, b, c);
}

constexpr Operation operations[] = {
    {"add", [](I, double a, double b, double) { return a + b; }},
    {"sub", [](I, double a, double b, double) { return a - b; }},
    {"mul", [](I, double a, double b, double) { return a * b; }},
    {"div", [](I, double a, double b, double) { return a / b; }},
    {"fma", fused},
    {"mad", fused},
    {"min", [](I i, double a, double b, double) { return extreme(i, a, b, false); }},
    {"max", [](I i, double a, double b, double) { return extreme(i, a, b, true); }},
    {"abs", [](I, double a, double, double) { return std::fabs(a); }},
    {"neg", [](I, double a, double, double) { return -a; }},
    {"copysign", [](I, double a, double b, double) { return std::copysign(b, a); }},
    {"rcp", [](I, double a, double, double) { return 1 / a; }},
    {"sqrt", [](I, double a, double, double) { return std::sqrt(a); }},
    {"rsqrt", [](I, double a, double, double) { return 1 / std::sqrt(a); }},
    {"sin", [](I, double a, double, double) { return std::sin(a); }},
    {"cos", [](I, double a, double, double) { return std::cos(a); }},
    {"tanh", [](I, double a, double, double) { return std::tanh(a); }},
    {"lg2", [](I, double a, double, double) { return std::log2(a); }},
    {"ex2", [](I, double a, double, double) { return std::exp2(a); }},
};

void arithmetic(Thread &t, I i)
{
    constexpr int host_modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD,
                                  FE_TONEAREST};
    bool directed = i.rounding != Rounding::nearest;
    u64 result = 0;
    for (unsigned shift = 0; shift < 8 * i.type.bytes(); shift += i.type.bits) {
        double in[3];
        for (unsigned k = 0; k < 3; k++)
            in[k] = decode(t.get(i, 1 + k) >> shift, i.type, i.has(Flag::ftz));
        if (directed)
            std::fesetround(host_modes[static_cast<int>(i.rounding)]);
        double value = operations[i.variant].compute(i, in[0], in[1], in[2]);
        if (directed)
            std::fesetround(FE_TONEAREST);
        result |= finish(value, i) << shift;
    }
    t.put(i, 0, result);
}

// The usual case: float or double, rounded to nearest, with no other modifier.
template <typename Real, char Operator>
void native(Thread &t, I i)
{
    Real a = from_bits<Real>(t.get(i, 1));
    Real b = from_bits<Real>(t.get(i, 2));
    Real result = Operator == '+'   ? a + b
                  : Operator == '-' ? a - b
                  : Operator == '*' ? a * b
                  : Operator == '/' ? a / b
                                    : std::fma(a, b, from_bits<Real>(t.get(i, 3)));
    t.put(i, 0, sizeof(Real) == 4 && std::isnan(result) ? 0x7fffffff : to_bits(result));
}

template <typename Real>
Handler select_native(std::string_view opcode)
{
    return opcode == "add"   ? native<Real, '+'>
           : opcode == "sub" ? native<Real, '-'>
           : opcode == "mul" ? native<Real, '*'>
           : opcode == "div" ? native<Real, '/'>
           : opcode == "fma" ? native<Real, 'f'>
                             : nullptr;
}

// Saturates. What a NaN becomes depends on the types.
u64 to_integer(long double value, I i)
{
    if (std::isnan(value))
        return i.type.bits == 64 || i.source_type.bits == 64 ? i.type.extend(sign_bit(i.type)) : 0;
    auto most = static_cast<long double>(low_bits(i.type.bits - i.type.is_signed()));
    value = std::min(std::max(value, i.type.is_signed() ? -most - 1 : 0), most);
    return value < 0 ? static_cast<u64>(static_cast<s64>(value)) : static_cast<u64>(value);
}

u64 convert_one(I i, u64 bits)
{
    Type from = i.source_type;
    long double value = 0;
    if (from.is_float()) {
        double real = decode(bits, from, i.has(Flag::ftz) && from.bits == 32);
        value = i.has(Flag::to_integer) ? round_to_integer(real, i.rounding) : real;
    } else if (from.is_signed()) {
        value = static_cast<s64>(from.extend(bits));
    } else {
        value = from.extend(bits);
    }
    return i.type.is_float() ? finish(value, i) : to_integer(value, i);
}

// The 8-bit floats. e5m2 is the upper half of an f16. e4m3 has no infinity, and one NaN for each
// sign.
double decode_byte(u64 bits, Type::Kind kind)
{
    if (kind == Type::e5m2)
        return decode((bits & 0xff) << 8, {Type::ieee, 16}, false);
    int exponent = static_cast<int>(bits >> 3 & 15);
    int fraction = static_cast<int>(bits & 7);
    double size = (bits & 0x7f) == 0x7f ? NAN
                  : exponent == 0       ? std::ldexp(fraction, -9)
                                        : std::ldexp(8 + fraction, exponent - 10);
    return bits & 0x80 ? -size : size;
}

// PTX has only this form: to nearest even, and at most the greatest finite value.
u64 encode_byte(double value, I i)
{
    if (std::isnan(value))
        return 0x7f;
    if (i.has(Flag::relu) && value <= 0)
        return 0;
    bool is_e4m3 = i.type.kind == Type::e4m3;
    int fraction_bits = is_e4m3 ? 3 : 2;
    int least = is_e4m3 ? -6 : -14;
    double size = std::min(std::fabs(value), is_e4m3 ? 448.0 : 57344.0);
    int exponent = size == 0 ? least : std::max(std::ilogb(size), least);
    auto units = static_cast<u64>(std::rint(std::ldexp(size, fraction_bits - exponent)));
    return (std::signbit(value) ? 0x80 : 0) |
           ((static_cast<u64>(exponent - least) << fraction_bits) + units);
}

void convert_to_bytes(Thread &t, I i)
{
    Type from = {i.source_type.kind, i.source_type.bits};
    bool is_packed = i.source_type.lanes == 2;
    u64 upper = is_packed ? t.get(i, 1) >> 16 : t.get(i, 1);
    u64 lower = t.get(i, is_packed ? 1 : 2);
    t.put(i, 0,
          encode_byte(decode(upper, from, false), i) << 8 |
              encode_byte(decode(lower, from, false), i));
}

void convert_from_bytes(Thread &t, I i)
{
    u64 result = 0;
    for (unsigned lane = 0; lane < 2; lane++) {
        double value = decode_byte(t.get(i, 1) >> 8 * lane, i.source_type.kind);
        result |= encode(i.has(Flag::relu) && value <= 0 ? 0 : value, {i.type.kind, 16},
                         Rounding::nearest)
                  << 16 * lane;
    }
    t.put(i, 0, result);
}

void convert(Thread &t, I i)
{
    u64 first = convert_one(i, t.get(i, 1));
    t.put(i, 0, i.type.lanes == 2 ? first << 16 | convert_one(i, t.get(i, 2)) : first);
}

void classify(Thread &t, I i)
{
    u64 bits = t.get(i, 1);
    double value = decode(bits, i.type, false);
    bool subnormal = value != 0 && decode(bits, i.type, true) == 0;
    t.put(i, 0,
          i.has(Flag::finite)       ? std::isfinite(value)
          : i.has(Flag::infinite)   ? std::isinf(value)
          : i.has(Flag::number)     ? !std::isnan(value)
          : i.has(Flag::notanumber) ? std::isnan(value)
          : i.has(Flag::subnormal)  ? subnormal
                                    : std::isfinite(value) && !subnormal);
}

} // namespace

u64 float_add(u64 a, u64 b, Type type, bool flush_subnormals)
{
    u64 result = 0;
    for (unsigned shift = 0; shift < 8 * type.bytes(); shift += type.bits) {
        double sum =
            decode(a >> shift, type, flush_subnormals) + decode(b >> shift, type, flush_subnormals);
        u64 bits = encode(sum, type, Rounding::nearest);
        result |= (flush_subnormals ? flushed(bits, type) : bits) << shift;
    }
    return result;
}

u64 float_sum_as_f32(const std::vector<u64> &values, Type type)
{
    u64 result = 0;
    for (unsigned shift = 0; shift < 8 * type.bytes(); shift += type.bits) {
        float sum = -0.0F;
        for (u64 value : values)
            sum += static_cast<float>(decode(value >> shift, type, false));
        result |= encode(sum, type, Rounding::nearest) << shift;
    }
    return result;
}

// As with min and max, a number wins over a NaN.
u64 float_extreme(u64 a, u64 b, Type type, Outcome wanted)
{
    u64 result = 0;
    for (unsigned shift = 0; shift < 8 * type.bytes(); shift += type.bits) {
        bool takes_b = float_compare(b >> shift, a >> shift, type, false) == wanted ||
                       std::isnan(decode(a >> shift, type, false));
        result |= (takes_b ? b : a) & low_bits(type.bits) << shift;
    }
    return result;
}

Outcome float_compare(u64 a, u64 b, Type type, bool flush_subnormals)
{
    double x = decode(a, type, flush_subnormals);
    double y = decode(b, type, flush_subnormals);
    return x < y ? less : x > y ? greater : x == y ? equal : unordered;
}

u64 float_one(Type type)
{
    return encode(1, type, Rounding::nearest);
}

Handler select_float(std::string_view opcode, Instruction &i)
{
    if (opcode == "cvt" && i.type.kind >= Type::e4m3)
        return convert_to_bytes;
    if (opcode == "cvt" && i.source_type.kind >= Type::e4m3)
        return convert_from_bytes;
    if (opcode == "cvt")
        return i.source_type.lanes == 1 ? convert : nullptr;
    if (opcode == "testp")
        return classify;
    if (i.has(Flag::abs) || i.has(Flag::xorsign))
        return nullptr;
    if (!i.flags && i.rounding == Rounding::nearest && i.type.bits >= 32)
        if (Handler handler =
                i.type.bits == 32 ? select_native<float>(opcode) : select_native<double>(opcode))
            return handler;
    for (const Operation &operation : operations) {
        if (operation.opcode == opcode) {
            i.variant = &operation - operations;
            return arithmetic;
        }
    }
    return nullptr;
}

} // namespace gpusim
