#include "probe/fault_trap.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "record/text.hpp"

namespace mpimedic::probe {
namespace {

struct Range {
  std::uintptr_t begin = 0, end = 0;
  std::atomic<bool> open{false};

  bool protect(int access) const {
    return mprotect(reinterpret_cast<void*>(begin), end - begin, access) == 0;
  }
};

constinit std::array<Range, 2 * record::memories.size()> trapped_ranges{};
constinit std::array<Range, 2> managed_ranges{};
constinit std::array<void*, 8> fault_frames{};
struct sigaction action_before_trap {};

void on_fault(int signal, siginfo_t* fault, void* context) {
  const auto address = reinterpret_cast<std::uintptr_t>(fault->si_addr);
  // Level Zero's handler brings shared memory to the host.
  const auto holds_fault = [address](const Range& range) {
    return address >= range.begin && address < range.end;
  };
  if ((action_before_trap.sa_flags & SA_SIGINFO) != 0 && std::ranges::any_of(managed_ranges, holds_fault))
    return action_before_trap.sa_sigaction(signal, fault, context);
  for (Range& range : trapped_ranges) {
    if (fault->si_code != SEGV_ACCERR || !holds_fault(range)) continue;
    if (!range.protect(PROT_READ | PROT_WRITE)) break;
    range.open = true;
    backtrace(fault_frames.data(), fault_frames.size());
    return;
  }
  sigaction(SIGSEGV, &action_before_trap, nullptr);
  // A fault repeats itself, but a signal that was sent does not.
  if (fault->si_code <= 0) raise(SIGSEGV);
}

// The first frames are this handler's, the kernel's and usually memcpy's.
std::string faulting_library() {
  for (std::size_t frame = 1; frame < fault_frames.size(); ++frame) {
    Dl_info object{};
    if (dladdr(fault_frames[frame], &object) == 0) continue;
    const std::string_view name = record::file_name(object.dli_fname);
    if (!name.starts_with("libc.") && !name.starts_with("libpthread") && !name.starts_with("linux-"))
      return std::string(name);
  }
  return "MPI";
}

}  // namespace

void set_fault_trap(const Buffers& buffers) {
  const auto page = static_cast<std::uintptr_t>(getpagesize());
  Range* range = trapped_ranges.data();
  for (const record::Memory memory : record::memories) {
    if (memory == record::Memory::host || !buffers.in(memory).exists()) continue;
    if (memory == record::Memory::managed) range = managed_ranges.data();
    for (const Buffer* buffer : {&buffers.in(memory).send, &buffers.in(memory).receive}) {
      const auto address = reinterpret_cast<std::uintptr_t>(buffer->address());
      range->begin = address / page * page;
      range->end = (address + buffer->bytes()) / page * page;
      ++range;
    }
  }
  // Its first call loads a library, which a signal handler must not.
  backtrace(fault_frames.data(), fault_frames.size());
  struct sigaction action {};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, &action_before_trap);
}

std::optional<std::string> take_trapped_fault() {
  bool trapped = false;
  for (Range& range : trapped_ranges) {
    if (!range.open.exchange(false)) continue;
    trapped = true;
    range.protect(PROT_NONE);
  }
  return trapped ? std::optional(faulting_library()) : std::nullopt;
}

}  // namespace mpimedic::probe
