// Chooses the function that executes an instruction.
// A selector returns null for what it does not know, and may note its findings in the instruction.
#pragma once

#include "ptx/instruction.h"

#include <vector>

namespace gpusim
{

// The operand of a branch that holds the distance to its target, in instructions.
constexpr unsigned branch_distance = 1;

Handler select_handler(std::string_view opcode, Instruction &instruction);
Handler select_special_register(std::string_view name, Instruction &instruction);
Handler select_builtin(std::string_view function);
bool writes_first_operand(std::string_view opcode, const Instruction &instruction);

// Faults, so that unknown code costs nothing until a thread gets there.
void unsupported(Thread &thread, const Instruction &instruction);

Handler select_control(std::string_view opcode, Instruction &instruction);
Handler select_sync(std::string_view opcode, Instruction &instruction);
Handler select_memory(std::string_view opcode, Instruction &instruction);
Handler select_multimem(std::string_view opcode, Instruction &instruction);
Handler select_cluster(std::string_view opcode, Instruction &i);
Handler select_bulk_copy(std::string_view opcode, Instruction &instruction);
Handler select_move(std::string_view opcode, Instruction &instruction);
Handler select_float(std::string_view opcode, Instruction &instruction);
Handler select_integer(std::string_view opcode, Instruction &instruction);

// For atomics and comparisons, which apply to floating-point types too.
u64 float_add(u64 a, u64 b, Type type, bool flush_subnormals);
u64 float_sum_as_f32(const std::vector<u64> &values, Type type);
u64 float_extreme(u64 a, u64 b, Type type, Outcome wanted);
Outcome float_compare(u64 a, u64 b, Type type, bool flush_subnormals);
u64 float_one(Type type);

} // namespace gpusim
