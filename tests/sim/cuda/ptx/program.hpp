// A parsed PTX kernel. Every operand is a slot in one array of 64-bit words per thread: registers,
// parameters, special registers and constants alike.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace sim::ptx {

using Word = std::uint64_t;
using Slot = std::uint32_t;
using Function = Word (*)(Word, Word, Word);

// The first slots hold x, y and z of each of these, in this order; then come %globaltimer and the parameters.
constexpr std::array<const char*, 4> kSpecialRegisters = {"%tid", "%ntid", "%ctaid", "%nctaid"};
constexpr Slot kThreadIndex = 0, kBlockSize = 3, kBlockIndex = 6, kGridSize = 9, kClock = 12,
               kFirstParameter = 13;

enum class Action {
  compute,
  load_parameter,
  load,
  store,
  load_volatile,
  store_volatile,
  read_clock,
  branch,
  finish
};

struct Instruction {
  Action action = Action::finish;
  Function function = nullptr;
  Slot guard = 0;
  bool guarded = false;
  bool runs_if = true;
  Slot result = 0;
  std::array<Slot, 3> sources{};  // of a load or a store: the address, then the value
  std::int64_t offset = 0;
  std::size_t bytes = 0;
  std::size_t target = 0;
};

struct Kernel {
  std::vector<std::size_t> parameter_bytes;
  std::vector<Word> initial_slots;
  std::vector<Instruction> instructions;
};

struct Program {
  std::map<std::string, Kernel, std::less<>> kernels;
  std::map<std::string, std::size_t, std::less<>> variable_bytes;
};

}  // namespace sim::ptx
