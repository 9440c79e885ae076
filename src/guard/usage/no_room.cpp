#include "guard/usage/no_room.hpp"

#include <sys/statvfs.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "guard/process/hash.hpp"
#include "guard/process/output.hpp"

namespace mpimedic::guard::usage {
namespace {

// The hashes of the files that have been told of.
constinit std::array<std::atomic<std::uint64_t>, 4> told_files{};
// A program that ignores the error may repeat it a million times.
constinit std::atomic<int> failures_left{256};

bool is_news(std::string_view file) {
  const std::uint64_t hash = Digest().add(file).value();
  for (std::atomic<std::uint64_t>& slot : told_files) {
    if (std::uint64_t earlier = 0; slot.compare_exchange_strong(earlier, hash) || earlier == hash)
      return earlier == 0;
  }
  return false;
}

}  // namespace

void note_failed_write(int descriptor) {
  const int error = errno;
  if ((error != ENOSPC && error != EDQUOT) || run_id() == nullptr || failures_left <= 0) return;
  --failures_left;
  record::FixedText<64> link;
  link.append("/proc/self/fd/");
  record::write_value(link, descriptor);
  std::array<char, 512> path{};
  const ssize_t size = readlink(link.view().data(), path.data(), path.size());
  const std::string_view file(path.data(), size > 0 ? size : 0);
  // MPIs try how much shared memory there is, and do with less.
  if (file.starts_with('/') && !record::starts_with_any(file, {"/dev/shm/", "/proc/", "/sys/"}) &&
      is_news(file)) {
    struct statvfs room {};
    const bool is_known = fstatvfs(descriptor, &room) == 0 && !file.starts_with("/dev/");
    write_record(event::NoRoom{error == EDQUOT,
                               is_known ? std::optional(room.f_bavail * room.f_frsize) : std::nullopt, file});
  }
  errno = error;
}

}  // namespace mpimedic::guard::usage
