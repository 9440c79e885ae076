#include "guard/exports/entry.hpp"

#include <string_view>

#include "guard/exports/missing_calls.hpp"
#include "guard/process/activity.hpp"
#include "guard/process/call_site.hpp"
#include "guard/process/output.hpp"
#include "guard/serve/dispatch.hpp"
#include "record/format.hpp"

namespace mpimedic::guard {
namespace {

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

void* next_for(CallId call, Entry entry) {
  return detail::definition_of(call, entry).get([&] {
    prepare_unwinder();
    return find_definition(call_of(call), entry);
  });
}

// A program that tests for a name finds ours, even where there is no MPI to call or to raise an error.
int nothing_to_call(const Call& call) {
  if (call.kind == Kind::gpu_query && call.arity == 0) return 0;
  if (CallSite::here().first_time(call.name, 0)) {
    write_record(record::event::note, {},
                 Line("%s was called, but no library in this process defines it", call.name));
  }
  return abi::standard.error.other;
}

}  // namespace

int enter(CallId call, Entry entry, const Arguments& arguments) {
  const abi::Library* library = abi::find_library();
  if (library == nullptr) return nothing_to_call(call_of(call));
  Invocation invocation{&call_of(call), entry, next_for(call, entry), arguments};
  if (library->abi == nullptr) {
    activity::announce();
    return invocation.next != nullptr ? invocation.forward() : nothing_to_call(*invocation.call);
  }
  if (invocation.next == nullptr && invocation.call->kind != Kind::gpu_query) return emulate(invocation);
  return serve::dispatch(invocation);
}

int leave(CallId call, Entry entry, const Arguments& arguments, int result) {
  return serve::catch_up({&call_of(call), entry, nullptr, arguments}, result);
}

}  // namespace mpimedic::guard
