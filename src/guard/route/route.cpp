#include "guard/route/route.hpp"

#include <algorithm>

#include "guard/process/activity.hpp"
#include "guard/process/failure.hpp"
#include "guard/process/lifetime.hpp"
#include "guard/process/settings.hpp"
#include "guard/route/proofs.hpp"

namespace mpimedic::guard {

RouteChoice choose_route(const Invocation& invocation, const GpuBuffers& gpu, direct::Node& node) {
  const Call& call = *invocation.call;
  const record::GpuMode mode = settings().mode;
  if (mode == record::GpuMode::strict) {
    const std::string_view argument = call.parameter(call.buffers()[gpu.first()].pointer);
    throw Failure(Reason::strict, "%.*s is %s memory, which --gpu=strict forbids",
                  static_cast<int>(argument.size()), argument.data(), name_of(gpu.memory[gpu.first()]->kind));
  }
  if (mode == record::GpuMode::native || (mode == record::GpuMode::automatic && is_proven(invocation, gpu)))
    return {RouteChoice::native};
  if (std::ranges::any_of(gpu.memory, [](const auto& memory) { return memory && !can_copy(*memory); }))
    return {RouteChoice::native};
  if (settings().tell_setup) tell_setup_key(gpu);
  if (call.kind == Kind::partitioned) return {RouteChoice::partitioned};
  const DirectHalves halves = DirectHalves::of(invocation, gpu, node);
  return {halves.send || halves.receive ? RouteChoice::direct : RouteChoice::staged, halves, &node};
}

// A profiler, or MPI itself, may pass the buffer through our wrappers again. It counts once.
int pass_through(Invocation& invocation, const GpuBuffers& gpu, int (*go_on)(Invocation&)) {
  static constinit thread_local bool inside = false;
  if (inside) return invocation.forward();
  struct Scope {
    ~Scope() { inside = false; }
  };
  for (const std::optional<device::Allocation>& memory : gpu.memory) {
    if (memory) wait_for_gpu_if_asked(&*memory);
  }
  activity::count_native_call(*invocation.call, *gpu.memory[gpu.first()]);
  inside = true;
  const JumpSafe<Scope> scope;
  return go_on(invocation);
}

std::unique_ptr<StagedRoute> open_route(const RouteChoice& choice, Invocation& invocation,
                                        const GpuBuffers& gpu) {
  if (choice.kind == RouteChoice::direct)
    return std::make_unique<DirectRoute>(invocation, gpu, choice.halves, *choice.node);
  if (choice.kind == RouteChoice::partitioned) return std::make_unique<PartitionedRoute>(invocation, gpu);
  return std::make_unique<StagedRoute>(invocation, gpu);
}

}  // namespace mpimedic::guard
