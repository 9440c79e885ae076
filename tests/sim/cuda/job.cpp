#include "job.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../core/descriptor.hpp"

namespace sim {

bool Job::take_compute_engine(CUdevice device) {
  const pid_t self = getpid();
  const pid_t last = last_compute_user[device].exchange(self);
  return last != 0 && last != self;
}

Job* job_in_file(const char* path, bool with_timeline) {
  const off_t bytes = with_timeline ? sizeof(Job) : sizeof(Job::last_compute_user);
  const Descriptor file(open(path, O_RDWR | O_CLOEXEC));
  struct stat facts {};
  if (fstat(file.number, &facts) != 0 || !S_ISREG(facts.st_mode)) return nullptr;
  if (facts.st_size != bytes && (facts.st_size != 0 || ftruncate(file.number, bytes) != 0)) return nullptr;
  const int flags = MAP_SHARED | (with_timeline ? MAP_POPULATE : 0);
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, file.number, 0);
  return start == MAP_FAILED ? nullptr : static_cast<Job*>(start);
}

}  // namespace sim
