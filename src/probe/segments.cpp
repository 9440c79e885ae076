#include "probe/segments.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <cstdlib>

#include "record/probe_protocol.hpp"

namespace mpimedic::probe {
namespace {

constinit const Channel* segment_channel = nullptr;

void report_segment(std::string_view name) {
  if (segment_channel != nullptr) segment_channel->say(record::probe::Segment{std::string(name)});
}

}  // namespace

void report_segments_to(const Channel& channel) { segment_channel = &channel; }

}  // namespace mpimedic::probe

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved
extern "C" int shm_open(const char* name, int flags, mode_t mode) {
  const int segment = reinterpret_cast<decltype(&shm_open)>(dlsym(RTLD_NEXT, "shm_open"))(name, flags, mode);
  // Without O_EXCL it may be another job's.
  if (segment >= 0 && (flags & O_CREAT) != 0 && (flags & O_EXCL) != 0) mpimedic::probe::report_segment(name);
  return segment;
}

extern "C" int mkstemp(char* path) {
  constexpr std::string_view directory = "/dev/shm/";
  const int file = mkostemp(path, 0);
  if (file >= 0 && std::string_view(path).starts_with(directory))
    mpimedic::probe::report_segment(path + directory.size());
  return file;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
