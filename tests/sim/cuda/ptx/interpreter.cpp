#include "interpreter.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstring>

#include "../../core/error.hpp"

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
  if (instruction.action == Action::store || instruction.action == Action::store_volatile)
    launch.on_store(*found, address, instruction.bytes);
  if (launch.on_access) launch.on_access(*found, address, instruction.action == Action::store);
  return found->reach(address, instruction.bytes);
}

// The host uses such a word while the kernel runs.
std::atomic_ref<std::uint32_t> shared_word(std::byte* place) {
  return std::atomic_ref(*reinterpret_cast<std::uint32_t*>(place));
}

// Counts up in three slots. False when they start again from zero.
bool next_index(const Extent& extent, Word* index) {
  for (std::size_t axis = 0; axis < extent.size(); ++axis) {
    if (++index[axis] < extent[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

}  // namespace

Run::Run(std::shared_ptr<const Kernel> kernel, Launch launch)
    : kernel_(std::move(kernel)), launch_(std::move(launch)), initial_(kernel_->initial_slots) {
  std::ranges::copy(launch_.block, initial_.begin() + kBlockSize);
  std::ranges::copy(launch_.grid, initial_.begin() + kGridSize);
  std::ranges::copy(launch_.parameters, initial_.begin() + kFirstParameter);
  slots_ = initial_;
}

bool Run::resume(Memory& memory) {
  while (resume_thread(memory)) {
    if (!next_index(launch_.block, &initial_[kThreadIndex]) &&
        !next_index(launch_.grid, &initial_[kBlockIndex]))
      return true;
    slots_ = initial_;
    next_ = 0;
  }
  return false;
}

bool Run::resume_thread(Memory& memory) {
  bool polled = false;
  for (std::size_t step = 0; step < kMaxStepsPerThread; ++step) {
    const Instruction& instruction = kernel_->instructions[next_++];
    if (instruction.guarded && (slots_[instruction.guard] != 0) != instruction.runs_if) continue;
    const auto& [a, b, c] = instruction.sources;
    Word& result = slots_[instruction.result];
    const auto place = [&] { return reach(memory, launch_, instruction, slots_); };
    switch (instruction.action) {
      case Action::read_clock:
        slots_[kClock] =
            std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
        polled = true;
        [[fallthrough]];
      case Action::compute: result = instruction.function(slots_[a], slots_[b], slots_[c]); break;
      case Action::load_parameter: result = slots_[a]; break;
      case Action::load: {
        const std::byte* source = place();
        result = 0;
        std::memcpy(&result, source, instruction.bytes);
        if (instruction.function != nullptr) result = instruction.function(result, 0, 0);
        break;
      }
      case Action::store: std::memcpy(place(), &slots_[b], instruction.bytes); break;
      case Action::load_volatile:
        result = shared_word(place());
        polled = true;
        break;
      case Action::store_volatile: shared_word(place()) = static_cast<std::uint32_t>(slots_[b]); break;
      case Action::branch: {
        const bool loops = instruction.target < next_;
        next_ = instruction.target;
        if (loops && polled) return false;
        break;
      }
      case Action::finish: return true;
    }
  }
  throw Error{CUDA_ERROR_LAUNCH_TIMEOUT, "a kernel's thread ran more than 2^24 instructions"};
}

}  // namespace sim::ptx
