// Branches, calls and special registers, and the choice among all handlers.
#include "exec/handlers.h"
#include "exec/machine.h"

#include <cinttypes>

namespace gpusim
{
namespace
{

const Instruction *target_of(const Instruction &i)
{
    return &i + static_cast<s64>(i.operands[branch_distance].offset);
}

void branch(Thread &thread, const Instruction &i)
{
    thread.next = target_of(i);
}

// The decoder lays a jump table out as a branch over it, then one branch per target.
void branch_indexed(Thread &thread, const Instruction &i)
{
    const Instruction *table = target_of(i);
    u32 index = thread.get32(i, 0);
    if (index >= target_of(*table) - table - 1)
        fail(CUDA_ERROR_INVALID_PC, "index %u is outside the jump table", index);
    thread.next = table + 1 + index;
}

void copy_parameter(Thread &thread, u64 to_frame, Slice to, u64 from_frame, Slice from)
{
    if (u32 size = std::min(to.size, from.size))
        std::memcpy(&thread.local[to_frame + to.offset], &thread.local[from_frame + from.offset],
                    size);
}

const Function &function_at(const Thread &thread, u64 address)
{
    const auto &functions = thread.block->grid->config->program->functions;
    auto found = functions.find(address);
    if (found == functions.end())
        fail(CUDA_ERROR_INVALID_PC, "call to 0x%" PRIx64 ", which is not a function", address);
    return found->second;
}

void call(Thread &thread, const Instruction &i)
{
    const CallSite &site = thread.function->calls[thread.get(i, 0)];
    const Function &callee = site.callee ? *site.callee : function_at(thread, thread.get(i, 1));
    if (site.arguments.size() != callee.parameters.size())
        fail(CUDA_ERROR_INVALID_PC, "call with the wrong number of arguments");
    u64 caller_frame = thread.slots[frame_slot];
    size_t first_slot = thread.slots - thread.slot_stack.data();
    thread.callers.push_back({thread.function, thread.next, &site, first_slot});
    thread.enter(callee, first_slot + thread.function->slots);
    for (size_t k = 0; k < site.arguments.size(); k++)
        copy_parameter(thread, thread.slots[frame_slot], callee.parameters[k], caller_frame,
                       site.arguments[k]);
}

void return_to_caller(Thread &thread, const Instruction &)
{
    if (thread.callers.empty())
        return thread.exit();
    Thread::Frame caller = thread.callers.back();
    thread.callers.pop_back();
    thread.stack_top = thread.slots[frame_slot];
    thread.slots = &thread.slot_stack[caller.first_slot];
    copy_parameter(thread, thread.slots[frame_slot], caller.site->result, thread.stack_top,
                   thread.function->result);
    thread.function = caller.function;
    thread.next = caller.resume;
}

u32 component(Dim3 value, unsigned axis)
{
    return axis == 0 ? value.x : axis == 1 ? value.y : value.z;
}

const LaunchConfig &config(const Thread &thread)
{
    return *thread.block->grid->config;
}

// Reading a clock is a way to wait.
u64 read_clock(Thread &thread)
{
    thread.poll();
    return now_ns() / settings().clock_divisor;
}

struct SpecialRegister {
    std::string_view name;
    u64 (*read)(Thread &t, unsigned axis);
};

// clang-format off
constexpr SpecialRegister special_registers[] = {
    {"%tid", [](Thread &t, unsigned axis) -> u64 {
        return component(config(t).block.coordinates(t.index), axis); }},
    {"%ctaid", [](Thread &t, unsigned axis) -> u64 {
        return component(config(t).grid.coordinates(t.block->index), axis); }},
    {"%ntid", [](Thread &t, unsigned axis) -> u64 { return component(config(t).block, axis); }},
    {"%nctaid", [](Thread &t, unsigned axis) -> u64 { return component(config(t).grid, axis); }},
    {"%clusterid", [](Thread &t, unsigned axis) -> u64 {
        return component(config(t).clusters().coordinates(t.block->cluster->index), axis); }},
    {"%nclusterid", [](Thread &t, unsigned axis) -> u64 {
        return component(config(t).clusters(), axis); }},
    {"%cluster_ctaid", [](Thread &t, unsigned axis) -> u64 {
        return component(config(t).cluster().coordinates(t.block->rank), axis); }},
    {"%cluster_nctaid", [](Thread &t, unsigned axis) -> u64 {
        return component(config(t).cluster(), axis); }},
    {"%cluster_ctarank", [](Thread &t, unsigned) -> u64 { return t.block->rank; }},
    {"%cluster_nctarank", [](Thread &t, unsigned) { return config(t).cluster().volume(); }},
    {"%is_explicit_cluster", [](Thread &t, unsigned) -> u64 {
        return config(t).explicit_cluster.has_value(); }},
    {"%laneid", [](Thread &t, unsigned) -> u64 { return t.lane(); }},
    {"%warpid", [](Thread &t, unsigned) -> u64 { return t.index / warp_size; }},
    {"%nwarpid", [](Thread &, unsigned) -> u64 { return 64; }},
    {"%smid", [](Thread &t, unsigned) -> u64 { return t.block->multiprocessor; }},
    {"%nsmid", [](Thread &, unsigned) -> u64 { return settings().multiprocessors; }},
    {"%lanemask_eq", [](Thread &t, unsigned) { return u64{1} << t.lane(); }},
    {"%lanemask_lt", [](Thread &t, unsigned) { return low_bits(t.lane()); }},
    {"%lanemask_le", [](Thread &t, unsigned) { return low_bits(t.lane() + 1); }},
    {"%lanemask_ge", [](Thread &t, unsigned) { return ~low_bits(t.lane()); }},
    {"%lanemask_gt", [](Thread &t, unsigned) { return ~low_bits(t.lane() + 1); }},
    {"%clock", [](Thread &t, unsigned) { return read_clock(t); }},
    {"%clock_hi", [](Thread &t, unsigned) { return read_clock(t) >> 32; }},
    {"%clock64", [](Thread &t, unsigned) { return read_clock(t); }},
    {"%globaltimer", [](Thread &t, unsigned) { return read_clock(t); }},
    {"%globaltimer_lo", [](Thread &t, unsigned) { return read_clock(t); }},
    {"%globaltimer_hi", [](Thread &t, unsigned) { return read_clock(t) >> 32; }},
    {"%envreg1", [](Thread &t, unsigned) { return t.block->grid->workspace >> 32; }},
    {"%envreg2", [](Thread &t, unsigned) { return t.block->grid->workspace; }},
    {"%dynamic_smem_size", [](Thread &t, unsigned) -> u64 { return config(t).dynamic_shared; }},
    {"%total_smem_size", [](Thread &t, unsigned) -> u64 { return config(t).shared_bytes(); }},
};
// clang-format on

void read_special_register(Thread &thread, const Instruction &i)
{
    thread.put(i, 0, special_registers[i.variant].read(thread, thread.get32(i, 1)));
}

} // namespace

void unsupported(Thread &, const Instruction &)
{
    fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "the simulator does not implement this instruction; run "
                                         "with settings that avoid it, or use a GPU");
}

Handler select_special_register(std::string_view name, Instruction &i)
{
    size_t dot = name.find('.');
    i.operands[1].offset = dot == std::string_view::npos ? 0 : name.back() - 'x';
    for (const SpecialRegister &special : special_registers) {
        if (special.name == name.substr(0, dot)) {
            i.variant = &special - special_registers;
            return read_special_register;
        }
    }
    return nullptr;
}

Handler select_control(std::string_view opcode, Instruction &i)
{
    if (opcode == "bra") {
        i.role = Role::compute;
        return branch;
    }
    if (opcode == "brx")
        return branch_indexed;
    if (opcode == "call")
        return call;
    if (opcode == "ret")
        return return_to_caller;
    if (opcode == "exit")
        return [](Thread &thread, const Instruction &) { thread.exit(); };
    // PTX lets a sleep be as short as nothing.
    if (opcode == "nanosleep")
        return [](Thread &thread, const Instruction &) { thread.poll(); };
    // A kernel here starts only once those before it have ended, and registers are not divided.
    if (opcode == "griddepcontrol" || opcode == "setmaxnreg")
        return [](Thread &, const Instruction &) {};
    if (opcode == "trap" || opcode == "brkpt")
        return [](Thread &, const Instruction &) { fail(CUDA_ERROR_LAUNCH_FAILED, "trap"); };
    return nullptr;
}

Handler select_handler(std::string_view opcode, Instruction &i)
{
    if (Handler handler = select_move(opcode, i)) {
        i.role = opcode == "mov" ? Role::move : opcode == "setp" ? Role::compare : Role::compute;
        return handler;
    }
    if (Handler handler = select_memory(opcode, i)) {
        i.role = opcode == "cvta" || opcode == "isspacep" ? Role::compute : Role::access;
        return handler;
    }
    for (auto select : {select_multimem, select_bulk_copy, select_cluster}) {
        if (Handler handler = select(opcode, i)) {
            i.role = Role::access;
            return handler;
        }
    }
    for (auto select : {select_control, select_sync})
        if (Handler handler = select(opcode, i))
            return handler;
    Handler arithmetic = i.type.is_float() || i.source_type.is_float() ? select_float(opcode, i)
                                                                       : select_integer(opcode, i);
    if (arithmetic)
        i.role = Role::compute;
    return arithmetic;
}

bool writes_first_operand(std::string_view opcode, const Instruction &i)
{
    if (opcode == "bar" || opcode == "barrier")
        return i.has(Flag::red);
    if (opcode.substr(0, 3) == "cp." || opcode.substr(0, 9) == "mbarrier.")
        return opcode == "mbarrier.arrive" || opcode == "mbarrier.test_wait" ||
               opcode == "mbarrier.try_wait";
    return opcode != "st" && opcode != "red" && opcode != "nanosleep" && opcode != "setmaxnreg" &&
           opcode != "multimem.st" && opcode != "multimem.red" && opcode.substr(0, 8) != "prefetch";
}

} // namespace gpusim
