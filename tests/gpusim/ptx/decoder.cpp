// Turns the text of a kernel, and of the functions it can reach, into instructions.
#include "exec/handlers.h"
#include "ptx/module.h"

namespace gpusim
{
namespace
{

constexpr u32 frame_alignment = 16;
// The scratch space that cooperative_groups expects of the driver.
constexpr Declaration reserved_shared{"%reserved_smem_offset_1", {}, 512, 16};

// What the functions of one program share.
struct Linker {
    const Module &module;
    Program &program;
    std::vector<const Symbol *> queue;
    std::unordered_map<const char *, u32> shared_offsets; // by declaration

    const Function *need(const Symbol &function)
    {
        auto [entry, added] = program.functions.try_emplace(function.address);
        if (added)
            queue.push_back(&function);
        return &entry->second;
    }

    void need_every_function()
    {
        for (const Symbol &symbol : module.all_symbols())
            if (symbol.kind == Symbol::function)
                need(symbol);
    }

    u32 shared_offset(const Declaration &variable)
    {
        auto [entry, added] = shared_offsets.try_emplace(variable.name.data());
        if (added)
            entry->second = place(variable, program.shared_bytes).offset;
        return entry->second;
    }
};

// A name that a function declares.
struct Name {
    Operand operand;
    u32 size = 0;      // of a variable
    u32 registers = 0; // 5 for %r<5>
};

// The text between two braces.
struct NameScope {
    int parent;
    u32 frame_start;
    std::unordered_map<Token, Name> names;
    std::unordered_map<Token, u32> labels;
};

struct Branch {
    size_t instruction;
    Token label;
    int scope;
};

class Decoder
{
public:
    Decoder(Linker &shared, const Symbol &source)
        : linker(shared), symbol(source), function(shared.program.functions.at(source.address)),
          lexer(source.body)
    {
    }

    void run()
    {
        open_scope();
        declare_parameters();
        while (!lexer.peek().empty())
            statement();
        Instruction last;
        last.text = "}";
        emit("ret", last, true);
        resolve_branches();
        assign_slots();
        function.frame_bytes = round_up(function.frame_bytes, frame_alignment);
    }

private:
    void open_scope()
    {
        scopes.push_back({scope, frame_end, {}, {}});
        scope = static_cast<int>(scopes.size()) - 1;
    }

    void close_scope()
    {
        frame_end = scopes[scope].frame_start;
        scope = scopes[scope].parent;
    }

    Slice declare_in_frame(const Declaration &variable)
    {
        Slice slice = place(variable, frame_end);
        function.frame_bytes = std::max(function.frame_bytes, frame_end);
        scopes[scope].names[variable.name] = {{frame_slot, slice.offset}, slice.size};
        return slice;
    }

    void declare_parameters()
    {
        for (const Declaration &parameter : symbol.parameters) {
            if (symbol.kind == Symbol::kernel) {
                Slice slice = place(parameter, linker.program.parameter_bytes);
                scopes[scope].names[parameter.name] = {{zero_slot, slice.offset}, slice.size};
                function.parameters.push_back(slice);
            } else {
                function.parameters.push_back(declare_in_frame(parameter));
            }
        }
        for (const Declaration &result : symbol.results)
            function.result = declare_in_frame(result);
    }

    void declare_registers()
    {
        do {
            Token name = parse_declaration(lexer).name;
            u32 count = 0;
            if (lexer.accept("<")) {
                count = lexer.integer();
                lexer.expect(">");
            }
            scopes[scope].names[name] = {{registers, 0}, 0, count};
            registers += std::max(count, 1U);
        } while (lexer.accept(","));
    }

    void directive()
    {
        if (lexer.peek() == ".loc")
            return lexer.skip_line();
        Token name = lexer.next();
        if (name == ".reg") {
            declare_registers();
        } else if (name == ".local" || name == ".param") {
            declare_in_frame(parse_declaration(lexer));
        } else if (name == ".shared") {
            Declaration variable = parse_declaration(lexer);
            scopes[scope].names[variable.name] = {{zero_slot, linker.shared_offset(variable)}};
        } else if (name != ".pragma" && name != ".callprototype" && name != ".calltargets") {
            syntax_error("unknown directive", name);
        }
        lexer.skip_past(";");
    }

    void statement()
    {
        if (lexer.accept("{"))
            return open_scope();
        if (lexer.accept("}"))
            return close_scope();
        if (lexer.accept(";"))
            return;
        if (lexer.peek()[0] == '.')
            return directive();

        Instruction instruction;
        instruction.text = lexer.peek().data();
        if (lexer.accept("@")) {
            instruction.guard_negated = lexer.accept("!");
            instruction.guard = declared(lexer.next()).operand.slot;
        }
        Token word = lexer.next();
        if (!lexer.accept(":"))
            return operation(word, instruction);
        if (lexer.accept(".branchtargets"))
            return jump_table(word, instruction);
        scopes[scope].labels[word] = function.code.size();
    }

    // A branch over the table, which also holds its length, then one branch per target.
    void jump_table(Token name, const Instruction &blank)
    {
        size_t head = function.code.size();
        scopes[scope].labels[name] = head;
        emit("bra", blank, true);
        do {
            branches.push_back({function.code.size(), lexer.next(), scope});
            emit("bra", blank, true);
        } while (lexer.accept(","));
        function.code[head].operands[branch_distance].offset = function.code.size() - head;
    }

    void operation(Token word, Instruction &instruction)
    {
        Token opcode = opcode_of(word);
        bool known = apply_modifiers(word.substr(opcode.size()), instruction);
        if (opcode == "bra" || opcode == "brx") {
            if (opcode == "brx") {
                instruction.operands[0] = value(instruction.type);
                lexer.expect(",");
            }
            branches.push_back({function.code.size(), lexer.next(), scope});
        } else if (opcode == "call") {
            known = known && call(instruction);
        } else if (opcode == "mov" && read_special_register(instruction)) {
            opcode = "special";
        } else {
            known = known && operands(instruction);
            // Only a kernel's own parameters are outside the frame.
            const Operand &address = instruction.operands[opcode == "ld" ? instruction.leading : 0];
            if (instruction.space == Space::param &&
                (address.slot == frame_slot || symbol.kind != Symbol::kernel))
                instruction.space = Space::local;
        }
        lexer.skip_past(";");
        emit(opcode, instruction, known);
    }

    void emit(Token opcode, Instruction instruction, bool known)
    {
        if (known && !instruction.run)
            instruction.run = select_handler(opcode, instruction);
        if (!known || !instruction.run)
            instruction.run = unsupported;
        instruction.results = writes_first_operand(opcode, instruction) ? instruction.leading : 0;
        function.code.push_back(instruction);
    }

    bool read_special_register(Instruction &instruction)
    {
        Lexer ahead = lexer;
        Token target = ahead.next();
        if (!ahead.accept(",") || ahead.peek().substr(0, 1) != "%" || lookup(ahead.peek()) ||
            ahead.peek() == reserved_shared.name)
            return false;
        instruction.run = select_special_register(ahead.peek(), instruction);
        instruction.operands[0] = declared(target).operand;
        instruction.count = instruction.leading = 1;
        instruction.role = Role::access;
        return true;
    }

    bool call(Instruction &instruction)
    {
        auto slice = [&] {
            Name name = declared(lexer.next());
            return Slice{static_cast<u32>(name.operand.offset), name.size};
        };
        CallSite site;
        if (lexer.accept("(")) {
            site.result = slice();
            lexer.expect(")");
            lexer.expect(",");
        }
        Token target = lexer.next();
        if (lexer.accept(",") && lexer.accept("("))
            for (; !lexer.accept(")"); lexer.accept(","))
                site.arguments.push_back(slice());

        bool known = true;
        if (std::optional<Name> pointer = lookup(target)) {
            instruction.operands[1] = pointer->operand;
            linker.need_every_function();
        } else if (const Symbol *callee = linker.module.find(target, symbol.unit)) {
            site.callee = linker.need(*callee);
        } else {
            instruction.run = select_builtin(target);
            known = instruction.run != nullptr;
        }
        instruction.operands[0].offset = function.calls.size();
        function.calls.push_back(std::move(site));
        return known;
    }

    // Returns false if there are more operands than any known instruction has.
    bool operands(Instruction &instruction)
    {
        for (int depth = 0; lexer.peek() != ";";) {
            if (lexer.accept("{") || lexer.accept("[")) {
                depth++;
            } else if (lexer.accept("}") || lexer.accept("]")) {
                depth--;
            } else if (lexer.accept(",")) {
                if (depth == 0 && !instruction.leading)
                    instruction.leading = instruction.count;
            } else if (!lexer.accept("|")) {
                if (instruction.count == Instruction::max_operands)
                    return false;
                instruction.operands[instruction.count++] = value(instruction.source_type);
            }
        }
        if (!instruction.leading)
            instruction.leading = instruction.count;
        return true;
    }

    Operand value(Type type)
    {
        if (is_number(lexer.peek()) || lexer.peek() == "-")
            return {zero_slot, literal_bits(lexer, type)};
        if (lexer.accept("_"))
            return {sink_slot, 0};
        if (lexer.accept("WARP_SZ"))
            return {zero_slot, 32};
        bool negated = lexer.accept("!");
        Token name = lexer.next();
        std::optional<Name> local = lookup(name);
        Operand operand = local ? local->operand : module_symbol(name);
        if (lexer.accept("+") || lexer.peek() == "-")
            operand.offset += lexer.integer();
        operand.offset += negated;
        return operand;
    }

    Operand module_symbol(Token name)
    {
        if (name == reserved_shared.name)
            return {zero_slot, linker.shared_offset(reserved_shared)};
        const Symbol *found = linker.module.find(name, symbol.unit);
        if (!found)
            syntax_error("undefined name", name);
        if (found->kind == Symbol::shared)
            return {zero_slot, linker.shared_offset(found->declaration)};
        if (found->kind == Symbol::dynamic_shared)
            return {dynamic_shared_slot, 0};
        return {zero_slot, found->address};
    }

    std::optional<Name> lookup(Token name) const
    {
        Token stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
        u32 index = 0;
        for (char digit : name.substr(stem.size()))
            index = index * 10 + (digit - '0');
        for (int at = scope; at >= 0; at = scopes[at].parent) {
            const auto &names = scopes[at].names;
            if (auto found = names.find(name); found != names.end())
                return found->second;
            if (auto run = names.find(stem); run != names.end() && index < run->second.registers)
                return Name{{run->second.operand.slot + index, 0}};
        }
        return std::nullopt;
    }

    Name declared(Token name) const
    {
        std::optional<Name> found = lookup(name);
        if (!found)
            syntax_error("undefined name", name);
        return *found;
    }

    void resolve_branches()
    {
        is_target.resize(function.code.size());
        for (const Branch &branch : branches) {
            int at = branch.scope;
            while (at >= 0 && !scopes[at].labels.count(branch.label))
                at = scopes[at].parent;
            if (at < 0)
                syntax_error("undefined label", branch.label);
            u32 target = scopes[at].labels[branch.label];
            is_target[target] = true;
            function.code[branch.instruction].operands[branch_distance].offset =
                target - branch.instruction;
        }
    }

    // Calls visit(slot, stretch, overwritten) for each mention of a register, reads first.
    // A stretch is the code from one branch target to the next.
    template <typename Visit>
    void for_each_register(Visit visit)
    {
        u32 stretch = 1;
        for (size_t at = 0; at < function.code.size(); at++) {
            Instruction &instruction = function.code[at];
            bool always = instruction.guard == zero_slot;
            stretch += is_target[at];
            if (!always)
                visit(instruction.guard, stretch, false);
            for (unsigned k = Instruction::max_operands; k-- > 0;)
                if (instruction.operands[k].slot >= first_free_slot)
                    visit(instruction.operands[k].slot, stretch, always && k < instruction.results);
        }
    }

    // Inlined code names thousands of registers, and every resident thread holds them all.
    // Most live within one stretch, and those of different stretches share slots.
    void assign_slots()
    {
        constexpr u32 everywhere = ~0U;
        std::vector<u32> home(registers);
        for_each_register([&](u32 slot, u32 stretch, bool overwritten) {
            if (home[slot] != stretch)
                home[slot] = !home[slot] && overwritten ? stretch : everywhere;
        });

        std::vector<u32> assigned(registers);
        u32 lasting = first_free_slot;
        for (u32 slot = 0; slot < registers; slot++)
            if (home[slot] == everywhere)
                assigned[slot] = lasting++;
        function.slots = lasting;
        u32 current = 0;
        u32 next = 0;
        for_each_register([&](u32 &slot, u32 stretch, bool) {
            if (stretch != current)
                next = lasting;
            current = stretch;
            if (!assigned[slot])
                assigned[slot] = next++;
            function.slots = std::max(function.slots, next);
            slot = assigned[slot];
        });
    }

    Linker &linker;
    const Symbol &symbol;
    Function &function;
    Lexer lexer;
    std::vector<NameScope> scopes;
    int scope = -1;
    u32 frame_end = 0;
    u32 registers = first_free_slot;
    std::vector<Branch> branches;
    std::vector<u8> is_target;
};

} // namespace

std::unique_ptr<Program> decode(const Module &module, const Symbol &kernel)
{
    auto program = std::make_unique<Program>();
    program->name = kernel.declaration.name;
    program->max_threads = std::min(kernel.max_threads, 1024U);
    program->registers = module.registers_of(program->name);
    Linker linker{module, *program, {}, {}};
    program->entry = linker.need(kernel);
    while (!linker.queue.empty()) {
        const Symbol *next = linker.queue.back();
        linker.queue.pop_back();
        Decoder(linker, *next).run();
    }
    return program;
}

} // namespace gpusim
