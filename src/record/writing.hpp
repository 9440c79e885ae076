// What every writer of records needs. Both are safe in a signal handler.
#pragma once

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <cstdint>
#include <ctime>

namespace mpimedic::record {

// Nanoseconds of the epoch, by which records of different ranks are ordered.
inline std::int64_t epoch_ns() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

// A launcher that is told to abort may drop what it has not yet read. Waits a fraction of a second at most.
inline void wait_until_read(int descriptor) {
  constexpr int patience_ms = 200;
  struct stat output {};
  if (fstat(descriptor, &output) != 0 || !S_ISFIFO(output.st_mode)) return;
  for (int waited = 0; waited < patience_ms; ++waited) {
    int unread = 0;
    if (ioctl(descriptor, FIONREAD, &unread) != 0 || unread == 0) return;
    poll(nullptr, 0, 1);
  }
}

}  // namespace mpimedic::record
