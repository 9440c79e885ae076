#include "interpreter.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "../error.hpp"

namespace sim::ptx {
namespace {

static_assert(std::endian::native == std::endian::little,
              "a 32-bit value is copied to the start of its word");

// An endless loop would otherwise hold the driver's lock for ever.
constexpr std::size_t kMaxStepsPerThread = 1 << 24;

std::byte* reach(Memory& memory, const Launch& launch, const Instruction& instruction,
                 const std::vector<Word>& slots) {
  const CUdeviceptr address = slots[instruction.sources[0]] + instruction.offset;
  Allocation* found = memory.find(address);
  require(found != nullptr && found->holds(address, instruction.bytes), CUDA_ERROR_ILLEGAL_ADDRESS,
          "a kernel used an address outside every allocation");
  require(address % instruction.bytes == 0, CUDA_ERROR_MISALIGNED_ADDRESS,
          "a kernel used a misaligned address");
  require(!found->hidden() || found->device == launch.device, CUDA_ERROR_ILLEGAL_ADDRESS,
          "a kernel used the memory of another device");
  if (instruction.action == Action::store) launch.on_store(*found, address, instruction.bytes);
  return found->reach(address, instruction.bytes);
}

void run_thread(const Kernel& kernel, const Launch& launch, std::vector<Word>& slots, Memory& memory) {
  std::size_t next = 0;
  for (std::size_t step = 0; step < kMaxStepsPerThread; ++step) {
    const Instruction& instruction = kernel.instructions[next++];
    if (instruction.guarded && (slots[instruction.guard] != 0) != instruction.runs_if) continue;
    const auto& [a, b, c] = instruction.sources;
    switch (instruction.action) {
      case Action::compute:
        slots[instruction.result] = instruction.function(slots[a], slots[b], slots[c]);
        break;
      case Action::load_parameter: slots[instruction.result] = slots[a]; break;
      case Action::load: {
        const std::byte* source = reach(memory, launch, instruction, slots);
        slots[instruction.result] = 0;
        std::memcpy(&slots[instruction.result], source, instruction.bytes);
        break;
      }
      case Action::store:
        std::memcpy(reach(memory, launch, instruction, slots), &slots[b], instruction.bytes);
        break;
      case Action::branch: next = instruction.target; break;
      case Action::finish: return;
    }
  }
  throw Error{CUDA_ERROR_LAUNCH_TIMEOUT, "a kernel's thread ran more than 2^24 instructions"};
}

// Puts each index of `extent` in turn into three slots.
template <class Visit>
void for_each_index(const Extent& extent, Word* index, Visit visit) {
  for (index[2] = 0; index[2] < extent[2]; ++index[2]) {
    for (index[1] = 0; index[1] < extent[1]; ++index[1]) {
      for (index[0] = 0; index[0] < extent[0]; ++index[0]) visit();
    }
  }
}

}  // namespace

void run(const Kernel& kernel, const Launch& launch, Memory& memory) {
  std::vector<Word> initial = kernel.initial_slots;
  std::ranges::copy(launch.block, initial.begin() + kBlockSize);
  std::ranges::copy(launch.grid, initial.begin() + kGridSize);
  std::ranges::copy(launch.parameters, initial.begin() + kFirstParameter);
  std::vector<Word> slots;
  for_each_index(launch.grid, &initial[kBlockIndex], [&] {
    for_each_index(launch.block, &initial[kThreadIndex], [&] {
      slots = initial;
      run_thread(kernel, launch, slots, memory);
    });
  });
}

}  // namespace sim::ptx
