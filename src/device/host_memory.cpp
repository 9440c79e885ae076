#include "device/host_memory.hpp"

#include <link.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

namespace mpimedic::device {
namespace {

using detail::Range;

Range find_static_data() {
  Range data;
  dl_iterate_phdr(
      [](dl_phdr_info* executable, std::size_t, void* result) {
        for (int i = 0; i < executable->dlpi_phnum; ++i) {
          const auto& segment = executable->dlpi_phdr[i];
          if (segment.p_type != PT_LOAD) continue;
          const std::uintptr_t begin = executable->dlpi_addr + segment.p_vaddr;
          *static_cast<Range*>(result) = {begin, begin + segment.p_memsz};
        }
        return 1;
      },
      &data);
  return data;
}

// The kernel puts AT_RANDOM's bytes above the first frame, and maps nothing this close below it.
Range find_main_stack() {
  constexpr std::uintptr_t kept_clear = 8 << 20;
  const std::uintptr_t top = getauxval(AT_RANDOM);
  return {top - std::min(top, kept_clear), top};
}

__attribute__((constructor)) void find_heap() {
  detail::heap_begin = reinterpret_cast<std::uintptr_t>(sbrk(0));
}

}  // namespace

const Range detail::static_data = find_static_data();
const Range detail::main_stack = find_main_stack();

// The kernel reads the signal set before it rejects the invalid operation.
bool cpu_can_read(std::uintptr_t address) {
  constexpr std::size_t kernel_set_size = _NSIG / 8;
  const int saved = errno;
  const long result =
      syscall(SYS_rt_sigprocmask, -1, address - address % kernel_set_size, nullptr, kernel_set_size);
  const bool readable = result != 0 && errno == EINVAL;
  errno = saved;
  return readable;
}

}  // namespace mpimedic::device
