// Loading PTX and launching its kernels.
#include <cstdio>
#include <cstring>

#include "driver.hpp"
#include "ptx/interpreter.hpp"
#include "ptx/parser.hpp"

namespace sim {
namespace {

ptx::Kernels parse_or_explain(const char* text) {
  try {
    return ptx::parse(text);
  } catch (const ptx::Rejection& rejection) {
    // Always said aloud: the same text may be valid on a real driver.
    std::fprintf(stderr, "cuda-sim: PTX line %d: %s (the simulator runs only a subset of PTX)\n",
                 rejection.line, rejection.reason.c_str());
    throw Error{CUDA_ERROR_INVALID_PTX, "the PTX was rejected"};
  }
}

void check_shape(const ptx::Extent& grid, const ptx::Extent& block) {
  const auto within = [](const ptx::Extent& extent, const ptx::Extent& largest) {
    return extent[0] - 1 < largest[0] && extent[1] - 1 < largest[1] && extent[2] - 1 < largest[2];
  };
  require_argument(within(grid, {0x7fffffff, 65535, 65535}), "the grid is empty or too large");
  require_argument(within(block, {1024, 1024, 64}) && block[0] * block[1] * block[2] <= kMaxThreadsPerBlock,
                   "the block is empty or too large");
}

std::vector<ptx::Word> read_parameters(const ptx::Kernel& kernel, void** pointers) {
  std::vector<ptx::Word> values(kernel.parameter_bytes.size());
  for (size_t i = 0; i < values.size(); ++i) {
    require_argument(pointers != nullptr && pointers[i] != nullptr, "a kernel parameter is missing");
    std::memcpy(&values[i], pointers[i], kernel.parameter_bytes[i]);
  }
  return values;
}

}  // namespace

extern "C" {

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return driver_call(__func__, [&](Driver& state) {
    Module loaded{state.current_context(), {}};
    CUmodule& result = pointee(module);
    for (auto& [name, kernel] : parse_or_explain(&pointee(static_cast<const char*>(image)))) {
      loaded.functions[name] =
          state.functions.add({loaded.context, std::make_shared<ptx::Kernel>(std::move(kernel))});
    }
    result = state.modules.add(std::move(loaded));
    ++state.counters.modules_loaded;
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return driver_call(__func__, [&](Driver& state) {
    state.current_context();
    for (const auto& entry : state.modules.at(module).functions) state.functions.remove(entry.second);
    state.modules.remove(module);
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return driver_call(__func__, [&](Driver& state) {
    state.current_context();
    const auto& functions = state.modules.at(module).functions;
    const auto found = functions.find(&pointee(name));
    require(found != functions.end(), CUDA_ERROR_NOT_FOUND, "the module has no such kernel");
    pointee(function) = found->second;
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned /*shared_bytes*/,
                        CUstream stream, void** parameters, void** extra) {
  return driver_call(__func__, [&](Driver& state) {
    const StreamRef queue = state.stream(stream);
    const Function& chosen = state.functions.at(function);
    require(chosen.context == queue.context, CUDA_ERROR_INVALID_HANDLE,
            "the kernel belongs to another context");
    require(extra == nullptr, CUDA_ERROR_NOT_SUPPORTED, "parameters in 'extra' are not simulated");
    const auto on_store = [&state](const Allocation& written, CUdeviceptr address, size_t bytes) {
      if (!written.on_gpu()) {
        state.counters.bytes_to_host += bytes;
      } else if (state.write_observer != nullptr) {
        state.write_observer(pointer_to(address), bytes, state.write_observer_user);
      }
    };
    const ptx::Launch launch{{grid_x, grid_y, grid_z},
                             {block_x, block_y, block_z},
                             read_parameters(*chosen.kernel, parameters),
                             queue.context->device,
                             on_store};
    check_shape(launch.grid, launch.block);
    ++state.counters.kernel_launches;
    queue.enqueue([&state, kernel = chosen.kernel, launch] { ptx::run(*kernel, launch, state.memory); });
  });
}

}  // extern "C"
}  // namespace sim
