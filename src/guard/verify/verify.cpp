#include "guard/verify/verify.hpp"

#include "guard/process/failure.hpp"
#include "guard/process/lifetime.hpp"
#include "guard/process/settings.hpp"
#include "guard/verify/buffers.hpp"
#include "guard/verify/collectives.hpp"

namespace mpimedic::guard::verify {
namespace {

struct Verifier {
  PendingUses pending;
  CollectiveHistory collectives;
  std::mutex mutex;
  std::unordered_map<Handle, std::shared_ptr<const Use>> persistent;

  std::shared_ptr<const Use> persistent_use(Handle request) {
    const std::lock_guard lock(mutex);
    const auto found = persistent.find(request);
    return found != persistent.end() ? found->second : nullptr;
  }

  void set_persistent(Handle request, std::shared_ptr<const Use> use) {
    const std::lock_guard lock(mutex);
    use ? void(persistent[request] = std::move(use)) : void(persistent.erase(request));
  }
};

// Asking the loader whose code a caller is takes microseconds, so the answer for the program's own is kept.
CallSite site_of_call() {
  static constinit std::array<std::atomic<std::uintptr_t>, 1024> of_program{};
  const std::uintptr_t caller = ledger::own_call().caller.get();
  std::atomic<std::uintptr_t>& known = of_program[home_of(caller, of_program.size())];
  const CallSite site = CallSite::returning_to(caller);
  if (known != caller && site.inside_mpi()) return CallSite::here();
  known = caller;
  return site;
}

// The others lend MPI memory that the program may go on using.
bool moves_data(const Call& call) {
  return call.buffer_count > 0 &&
         (call.kind == Kind::blocking || call.kind == Kind::nonblocking || call.kind == Kind::persistent);
}

void check_start_of(const Use& use, Verifier& verifier) {
  verifier.pending.check_for_overlap(use);
  use.check_that_gpu_has_finished();
}

void before_own_call(const Invocation& invocation, const ledger::CallRecord& record, Verifier& verifier) {
  const Call& call = *invocation.call;
  const ledger::Communicator* communicator = call.contact == Contact::collective && settings().under_run
                                                 ? ledger::find_communicator(invocation.handle(call.at.comm))
                                                 : nullptr;
  if (communicator != nullptr && communicator->is_agreed.get() && communicator->size.get() > 1)
    verifier.collectives.add(invocation, *communicator, site_of_call());
  if (call.kind != Kind::start) return;
  for (std::size_t i = 0; i < record.request_count(); ++i) {
    if (const auto use = verifier.persistent_use(record.request_before(i))) check_start_of(*use, verifier);
  }
}

void note_started(const Invocation& invocation, const ledger::CallRecord& record, Verifier& verifier) {
  const Roles& at = invocation.call->at;
  for (std::size_t i = 0; i < record.request_count(); ++i) {
    const std::shared_ptr<const Use> use = verifier.persistent_use(record.request_before(i));
    if (!use) continue;
    // Open MPI may give a request another handle as it starts.
    const Handle request =
        abi::load_handle(invocation.pointer(at.request != none ? at.request : at.requests), i);
    verifier.set_persistent(record.request_before(i), nullptr);
    verifier.set_persistent(request, use);
    // Those of one MPI_Startall may overlap each other.
    verifier.pending.check_for_overlap(*use);
    verifier.pending.begin(request, use);
  }
}

// After an error it is not known which have ended.
void note_completed(const Invocation& invocation, const ledger::CallRecord& record, bool has_succeeded,
                    PendingUses& pending) {
  const Roles& at = invocation.call->at;
  const auto end_at = [&](std::size_t position) {
    if (position < record.request_count())
      pending.end(record.request_before(position), has_succeeded ? invocation.call : nullptr);
  };
  if (has_succeeded && at.flag != none && *invocation.pointer<int>(at.flag) == 0) return;
  if (at.polled != none)
    return pending.end(invocation.handle(at.polled), has_succeeded ? invocation.call : nullptr);
  if (has_succeeded && at.index != none) return end_at(*invocation.pointer<int>(at.index));
  if (has_succeeded && at.outcount != none) {
    for (int i = 0; i < *invocation.pointer<int>(at.outcount); ++i)
      end_at(invocation.pointer<int>(at.indices)[i]);
    return;
  }
  for (std::size_t i = 0; i < record.request_count(); ++i) end_at(i);
}

}  // namespace

CheckedCall::CheckedCall(const Invocation& invocation, const ledger::CallRecord& record)
    : invocation_(invocation), record_(record) {
  if (!ledger::is_open() || record.is_inner()) return;
  attempt([&] {
    auto& verifier = immortal<Verifier>();
    const Kind kind = invocation.call->kind;
    if (kind == Kind::request_free || kind == Kind::cancel)
      verifier.pending.end(invocation.handle_at(0, 0), nullptr);
    if (kind == Kind::request_free) verifier.set_persistent(invocation.handle_at(0, 0), nullptr);
    if (invocation.call->contact == Contact::comm_free)
      verifier.collectives.finish(invocation.handle_at(0, 0));
    if (kind == Kind::finalize) verifier.collectives.finish_all();
    before_own_call(invocation, record, verifier);
    if (!moves_data(*invocation.call)) return;
    use_ = std::make_shared<const Use>(Use::of(invocation, site_of_call()));
    if (kind != Kind::persistent) check_start_of(*use_, verifier);
  });
}

CheckedCall::~CheckedCall() {
  if (!ledger::is_open()) return;
  attempt([&] {
    auto& verifier = immortal<Verifier>();
    const Call& call = *invocation_.call;
    if (call.kind == Kind::completion)
      return note_completed(invocation_, record_, has_succeeded_, verifier.pending);
    if (!has_succeeded_ || record_.is_inner()) return;
    if (call.kind == Kind::start) return note_started(invocation_, record_, verifier);
    const Handle no_request = abi::predefined().request_null;
    const Handle request = use_ ? invocation_.handle_at(call.at.request, no_request) : no_request;
    if (request == no_request) return;
    call.kind == Kind::persistent ? verifier.set_persistent(request, std::move(use_))
                                  : verifier.pending.begin(request, std::move(use_));
  });
}

}  // namespace mpimedic::guard::verify
