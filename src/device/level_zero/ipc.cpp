#include "device/level_zero/ipc.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>

namespace mpimedic::device::level_zero {
namespace {

// Older C libraries do not name them. They have these numbers on every architecture that we build for.
constexpr long call_pidfd_open = 434;
constexpr long call_pidfd_getfd = 438;

// 0 if it is not open.
std::uint64_t inode_of(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

// A handle's descriptor stays open until the memory is freed. Half of them are left to the program,
// and so is a standard one that it has closed.
bool has_descriptors_to_spare() {
  const int lowest_free = open("/", O_PATH | O_CLOEXEC);
  if (lowest_free < 0) return false;
  close(lowest_free);
  rlimit limit{};
  return lowest_free > STDERR_FILENO && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         static_cast<rlim_t>(lowest_free) < limit.rlim_cur / 2;
}

// Negative if that is not allowed.
int copy_descriptor(int process, int descriptor) {
  const auto owner = static_cast<int>(syscall(call_pidfd_open, process, 0));
  if (owner < 0) return owner;
  const auto copy = static_cast<int>(syscall(call_pidfd_getfd, owner, descriptor, 0));
  close(owner);
  return copy;
}

// Newer drivers fetch the descriptor by themselves. They write the owner's id after it and an offset.
bool names_its_owner(const IpcHandle& handle, int owner) { return handle.words[4] == owner; }

}  // namespace

std::optional<SharedAllocation> export_memory(const Allocation& allocation, const Gpu& gpu) {
  IpcHandle handle{};
  if (allocation.kind != MemoryKind::device || allocation.id == 0 || !has_descriptors_to_spare() ||
      ipc_export.try_call(gpu.its_driver().context(), allocation.begin, &handle) != success)
    return std::nullopt;
  const SharedAllocation shared{.handle = std::bit_cast<decltype(SharedAllocation::handle)>(handle),
                                .vendor = record::GpuVendor::intel,
                                .bytes = allocation.end - allocation.begin,
                                .owner = getpid(),
                                .inode = inode_of(handle.words[0])};
  return shared.inode != 0 ? std::optional(shared) : std::nullopt;
}

// By now the number may stand for another file, or the owner's id for another process.
std::uintptr_t import_memory(const SharedAllocation& shared, const Gpu& gpu) {
  auto handle = std::bit_cast<IpcHandle>(shared.handle);
  const int descriptor = copy_descriptor(shared.owner, handle.words[0]);
  if (descriptor < 0) return 0;
  if (!names_its_owner(handle, shared.owner)) handle.words[0] = descriptor;
  std::uintptr_t address = 0;
  const bool is_open =
      inode_of(descriptor) == shared.inode &&
      ipc_open.try_call(gpu.its_driver().context(), gpu.handle, handle, 0, &address) == success;
  close(descriptor);
  return is_open ? address : 0;
}

}  // namespace mpimedic::device::level_zero
