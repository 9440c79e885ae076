// How this rank's messages travel, as its descriptors show it. No MPI has a call that tells.
#pragma once

#include <string>
#include <string_view>

namespace mpimedic::guard::usage {

struct Network {
  static Network now();

  std::string connections;  // the items of a list of event::Connection
  // The name of a network that is faster than TCP, or nothing.
  std::string_view opened, at_hand;
};

}  // namespace mpimedic::guard::usage
