#pragma once

#include <functional>

#include "../../core/memory.hpp"
#include "../../cuda_types.hpp"
#include "program.hpp"

namespace sim::ptx {

using Extent = std::array<unsigned, 3>;

struct Launch {
  Extent grid;
  Extent block;
  std::vector<Word> parameters;
  CUdevice device;
  std::function<void(const Allocation&, CUdeviceptr, size_t)> on_store;
  std::function<void(const Allocation&, CUdeviceptr, bool stores)> on_access{};  // may be empty
};

// One launch of a kernel. Its threads run one after the other.
class Run {
 public:
  Run(std::shared_ptr<const Kernel> kernel, Launch launch);

  // True at the kernel's end. False after each round of a loop that reads the clock or volatile memory, since
  // only time or the host can end such a loop. A fault is thrown as an Error.
  bool resume(Memory& memory);

 private:
  bool resume_thread(Memory& memory);

  std::shared_ptr<const Kernel> kernel_;
  Launch launch_;
  std::vector<Word> initial_;  // with the indices of the present thread
  std::vector<Word> slots_;
  std::size_t next_ = 0;
};

}  // namespace sim::ptx
