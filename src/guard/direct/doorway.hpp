// How a rank hands its shared file to another rank of the node, which need not be listening at that moment.
// The sockets are abstract, so a killed rank leaves nothing, and each end checks that the other is its own
// user.
#pragma once

#include <cstdint>
#include <optional>

#include "guard/process/kept_file.hpp"

namespace mpimedic::guard::direct {

class Doorway {
 public:
  struct Visitor {
    int rank;
    KeptFile file;
  };

  // Whether this rank can now be reached.
  bool open(std::uint64_t job, int rank);
  void close() { listener_.close(); }

  // False if that rank is on another node, has no guard or no --direct, or has not started yet.
  bool hand_over(int file, int rank) const;
  // This does not wait for one.
  std::optional<Visitor> next_visitor() const;

 private:
  std::uint64_t job_ = 0;
  int rank_ = 0;
  KeptFile listener_;
};

}  // namespace mpimedic::guard::direct
