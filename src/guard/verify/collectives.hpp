// Tells `run` enough of this rank's collective calls to compare them with the other ranks'.
#pragma once

#include <mutex>
#include <string>
#include <unordered_map>

#include "guard/ledger/ledger.hpp"
#include "guard/process/call_site.hpp"

namespace mpimedic::guard::verify {

class CollectiveHistory {
 public:
  // Before the call, which may never return.
  void add(const Invocation& invocation, const ledger::Communicator& communicator, CallSite site);
  void finish(Handle communicator);
  void finish_all();

 private:
  struct History {
    std::uint64_t id = 0, count = 0, hash = 0;
    std::array<std::uint64_t, 3> recent{};
    // What has followed some recent calls, as an item of a list of event::Agreement.
    std::unordered_map<std::uint64_t, std::string> expected;
  };

  std::mutex mutex_;
  std::unordered_map<Handle, History> by_communicator_;
};

}  // namespace mpimedic::guard::verify
