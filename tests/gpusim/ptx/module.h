// PTX loaded on one device. Loading allocates the variables and only finds the functions;
// a kernel is decoded, with what it calls, when it is first needed.
#pragma once

#include "base/address_space.h"
#include "ptx/instruction.h"
#include "ptx/lexer.h"
#include "ptx/registers.h"

#include <deque>
#include <unordered_map>

namespace gpusim
{

struct Code {
    std::vector<std::string> units; // of PTX; separate compilation gives several
    RegisterCounts registers;       // empty without machine code for the simulated device
};

// Reads what a program hands to the driver: text, a fat binary or nvcc's wrapper around one.
Code extract_code(const void *image);

// ".align 8 .b8 name[24]"
struct Declaration {
    Token name;
    Type type;
    u64 size = 0;
    u64 alignment = 1;
    bool managed = false;
};

Declaration parse_declaration(Lexer &lexer);

// A parameter, as a place in a frame or in a kernel's parameter block.
struct Slice {
    u32 offset = 0;
    u32 size = 0;
};

// Gives the next aligned place after `end` and moves `end` past it.
Slice place(const Declaration &declaration, u32 &end);

struct Symbol {
    enum Kind : u8 { variable, shared, dynamic_shared, function, kernel };

    Kind kind = variable;
    Declaration declaration;
    u64 address = 0;
    size_t unit = 0;

    std::vector<Declaration> parameters;
    std::vector<Declaration> results;
    std::string_view body;
    u32 max_threads = 1024;
    std::vector<u32> cluster; // the three extents that a kernel requires, if it does
};

struct Function;

struct CallSite {
    const Function *callee = nullptr; // null if the call is indirect or to a built-in
    std::vector<Slice> arguments;
    Slice result;
};

struct Function {
    std::vector<Instruction> code;
    std::vector<CallSite> calls;
    std::vector<Slice> parameters;
    Slice result;
    u32 slots = 0;
    u32 frame_bytes = 0;
};

struct Program {
    std::string name;
    const Function *entry = nullptr;
    std::unordered_map<u64, Function> functions; // by address
    u32 parameter_bytes = 0;
    u32 shared_bytes = 0;
    u32 max_threads = 0; // by its launch bounds
    u32 registers = 0;   // for each thread; 0 if unknown
};

// What a program loaded, before it is on any device.
struct Image : Code {
    std::unordered_map<const char *, u64> managed; // by declaration; one copy serves all devices

    explicit Image(Code code) : Code(std::move(code)) {}
    Image(const Image &) = delete;
    ~Image();
};

class Module
{
public:
    Module(std::shared_ptr<Image> source, int device_index);
    Module(const Module &) = delete;
    ~Module();

    // As the host sees names, and as code in one translation unit does.
    const Symbol *find(Token name) const;
    const Symbol *find(Token name, size_t unit) const;
    const std::deque<Symbol> &all_symbols() const { return symbols; }
    // 0 if unknown.
    u32 registers_of(const std::string &kernel) const;

private:
    struct Initializer {
        const Symbol *symbol;
        std::string_view text;
    };

    void read_unit(size_t unit, std::vector<Initializer> &initializers);
    bool allocate(Symbol &variable);
    void initialize(const Initializer &initializer) const;
    u64 evaluate(Lexer &lexer, const Symbol &variable) const;
    Symbol &define(Symbol symbol, bool visible);

    std::shared_ptr<Image> image;
    int device;
    std::deque<Symbol> symbols;
    std::unordered_map<Token, const Symbol *> exported;
    std::vector<std::unordered_map<Token, const Symbol *>> internal;
};

// The program points into the module's text.
std::unique_ptr<Program> decode(const Module &module, const Symbol &kernel);

// A literal as the bits of `type`.
u64 literal_bits(Lexer &lexer, Type type);

} // namespace gpusim
