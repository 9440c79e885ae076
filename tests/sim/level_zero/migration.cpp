#include "migration.hpp"

#include <sys/mman.h>

#include <csignal>

#include "level_zero.hpp"

namespace sim {
namespace {

struct sigaction earlier_action;

// False unless it is shared memory.
bool protect(Address address, int protection) {
  const Allocation* found = level_zero().memory.find(address);
  return found != nullptr && found->kind == Kind::managed &&
         mprotect(found->contents, found->bytes, protection) == 0;
}

bool bring_to_host(Address address) {
  // The lock is recursive, and the fault comes from this thread's own access.
  const std::lock_guard lock(level_zero().mutex);
  if (!protect(address, PROT_READ | PROT_WRITE)) return false;
  ++level_zero().migrations_to_host;
  return true;
}

void on_fault(int number, siginfo_t* fault, void* registers) {
  if (fault->si_code == SEGV_ACCERR && bring_to_host(address_of(fault->si_addr))) return;
  if (earlier_action.sa_handler == SIG_DFL || earlier_action.sa_handler == SIG_IGN) {
    sigaction(number, &earlier_action, nullptr);
    raise(number);
  } else if ((earlier_action.sa_flags & SA_SIGINFO) != 0) {
    earlier_action.sa_sigaction(number, fault, registers);
  } else {
    earlier_action.sa_handler(number);
  }
}

}  // namespace

void handle_faults() {
  struct sigaction action {};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, &earlier_action);
}

Work on_device(Work work, Address first, Address second) {
  if (level_zero().settings.cpu_access) return work;
  return [work = std::move(work), first, second] {
    for (const Address address : {first, second}) protect(address, PROT_READ | PROT_WRITE);
    work();
    for (const Address address : {first, second}) protect(address, PROT_NONE);
  };
}

}  // namespace sim
