// The peers' memory as this process sees it. Mapping and pinning cost far more than a copy, so both are kept.
#pragma once

#include <cstddef>
#include <memory>

#include "guard/direct/node.hpp"

namespace mpimedic::guard::direct {

// Where a message's first byte goes. The memory stays mapped while this is held. Null if it cannot be
// reached.
using Place = std::shared_ptr<std::byte>;

// For a copy from `near`.
Place place_on_host(const Peer& peer, const Offer& offer, const device::Allocation& near);
Place place_on_gpu(const Peer& peer, const Offer& offer, const device::Allocation& near);

// Lets go of the GPU memory that the peer no longer offers.
void close_stale_mappings(const Peer& peer, const device::Allocation& near);

}  // namespace mpimedic::guard::direct
