// Host memory that other ranks can map: a file without a name, which ends with the last process that has it.
// No offset is used twice, so what a peer still maps is never another block.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "guard/process/kept_file.hpp"

namespace mpimedic::guard {

class SharedFile {
 public:
  // A negative descriptor if the system refuses. It stays open for good.
  SharedFile();

  int descriptor() const { return file_.get(); }

  // The offset of so many new bytes, which are zero.
  std::optional<std::int64_t> add(std::size_t bytes);
  void remove(std::int64_t offset, std::size_t bytes) const;

 private:
  KeptFile file_;
  std::atomic<std::int64_t> size_{0};
};

// Of this process's file or a peer's, in place of the pages at `over` if that is given. Null on failure.
void* map_shared(int descriptor, std::int64_t offset, std::size_t bytes, void* over = nullptr);

}  // namespace mpimedic::guard
