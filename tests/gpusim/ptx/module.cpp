#include "ptx/module.h"

#include <cstdlib>

namespace gpusim
{
namespace
{

// No memory is ever at these addresses.
constexpr u64 function_addresses = 0x0fff00000000;

std::vector<Declaration> parse_parameters(Lexer &lexer)
{
    std::vector<Declaration> list;
    if (!lexer.accept("("))
        return list;
    while (!lexer.accept(")")) {
        lexer.expect(".param");
        list.push_back(parse_declaration(lexer));
        lexer.accept(",");
    }
    return list;
}

// The body stays empty for a prototype.
Symbol parse_function(Lexer &lexer, Symbol::Kind kind)
{
    Symbol symbol;
    symbol.kind = kind;
    symbol.results = parse_parameters(lexer);
    symbol.declaration.name = lexer.next();
    symbol.parameters = parse_parameters(lexer);
    while (lexer.peek() != "{") {
        Token token = lexer.next();
        if (token == ";")
            return symbol;
        if (token == ".pragma")
            lexer.skip_past(";");
        if (token == ".reqnctapercluster") {
            do
                symbol.cluster.push_back(lexer.integer());
            while (lexer.accept(","));
            symbol.cluster.resize(3, 1);
        }
        if (token == ".maxntid" || token == ".reqntid") {
            symbol.max_threads = lexer.integer();
            while (lexer.accept(","))
                symbol.max_threads *= lexer.integer();
        }
    }
    symbol.body = lexer.skip_braces();
    return symbol;
}

// Reads to the end of a variable's statement, and returns what follows its "=".
std::string_view parse_initializer(Lexer &lexer)
{
    if (lexer.accept(";"))
        return {};
    lexer.expect("=");
    const char *start = lexer.peek().data();
    while (lexer.peek() != ";")
        lexer.next();
    return {start, static_cast<size_t>(lexer.next().data() - start)};
}

} // namespace

Declaration parse_declaration(Lexer &lexer)
{
    Declaration result;
    u64 elements = 1;
    bool describes_pointee = false;
    while (lexer.peek().substr(0, 1) == ".") {
        Token attribute = lexer.next();
        if (attribute == ".align") {
            u64 alignment = lexer.integer();
            if (!describes_pointee)
                result.alignment = alignment;
        } else if (attribute == ".ptr") {
            describes_pointee = true;
        } else if (attribute == ".attribute") {
            lexer.expect("(");
            result.managed = lexer.peek() == ".managed";
            lexer.skip_past(")");
        } else if (attribute == ".v2" || attribute == ".v4") {
            elements = attribute[2] - '0';
        } else if (Type type = parse_type(attribute.substr(1)); type.kind != Type::none) {
            result.type = type;
        }
    }
    result.name = lexer.next();
    result.size = result.type.bytes() * elements;
    result.alignment = std::max(result.alignment, result.size);
    while (lexer.accept("[")) {
        result.size *= lexer.peek() == "]" ? 0 : lexer.integer();
        lexer.expect("]");
    }
    return result;
}

Slice place(const Declaration &declaration, u32 &end)
{
    Slice slice{static_cast<u32>(round_up(end, declaration.alignment)),
                static_cast<u32>(declaration.size)};
    end = slice.offset + slice.size;
    return slice;
}

u64 literal_bits(Lexer &lexer, Type type)
{
    bool negative = lexer.accept("-");
    Token token = lexer.next();
    char prefix = token.size() > 2 && token[0] == '0' ? static_cast<char>(token[1] | 0x20) : '\0';
    u64 bits = number_bits(token);
    if (prefix == 'f')
        return negative ? bits ^ 0x80000000 : bits;
    double real = 0;
    if (prefix == 'd')
        std::memcpy(&real, &bits, sizeof real);
    else if (token.find('.') != Token::npos)
        real = std::strtod(token.data(), nullptr);
    else
        return negative ? 0 - bits : bits;

    real = negative ? -real : real;
    auto single = static_cast<float>(real);
    if (type.bits == 32)
        std::memcpy(&bits, &single, sizeof single);
    else
        std::memcpy(&bits, &real, sizeof real);
    return bits;
}

Image::~Image()
{
    for (const auto &[declaration, address] : managed)
        address_space::erase(address);
}

Module::Module(std::shared_ptr<Image> source, int device_index)
    : image(std::move(source)), device(device_index), internal(image->units.size())
{
    // An initializer may name what comes later, so they all run last.
    std::vector<Initializer> initializers;
    for (size_t unit = 0; unit < image->units.size(); unit++)
        read_unit(unit, initializers);
    for (const Initializer &initializer : initializers)
        initialize(initializer);
}

Module::~Module()
{
    for (const Symbol &symbol : symbols)
        if (symbol.kind == Symbol::variable && !symbol.declaration.managed)
            address_space::erase(symbol.address);
}

void Module::read_unit(size_t unit, std::vector<Initializer> &initializers)
{
    for (Lexer lexer(image->units[unit]); !lexer.peek().empty();) {
        Token first = lexer.peek();
        if (first == ".version" || first == ".target" || first == ".address_size" ||
            first == ".file" || first == ".pragma") {
            lexer.skip_line();
            continue;
        }
        if (lexer.accept(".section")) {
            lexer.next();
            lexer.skip_braces();
            continue;
        }
        bool external = lexer.accept(".extern");
        bool visible = lexer.accept(".visible") || lexer.accept(".weak") || lexer.accept(".common");
        Token directive = lexer.next();
        if (directive == ".entry" || directive == ".func") {
            Symbol symbol =
                parse_function(lexer, directive == ".func" ? Symbol::function : Symbol::kernel);
            symbol.unit = unit;
            symbol.address = function_addresses + 16 * symbols.size();
            if (!symbol.body.empty())
                define(std::move(symbol), visible);
            continue;
        }
        if (directive != ".global" && directive != ".const" && directive != ".shared")
            syntax_error("unknown directive", directive);

        Symbol symbol;
        symbol.unit = unit;
        symbol.declaration = parse_declaration(lexer);
        std::string_view text = parse_initializer(lexer);
        if (directive == ".shared") {
            symbol.kind = symbol.declaration.size ? Symbol::shared : Symbol::dynamic_shared;
            if (!external || symbol.kind == Symbol::dynamic_shared)
                define(std::move(symbol), visible);
        } else if (!external) {
            Symbol &variable = define(std::move(symbol), visible);
            if (allocate(variable) && !text.empty())
                initializers.push_back({&variable, text});
        }
    }
}

Symbol &Module::define(Symbol symbol, bool visible)
{
    Symbol &stored = symbols.emplace_back(std::move(symbol));
    (visible ? exported : internal[stored.unit]).emplace(stored.declaration.name, &stored);
    return stored;
}

// Returns false for a managed variable that another device has set up already.
bool Module::allocate(Symbol &variable)
{
    const Declaration &declaration = variable.declaration;
    if (auto known = image->managed.find(declaration.name.data()); known != image->managed.end()) {
        variable.address = known->second;
        return false;
    }
    Region region = address_space::allocate(
        declaration.managed ? Origin::managed : Origin::variable, device, declaration.size);
    std::memset(region.data, 0, region.size);
    variable.address = region.base;
    if (declaration.managed)
        image->managed[declaration.name.data()] = region.base;
    return true;
}

// One element: 7, name, generic(name)+8, or a byte of an address as in 0xff00(name).
u64 Module::evaluate(Lexer &lexer, const Symbol &variable) const
{
    if (is_number(lexer.peek()) || lexer.peek() == "-") {
        u64 bits = literal_bits(lexer, variable.declaration.type);
        if (!lexer.accept("("))
            return bits;
        u64 whole = evaluate(lexer, variable);
        lexer.expect(")");
        return (whole & bits) >> __builtin_ctzll(bits);
    }
    bool generic = lexer.accept("generic") && lexer.accept("(");
    // What is missing, such as the target of a pure virtual function, faults when it is used.
    const Symbol *target = find(lexer.next(), variable.unit);
    if (generic)
        lexer.expect(")");
    return (target ? target->address : 0) + (lexer.accept("+") ? lexer.integer() : 0);
}

void Module::initialize(const Initializer &initializer) const
{
    const Symbol &variable = *initializer.symbol;
    std::optional<Region> region = address_space::find(variable.address);
    u64 step = variable.declaration.type.bytes();
    u64 offset = 0;
    for (Lexer lexer(initializer.text); !lexer.peek().empty();) {
        if (lexer.accept("{") || lexer.accept("}") || lexer.accept(","))
            continue;
        if (!region || offset + step > region->size)
            syntax_error("too many initializers", variable.declaration.name);
        u64 bits = evaluate(lexer, variable);
        std::memcpy(region->data + offset, &bits, step);
        offset += step;
    }
}

u32 Module::registers_of(const std::string &kernel) const
{
    auto found = image->registers.find(kernel);
    return found == image->registers.end() ? 0 : found->second;
}

const Symbol *Module::find(Token name, size_t unit) const
{
    if (auto found = internal[unit].find(name); found != internal[unit].end())
        return found->second;
    auto found = exported.find(name);
    return found == exported.end() ? nullptr : found->second;
}

const Symbol *Module::find(Token name) const
{
    for (size_t unit = 0; unit < internal.size(); unit++)
        if (const Symbol *symbol = find(name, unit))
            return symbol;
    return nullptr;
}

} // namespace gpusim
