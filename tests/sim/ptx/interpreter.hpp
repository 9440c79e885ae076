#pragma once

#include <functional>

#include "../memory.hpp"
#include "program.hpp"

namespace sim::ptx {

using Extent = std::array<unsigned, 3>;

struct Launch {
  Extent grid;
  Extent block;
  std::vector<Word> parameters;
  CUdevice device;
  std::function<void(const Allocation&, CUdeviceptr, size_t)> on_store;
};

// Runs the threads one after the other. A fault is thrown as an Error.
void run(const Kernel& kernel, const Launch& launch, Memory& memory);

}  // namespace sim::ptx
