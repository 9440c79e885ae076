// What a thread's call waits for, worked out by another thread and without calling MPI.
#pragma once

#include <array>
#include <span>

#include "guard/ledger/ledger.hpp"
#include "guard/ledger/thread_calls.hpp"
#include "record/events.hpp"

namespace mpimedic::guard::watch {

using ledger::Communicator;
using ledger::ThreadCall;

struct Pending {
  using Role = record::OperationRole;

  const Call* call = nullptr;  // the one that started it
  Role role = Role::unknown;
  const ledger::Group* group = nullptr;
  int peer = 0;
  int tag = 0;
  std::uint64_t number = 0;
};

// Whether an error handler has jumped out of the call that the thread seems to be in.
bool has_jumped_out(const ThreadCall& thread);

class PendingList {
 public:
  // It may be out of date at once, unless the thread is stuck.
  explicit PendingList(const ThreadCall& thread);

  std::span<const Pending> items() const { return {items_.data(), size_}; }
  bool is_cut_short() const { return cut_short_; }
  // Whether the call returns when any one is done.
  bool any_will_do() const { return any_will_do_; }

 private:
  void add_own(const ThreadCall& thread, const Call& call);
  void add_requests(const ThreadCall& thread, const Call& call);
  void add_request(Handle handle);
  void add(Pending item);

  std::array<Pending, 256> items_{};
  std::size_t size_ = 0;
  bool cut_short_ = false;
  bool any_will_do_ = false;
};

}  // namespace mpimedic::guard::watch
