#include "guard/crash/incident.hpp"
#include "device/self_test.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "guard/crash/threads.hpp"
#include "guard/ledger/ledger.hpp"
#include "guard/ledger/thread_calls.hpp"
#include "guard/process/activity.hpp"
#include "guard/process/launch_key.hpp"
#include "guard/process/output.hpp"
#include "record/writing.hpp"

namespace mpimedic::guard::crash {
namespace {

// With none, on another processor, the diagnosis has no backtrace.
record::Registers registers_of([[maybe_unused]] const mcontext_t& context) {
  record::Registers registers;
#if defined(__x86_64__)
  for (const int index : {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
                          REG_R9, REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP}) {
    registers.values[registers.count++] = context.gregs[index];
  }
  registers.program_counter = context.gregs[REG_RIP];
#elif defined(__aarch64__)
  for (const auto value : context.regs) registers.values[registers.count++] = value;
  registers.values[registers.count++] = context.sp;
  registers.program_counter = context.pc;
#elif defined(__powerpc64__)
  for (; registers.count < 32; ++registers.count)
    registers.values[registers.count] = context.gp_regs[registers.count];
  registers.program_counter = context.gp_regs[32];
  registers.link = context.gp_regs[36];
#endif
  return registers;
}

record::CallName name_from(std::string_view text) {
  record::CallName name{};
  text.copy(name.data(), name.size() - 1);
  return name;
}

class NearestBuffer {
 public:
  explicit NearestBuffer(std::uintptr_t fault) : fault_(fault) {}

  void consider(const Call& call, const Buffer& buffer, Word pointer, Word count, bool of_request) {
    // A vector load may start a little before the buffer.
    constexpr std::uintptr_t alignment = 64;
    const auto address = static_cast<std::uintptr_t>(pointer);
    if (address / alignment > fault_ / alignment || (best_.call[0] != '\0' && address <= best_.address))
      return;
    // This may be a rank on which MPI ignores it.
    if (address == 0 && buffer.ranks != Ranks::all) return;
    const bool counted = buffer.shape == Shape::single && buffer.count != none;
    const std::int64_t elements = !counted ? 0 : buffer.wide_count ? count : static_cast<int>(count);
    if (counted && elements <= 0) return;
    best_ = {address, static_cast<std::uint64_t>(elements), name_from(call.name),
             name_from(call.parameter(buffer.pointer)), of_request};
  }

  const record::MpiBuffer& best() const { return best_; }

 private:
  std::uintptr_t fault_;
  record::MpiBuffer best_;
};

// Any call may be the one in which MPI gets to an earlier request's buffer.
record::MpiBuffer nearest_buffer(const ledger::ThreadCall& thread, std::uintptr_t fault) {
  NearestBuffer nearest(fault);
  const Call& call = *thread.call.get();
  for (const Buffer& buffer : call.buffers()) {
    nearest.consider(call, buffer, thread.argument(buffer.pointer),
                     buffer.count != none ? thread.argument(buffer.count) : 0, false);
  }
  ledger::for_each_request([&](const ledger::Request& request) {
    const Call* maker = request.call.get();
    if (maker != nullptr && maker->contact == Contact::message)
      nearest.consider(*maker, maker->buffers().back(), request.buffer.get(), request.count.get(), true);
  });
  return nearest.best();
}

}  // namespace

Fault Fault::of(const siginfo_t& info, const ucontext_t& context) {
  Fault fault{.signal = info.si_signo,
              .code = info.si_code,
              .time_ns = record::epoch_ns(),
              .registers = registers_of(context.uc_mcontext)};
  if (fault.is_synchronous()) {
    fault.address = reinterpret_cast<std::uintptr_t>(info.si_addr);
  } else {
    fault.sender = info.si_pid;
  }
  return fault;
}

record::Incident incident_of(const Fault& fault) {
  record::Incident incident;
  incident.rank = own_rank();
  incident.launch = launch_key();
  incident.is_child_of_rank = is_child_of_rank();
  incident.process = getpid();
  incident.thread = static_cast<pid_t>(syscall(SYS_gettid));
  incident.signal = fault.signal;
  incident.code = fault.code;
  incident.sender = fault.sender;
  incident.address = fault.address;
  incident.time_ns = fault.time_ns;
  incident.registers = fault.registers;
  incident.stack_top = own_stack().top;
  incident.stack_size = own_stack().size;
  if (const ledger::ThreadCall* thread = ledger::own_call_if_any(); thread != nullptr && thread->inside()) {
    incident.call = name_from(thread->call.get()->name);
    incident.buffer = nearest_buffer(*thread, fault.address);
  }
  incident.claimed_gpus = activity::claimed_gpus();
  incident.passed_gpus = activity::passed_gpus();
  incident.cannot_stage = device::any_self_test_has_failed();
  incident.used_gpus = activity::used_gpus();
  return incident;
}

}  // namespace mpimedic::guard::crash
