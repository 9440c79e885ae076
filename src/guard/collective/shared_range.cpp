#include "guard/collective/shared_range.hpp"

#include <sys/mman.h>

#include "guard/process/failure.hpp"

namespace mpimedic::guard::collective {

direct::Place map_for_now(const direct::Peer& peer, const direct::HostPlace& place) {
  auto* memory = static_cast<std::byte*>(map_shared(peer.file.get(), place.offset, place.size));
  if (memory == nullptr) return nullptr;
  return {memory, [size = place.size](std::byte* mapping) { munmap(mapping, size); }};
}

SharedRange SharedRange::make(direct::Node& node, std::size_t bytes) {
  SharedFile& file = node.file();
  const direct::HostPlace place{file.add(bytes).value_or(0), bytes};
  void* memory = place.offset != 0 ? map_shared(file.descriptor(), place.offset, bytes) : nullptr;
  const auto remove = [&file, place](std::byte* mapping) {
    if (mapping != nullptr) munmap(mapping, place.size);
    if (place.offset != 0) remove_from_shared(file.descriptor(), place.offset, place.size);
  };
  SharedRange range{place, direct::Place(static_cast<std::byte*>(memory), remove)};
  if (memory == nullptr)
    throw Failure(Reason::no_memory,
                  "cannot allocate %zu bytes of host memory to share with the node's other ranks", bytes);
  return range;
}

}  // namespace mpimedic::guard::collective
