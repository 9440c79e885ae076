// The space for buffered sends. Its contents are MPI's alone, so host memory stands in with no copy.
#include <map>
#include <mutex>

#include "guard/process/activity.hpp"
#include "guard/process/immortal.hpp"
#include "guard/serve/handlers.hpp"

namespace mpimedic::guard::serve {
namespace {

struct StandIns {
  struct StandIn {
    HostBlock block;
    void* original;
  };

  std::mutex mutex;
  std::map<void*, StandIn> by_address;

  void* add(void* original, std::size_t bytes) {
    HostBlock block = host_pool().take_pageable(bytes);
    void* address = block.data();
    const std::lock_guard lock(mutex);
    by_address[address] = {std::move(block), original};
    return address;
  }

  // The address that the program knows.
  void* remove(void* address) {
    const std::lock_guard lock(mutex);
    const auto node = by_address.extract(address);
    return node.empty() ? address : node.mapped().original;
  }
};

}  // namespace

int buffer_attach(Invocation& invocation) {
  const Buffer& space = invocation.call->buffers().front();
  void* stand_in = immortal<StandIns>().add(invocation.pointer(space.pointer),
                                            invocation.number(space.count, space.wide_count));
  activity::count_staged_call();
  invocation.set(space.pointer, stand_in);
  const int result = invocation.forward();
  if (result != abi::success) immortal<StandIns>().remove(stand_in);
  return result;
}

int buffer_detach(Invocation& invocation) {
  const int result = invocation.forward();
  void** address = invocation.pointer<void*>(static_cast<Index>(invocation.call->at.size_addr - 1));
  if (result == abi::success && address != nullptr) *address = immortal<StandIns>().remove(*address);
  return result;
}

}  // namespace mpimedic::guard::serve
