// Host pages at the addresses of GPU memory.
//
// The GPU has page tables of its own. In the process, the driver only reserves its addresses with an empty,
// inaccessible mapping, which can give way to host pages for a while. These are known by their name in
// /proc/self/maps, since the driver may unmap them at any time, and the addresses may then be anyone's.
#pragma once

#include <cstdint>

namespace mpimedic::device {

// These two take whole pages. The caller keeps two threads from working on the same ones.

// Pages that are overlaid already keep their contents. Gives null, or why it could not do them all.
const char* overlay(std::uintptr_t begin, std::uintptr_t end);
// Puts the reservation back wherever the overlay still is.
void remove_overlay(std::uintptr_t begin, std::uintptr_t end);

bool may_be_overlaid(std::uintptr_t address);

}  // namespace mpimedic::device
