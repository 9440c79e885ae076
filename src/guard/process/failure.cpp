#include "guard/process/failure.hpp"

#include <cstdarg>
#include <cstdio>

#include "guard/process/call_site.hpp"
#include "guard/process/output.hpp"
#include "record/format.hpp"

namespace mpimedic::guard {
namespace {

std::string_view cause_of(Reason reason) {
  switch (reason) {
    case Reason::strict: return record::cause::strict;
    case Reason::driver: return record::cause::driver;
    case Reason::kernel_fault: return record::cause::gpu_memory_fault;
    case Reason::no_memory: return record::cause::no_memory;
    case Reason::bad_buffer: return record::cause::usage;
    case Reason::unsupported:
    case Reason::bad_count: break;
  }
  return record::cause::unsupported;
}

void report(const Call& call, const Failure& failure) {
  const CallSite site = CallSite::here();
  // A program that ignores errors may repeat this one a million times.
  if (!site.first_time(call.name, static_cast<int>(failure.reason))) return;
  write_record(event::Error{
      .cause = cause_of(failure.reason),
      .call = call.name,
      .text = Line("%s%s: %s", call.name, site.describe_in_this_thread().c_str(), failure.text.data())});
  wait_until_output_is_read();
}

}  // namespace

Failure::Failure(Reason why, const char* format, ...) : reason(why) {
  std::va_list values;
  va_start(values, format);
  std::vsnprintf(text.data(), text.size(), format, values);
  va_end(values);
}

int Failure::error_class() const {
  const abi::ErrorClasses& error = abi::constants().error;
  switch (reason) {
    case Reason::strict:
    case Reason::bad_buffer: return error.buffer;
    case Reason::unsupported: return error.unsupported_operation;
    case Reason::no_memory: return error.no_mem;
    case Reason::bad_count: return error.count;
    case Reason::driver:
    case Reason::kernel_fault: break;
  }
  return error.other;
}

ErrorOwner ErrorOwner::of(const Invocation& invocation) {
  const Roles& at = invocation.call->at;
  if (at.comm != none) return {&pmpi::Comm_call_errhandler, invocation.handle(at.comm)};
  if (at.win != none) return {&pmpi::Win_call_errhandler, invocation.handle(at.win)};
  if (at.fh != none) return {&pmpi::File_call_errhandler, invocation.arguments[at.fh]};
  return {&pmpi::Comm_call_errhandler, abi::predefined().comm_world};
}

ErrorOwner ErrorOwner::heir(const abi::Function& get_handler) const {
  const bool returns = pmpi::error_handler_of(handle, get_handler) == abi::predefined().errors_return;
  return {returns ? nullptr : &pmpi::Comm_call_errhandler, abi::predefined().comm_world};
}

int fail(const Call& call, const ErrorOwner& owner, const Failure& failure) {
  report(call, failure);
  if (owner.raise != nullptr) (*owner.raise)(owner.handle, failure.error_class());
  return failure.error_class();
}

}  // namespace mpimedic::guard
