#include "shared_contents.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <string>
#include <utility>

#include "../control.hpp"
#include "descriptor.hpp"
#include "error.hpp"
#include "vendor.hpp"

namespace sim {
namespace {

struct Header {
  pthread_mutex_t lock;
  IpcName name;
};

size_t header_bytes(size_t bytes) {
  return round_up(sizeof(Header) + bytes / kPoisonPieceBytes + 1, kHostPageBytes);
}

size_t file_bytes(size_t bytes) { return header_bytes(bytes) + bytes; }

std::string file_prefix() { return std::string(vendor().label) + "-ipc-"; }

std::string file_name(const IpcName& name) { return file_prefix() + std::to_string(name.token) + "."; }

std::string path_of(const std::string& process, int descriptor) {
  return "/proc/" + process + "/fd/" + std::to_string(descriptor);
}

// The number may stand for any other file by now, which must not be opened: then this gives -1.
int open_if_named(pid_t process, int descriptor, const std::string& start_of_name) {
  const Descriptor found(open(path_of(std::to_string(process), descriptor).c_str(), O_PATH | O_CLOEXEC));
  const std::string path = path_of("self", found.number);
  char target[128] = {};
  if (readlink(path.c_str(), target, sizeof target - 1) <= 0 ||
      !std::string_view(target).starts_with("/memfd:" + start_of_name))
    return -1;
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  require(file >= 0, kMapFailed, "the handle's memory cannot be opened");
  return file;
}

rlim_t limit_of(int resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

}  // namespace

SharedContents::SharedContents(size_t bytes, int device) : name_{0, bytes, getpid(), -1, device} {
  // Past this limit the kernel would kill the process.
  require(file_bytes(bytes) <= limit_of(RLIMIT_FSIZE), kOutOfMemory,
          "shared memory counts as a file, and `ulimit -f` is too low");
  require(getrandom(&name_.token, sizeof name_.token, 0) > 0, kOperatingSystem, "no random bytes");
  // A program may reopen a standard stream that it has closed.
  const Descriptor lowest(memfd_create(file_name(name_).c_str(), MFD_CLOEXEC));
  Descriptor file(fcntl(lowest.number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  require(file.number >= 0 && std::cmp_less(file.number, limit_of(RLIMIT_NOFILE) / 2), kOutOfMemory,
          "each shared allocation needs a descriptor, and half of all are in use");
  require(ftruncate(file.number, static_cast<off_t>(file_bytes(bytes))) == 0, kOutOfMemory,
          "the host has no memory left");
  map(file.number);
  name_.descriptor = own_file_ = std::exchange(file.number, -1);
  std::memcpy(mapping_ + offsetof(Header, name), &name_, sizeof name_);

  pthread_mutexattr_t kind;
  pthread_mutexattr_init(&kind);
  pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(reinterpret_cast<pthread_mutex_t*>(mapping_), &kind);
  pthread_mutexattr_destroy(&kind);
}

SharedContents::SharedContents(const IpcName& name) : name_(name) {
  const Descriptor file(open_if_named(name.process, name.descriptor, file_name(name)));
  if (file.number < 0) {
    require(access(("/proc/" + std::to_string(name.process) + "/exe").c_str(), F_OK) == 0, kInvalidHandle,
            "the handle's process has ended");
    map(-1);
    return;
  }
  require(std::cmp_equal(lseek(file.number, 0, SEEK_END), file_bytes(name.bytes)), kMapFailed,
          "the handle's memory cannot be opened");
  map(file.number);
}

SharedContents::SharedContents(const OpenFile& held) {
  const Descriptor file(open_if_named(held.process, held.descriptor, file_prefix()));
  Header header{};
  require_argument(file.number >= 0 && pread(file.number, &header, sizeof header, 0) == sizeof header,
                   "the handle's descriptor is not that of device memory");
  name_ = header.name;
  map(file.number);
}

SharedContents::~SharedContents() {
  munmap(mapping_, file_bytes(name_.bytes));
  if (own_file_ >= 0) close(own_file_);
}

void SharedContents::map(int file) {
  const int flags = file >= 0 ? MAP_SHARED : MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE;
  void* start = mmap(nullptr, file_bytes(name_.bytes), PROT_READ | PROT_WRITE, flags, file, 0);
  require(start != MAP_FAILED, kMapFailed, "the host has no address space left");
  mapping_ = static_cast<std::byte*>(start);
}

std::byte* SharedContents::data() const { return mapping_ + header_bytes(name_.bytes); }

void SharedContents::touch(size_t piece) const {
  auto* lock = reinterpret_cast<pthread_mutex_t*>(mapping_);
  if (pthread_mutex_lock(lock) == EOWNERDEAD) pthread_mutex_consistent(lock);
  std::byte& touched = mapping_[sizeof(Header) + piece];
  if (touched == std::byte{0}) {
    const size_t start = piece * kPoisonPieceBytes;
    std::memset(data() + start, kSimPoison, std::min(kPoisonPieceBytes, name_.bytes - start));
    touched = std::byte{1};
  }
  pthread_mutex_unlock(lock);
}

}  // namespace sim
