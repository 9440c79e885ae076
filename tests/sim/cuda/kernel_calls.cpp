// Loading PTX and launching its kernels.
#include <algorithm>
#include <cstdio>
#include <cstring>

#include "driver.hpp"
#include "ptx/interpreter.hpp"
#include "ptx/parser.hpp"

namespace sim {
namespace {

ptx::Program parse_or_explain(const char* text) {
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

// A real driver loads a kernel's code as late as it can, and needs the device idle for that.
void wait_at_first_use(Driver& state, CUfunction function, bool Function::*used) {
  if (state.functions.at(function).*used) return;
  state.wait_for_device();
  state.functions.at(function).*used = true;
}

bool polls_or_signals(const ptx::Kernel& kernel) {
  return std::ranges::any_of(kernel.instructions, [](const ptx::Instruction& instruction) {
    using enum ptx::Action;
    return instruction.action == load_volatile || instruction.action == store_volatile ||
           instruction.action == read_clock;
  });
}

Attempt work_of(Driver& state, const Function& function, ptx::Launch launch) {
  if (state.skips_data() && !polls_or_signals(*function.kernel)) return [] { return true; };
  if (state.timeline == nullptr)
    return [&state, run = ptx::Run(function.kernel, launch)]() mutable { return run.resume(state.memory); };
  const auto meter = std::make_shared<TrafficMeter>();
  launch.on_access = std::bind_front(&TrafficMeter::note, meter);
  return
      [&state, meter, launch, history = function.history, run = ptx::Run(function.kernel, launch)]() mutable {
        const bool ended = run.resume(state.memory);
        if (ended) history->remember(launch, meter->traffic());
        return ended;
      };
}

}  // namespace

extern "C" {

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return driver_call(__func__, [&](Driver& state) {
    state.wait_for_device();
    Module loaded{state.current_context(), {}, {}};
    CUmodule& result = pointee(module);
    ptx::Program program = parse_or_explain(&pointee(static_cast<const char*>(image)));
    for (const auto& [name, bytes] : program.variable_bytes) {
      const CUdeviceptr address =
          state.memory.allocate(Kind::variable, bytes, loaded.context->device, loaded.context->handle);
      std::memset(state.memory.find(address)->reach(address, bytes), 0, bytes);
      loaded.variables[name] = address;
    }
    for (auto& [name, kernel] : program.kernels) {
      loaded.functions[name] =
          state.functions.add({loaded.context, std::make_shared<ptx::Kernel>(std::move(kernel))});
    }
    result = state.modules.add(std::move(loaded));
    ++state.counters.modules_loaded;
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return driver_call(__func__, [&](Driver& state) {
    state.wait_for_device();
    for (const auto& entry : state.modules.at(module).variables) state.memory.release(entry.second);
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
    wait_at_first_use(state, *function, &Function::looked_up);
  });
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) {
  return driver_call(__func__, [&](Driver& state) {
    state.current_context();
    const auto& variables = state.modules.at(module).variables;
    const auto found = variables.find(&pointee(name));
    require(found != variables.end(), CUDA_ERROR_NOT_FOUND, "the module has no such variable");
    if (address != nullptr) *address = found->second;
    if (bytes != nullptr) *bytes = state.memory.find(found->second)->bytes;
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned /*shared_bytes*/,
                        CUstream stream, void** parameters, void** extra) {
  return driver_call(__func__, [&](Driver& state) {
    const StreamRef queue = state.stream(stream);
    const Function chosen = state.functions.at(function);
    require(chosen.context == queue.context, CUDA_ERROR_INVALID_HANDLE,
            "the kernel belongs to another context");
    require(extra == nullptr, CUDA_ERROR_NOT_SUPPORTED, "parameters in 'extra' are not simulated");
    const auto on_store = [&state](const Allocation& written, CUdeviceptr address, size_t bytes) {
      if (!written.on_gpu()) {
        state.counters.bytes_to_host += bytes;
      } else {
        state.observe_write(address, bytes);
      }
    };
    const ptx::Launch launch{{grid_x, grid_y, grid_z},
                             {block_x, block_y, block_z},
                             read_parameters(*chosen.kernel, parameters),
                             queue.context->device,
                             on_store};
    check_shape(launch.grid, launch.block);
    if (!queue.stream->capture) wait_at_first_use(state, function, &Function::launched);
    ++state.counters.kernel_launches;
    const Cost cost = cost_of_kernel(chosen.history->expected(launch));
    state.count_engine_use(queue, cost);
    queue.enqueue_lasting(work_of(state, chosen, launch), cost);
  });
}

}  // extern "C"
}  // namespace sim
