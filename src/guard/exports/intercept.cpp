#include "guard/exports/intercept.hpp"

#include <string_view>

#include "guard/fatal/mpi_error.hpp"
#include "guard/process/activity.hpp"
#include "guard/process/call_site.hpp"
#include "guard/process/lifetime.hpp"
#include "guard/process/output.hpp"
#include "guard/process/outstanding.hpp"
#include "guard/process/settings.hpp"
#include "guard/serve/handlers.hpp"
#include "guard/verify/verify.hpp"
#include "record/format.hpp"
#include "record/lazy_symbol.hpp"

namespace mpimedic::guard {
namespace {

constinit std::array<std::array<record::LazySymbol, 2>, call_count> definitions{};
// The setting, where the quick path can read it at no cost.
constinit ledger::Relaxed<bool> is_verifying;

const record::LazySymbol& definition_for(const Call& call, Entry entry) {
  return definitions[static_cast<std::size_t>(id_of(call))][static_cast<std::size_t>(entry)];
}

// MPI_X goes to the next MPI_X, not to PMPI_X, so that a profiler behind the guard sees the call.
void* find_definition(const Call& call, Entry entry) {
  const char* prefix = entry == Entry::pmpi ? "P" : "";
  if (void* found = abi::next_definition(Line("%s%s", prefix, call.name).c_str())) return found;
  // A persistent collective is the same function under MPI_ and MPIX_.
  const std::string_view name = call.name;
  if (call.kind != Kind::persistent) return nullptr;
  const char* other = name.starts_with("MPIX_") ? "MPI" : "MPIX";
  return abi::next_definition(Line("%s%s%s", prefix, other, name.substr(name.find('_')).data()).c_str());
}

// A reference may have been bound to us, even where there is no MPI to call or to raise an error.
int nothing_to_call(const Call& call) {
  if (call.kind == Kind::gpu_query && call.arity == 0) return 0;
  if (CallSite::here().first_time(call.name, 0)) {
    write_note(Line("%s was called, but no library in this process defines it", call.name));
  }
  return abi::standard.error.other;
}

// Handlers change the arguments, so they get a copy.
[[gnu::noinline]] int general_path(Invocation invocation, ledger::CallRecord* record) {
  invocation.record = record;
  const Call& call = *invocation.call;
  const abi::Library* library = abi::find_library();
  if (library == nullptr) return nothing_to_call(call);
  invocation.next = definition_for(call, invocation.entry).get([&] {
    prepare_unwinder();
    return find_definition(call, invocation.entry);
  });
  if (library->abi == nullptr) {
    activity::announce();
    return invocation.next != nullptr ? invocation.forward() : nothing_to_call(call);
  }
  if (invocation.next == nullptr && call.kind != Kind::gpu_query) return emulate(invocation);
  return serve::dispatch(invocation);
}

// A GPU-aware MPI loads the driver into programs that never use it, so after a thread's first calls only a
// sample of them pays for the question of its context.
bool is_sampled() {
  const std::uint64_t calls = ledger::own_call().calls.get();
  return calls < 4096 || calls % 61 == 0;
}

// A function's first call never does. Requests are tracked without a driver too, by the stand-ins for missing
// functions.
bool goes_straight(const Call& call, const Invocation& invocation) {
  if (invocation.next == nullptr || outstanding.has_deliveries() || is_verifying.get()) return false;
  if (!ledger::is_open()) return true;
  // The call that made or started its request has looked at the driver.
  if (call.kind == Kind::completion) return (outstanding.tracked_requests | outstanding.offers) == 0;
  // Only a buffer is worth looking for a new driver.
  const bool has_driver = call.buffer_count > 0 ? device::driver_loaded() : device::driver_found();
  if (has_driver && !activity::has_used_gpu() && is_sampled()) activity::check_thread_for_gpu_use();
  switch (call.kind) {
    case Kind::blocking:
      if (call.at.status != none && outstanding.offers != 0) return false;
      if (call.pattern != Pattern::none && activity::has_used_gpu() &&
          collective::may_concern_team(call, invocation))
        return false;
      [[fallthrough]];
    case Kind::nonblocking:
    case Kind::persistent: return !has_driver || GpuBuffers::are_surely_none(call, invocation);
    case Kind::start:
    case Kind::request_free: return outstanding.tracked_requests == 0 && !settings().wait_for_gpu;
    case Kind::synchronising:
    case Kind::probe: return true;
    default: return !always_intercepted(call.kind) && !has_driver && outstanding.tracked_requests == 0;
  }
}

template <class Work>
int recorded(const Call& call, const Invocation& invocation, ledger::Caller caller, const Work& work) {
  ledger::CallRecord record(invocation);
  record.enter(call, caller);
  struct Scope {
    const Call& call;
    ledger::CallRecord& record;
    ~Scope() { record.leave(call); }
  };
  const Scope scope{call, record};
  const int result = work(record);
  if (result == abi::success) [[likely]] {
    record.succeeded(call);
  } else if (!record.is_inner()) {
    fatal::note_returned_error(ledger::own_call(), result);
  }
  return result;
}

[[gnu::noinline]] int record_and_serve(const Invocation& invocation, ledger::Caller caller) {
  ledger::open();
  if (invocation.call->kind == Kind::init) is_verifying.set(settings().verify);
  return recorded(*invocation.call, invocation, caller, [&](ledger::CallRecord& record) {
    if (!is_verifying.get()) return general_path(invocation, &record);
    JumpSafe<verify::CheckedCall> checked(invocation, record);
    return checked->finish(general_path(invocation, &record));
  });
}

int record_and_pass_on(const Call& call, Invocation& invocation, ledger::Caller caller) {
  invocation.next = definition_for(call, invocation.entry).if_resolved();
  if (!goes_straight(call, invocation)) [[unlikely]]
    return record_and_serve(invocation, caller);
  return recorded(call, invocation, caller, [&](const ledger::CallRecord& /*record*/) {
    const int result = invocation.forward(call);
    // Another thread may have made something due meanwhile.
    return outstanding.has_deliveries() ? serve::catch_up(invocation, result) : result;
  });
}

}  // namespace

int intercept(Invocation& invocation, std::uintptr_t frame, std::uintptr_t return_address) {
  if (invocation.call->kind == Kind::type_free) return general_path(invocation, nullptr);
  return record_and_pass_on(*invocation.call, invocation, {frame, return_address});
}

template <CallId id>
int intercept_as(Invocation& invocation, std::uintptr_t frame, std::uintptr_t return_address) {
  return record_and_pass_on(call_of(id), invocation, {frame, return_address});
}

#define INSTANTIATE(name) template Interceptor intercept_as<CallId::name>;
MPIMEDIC_FREQUENT_CALLS(INSTANTIATE)
#undef INSTANTIATE

int serve_as(const Invocation& original, CallId call, Entry entry, const Arguments& arguments) {
  return general_path({call, entry, arguments}, original.record);
}

}  // namespace mpimedic::guard
