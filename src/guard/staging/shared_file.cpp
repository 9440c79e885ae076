#include "guard/staging/shared_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

namespace mpimedic::guard {

SharedFile::SharedFile() : file_(memfd_create("mpimedic-direct", MFD_CLOEXEC)) {
  if (const int file = descriptor(); file >= 0) fchmod(file, S_IRUSR | S_IWUSR);
}

std::optional<std::int64_t> SharedFile::add(std::size_t bytes) {
  const std::int64_t page = getpagesize();
  const std::int64_t length = (static_cast<std::int64_t>(bytes) + page - 1) / page * page;
  const std::int64_t offset = size_.fetch_add(length);
  // Past this limit the kernel would kill the process.
  rlimit file_size{};
  if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && static_cast<rlim_t>(offset + length) > file_size.rlim_cur)
    return std::nullopt;
  // The pages are taken now, so that a lack of memory is not a SIGBUS later.
  return fallocate(descriptor(), 0, offset, length) == 0 ? std::optional(offset) : std::nullopt;
}

void SharedFile::remove(std::int64_t offset, std::size_t bytes) const {
  fallocate(descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, static_cast<off_t>(bytes));
}

void* map_shared(int descriptor, std::int64_t offset, std::size_t bytes, void* over) {
  const int flags = over != nullptr ? MAP_SHARED | MAP_FIXED : MAP_SHARED;
  void* memory = mmap(over, bytes, PROT_READ | PROT_WRITE, flags, descriptor, offset);
  if (memory == MAP_FAILED) return nullptr;
  madvise(memory, bytes, MADV_DONTFORK);
  return memory;
}

}  // namespace mpimedic::guard
