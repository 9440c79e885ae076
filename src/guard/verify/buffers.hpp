// The rules for a call's buffers: the GPU has finished with them, and nothing else uses them until MPI has.
#pragma once

#include <map>
#include <mutex>
#include <unordered_map>

#include "guard/process/call_site.hpp"
#include "guard/verify/contents.hpp"

namespace mpimedic::guard::verify {

// The buffers of one call, or of one persistent request.
struct Use {
  static Use of(const Invocation& invocation, CallSite site);

  // Before MPI gets them. It waits for the GPU, so that MPI then gets what the program has meant.
  void check_that_gpu_has_finished() const;

  struct Part {
    std::string_view parameter;
    Contents contents;
    bool is_written;
  };
  const Call* call = nullptr;
  CallSite site;
  std::vector<Part> parts;
};

class PendingUses {
 public:
  void check_for_overlap(const Use& use);

  // Until `end` of the same request. It holds what the send buffers are now.
  void begin(Handle request, std::shared_ptr<const Use> use);
  // `by` is the call that has completed it, or null if its end is not known.
  void end(Handle request, const Call* by);

 private:
  struct Pending {
    std::shared_ptr<const Use> use;
    std::vector<std::optional<std::size_t>> hashes;  // for each part
    std::vector<std::int64_t> starts;                // of its entries in `receiving_`
  };
  struct Receiving {
    std::int64_t end;
    const Use* use;
  };

  const Use* receiver_within(Interval bytes) const;

  std::mutex mutex_;
  // Operations that complete at once share a handle.
  std::unordered_map<Handle, std::vector<Pending>> by_request_;
  std::map<std::int64_t, Receiving> receiving_;  // by their first addresses, and apart
};

}  // namespace mpimedic::guard::verify
