// GPU memory that is attached to a dynamic window. Origins name it by its address, so its shadow lies at that
// very address, in host pages over the driver's reservation.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "guard/windows/shadow.hpp"

namespace mpimedic::guard {

class Attachment {
 public:
  // Peers see what the memory holds now. Throws a Failure if it cannot have such a shadow.
  explicit Attachment(Interval addresses);
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;
  ~Attachment();

  Interval addresses() const { return addresses_; }

  // As a Shadow's.
  void publish(Interval addresses) const;
  void refresh() const;

 private:
  Attachment() = default;

  Interval addresses_{};
  // A byte has one host copy, and so must have one snapshot: attachments that overlap share their shadows.
  std::vector<std::shared_ptr<Shadow>> shadows_;
};

// Fills the host pages at `address` with other bytes, and sees whether the driver still reads `expected`
// there.
bool driver_ignores_host_pages(std::uintptr_t address, const std::vector<std::byte>& expected);

}  // namespace mpimedic::guard
