// The ways that a call's GPU data can take, and the choice among them.
#pragma once

#include <memory>

#include "guard/route/direct.hpp"
#include "guard/route/staged.hpp"

namespace mpimedic::guard {

struct RouteChoice {
  enum Kind { native, staged, partitioned, direct };

  Kind kind = staged;
  DirectHalves halves{};
  guard::direct::Node* node = nullptr;
};

// For a call with a GPU buffer. It throws if the mode forbids that.
RouteChoice choose_route(const Invocation& invocation, const GpuBuffers& gpu, direct::Node& node);

// The native route: MPI gets the GPU buffers, and nothing is left to do afterwards. `go_on` makes the call.
int pass_through(Invocation& invocation, const GpuBuffers& gpu, int (*go_on)(Invocation&));

// Any of the others.
std::unique_ptr<StagedRoute> open_route(const RouteChoice& choice, Invocation& invocation,
                                        const GpuBuffers& gpu);

}  // namespace mpimedic::guard
