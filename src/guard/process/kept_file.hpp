// A descriptor that the guard keeps in a process whose descriptors are not its own. The program may write to
// a standard stream that it has closed, and it may close ours and get the number for a file of its own.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace mpimedic::guard {

class KeptFile {
 public:
  KeptFile() = default;
  // Takes it over, for good unless `close` is called.
  explicit KeptFile(int descriptor) : descriptor_(fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) {
    if (descriptor >= 0) ::close(descriptor);
    struct stat status {};
    if (fstat(descriptor_, &status) != 0) return;
    device_ = status.st_dev;
    inode_ = status.st_ino;
  }

  // Negative if it is no longer ours.
  int get() const {
    struct stat now {};
    const bool intact = fstat(descriptor_, &now) == 0 && now.st_dev == device_ && now.st_ino == inode_;
    return intact ? descriptor_ : -1;
  }

  void close() {
    if (get() >= 0) ::close(descriptor_);
    descriptor_ = -1;
  }

 private:
  int descriptor_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
};

}  // namespace mpimedic::guard
