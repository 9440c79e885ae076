#include "guard/process/bookmarks.hpp"

#include <pthread.h>

#include <array>
#include <atomic>
#include <ctime>

#include "device/device.hpp"
#include "guard/process/blocked_signals.hpp"

namespace mpimedic::guard {
namespace {

// None is ever unloaded, since another thread may be reading it. So each serves once, after ever more
// questions, and not at all if the process has it already.
struct Bookmark {
  std::uint64_t questions;
  const char* file;
};
constinit std::array bookmarks{Bookmark{1 << 10, "libBrokenLocale.so.1"}, Bookmark{1 << 15, "libanl.so.1"},
                               Bookmark{1 << 20, "libutil.so.1"}};

constinit std::atomic<std::uint64_t> loader_questions{0};

// On a thread of its own: dlopen waits for other threads' constructors, which may be waiting for the caller.
// The caller still gives it a while, since a fork during a dlopen would harm the child.
void set_bookmark(Bookmark& bookmark) {
  constexpr auto load = +[](void* due) -> void* {
    device::watch_for_driver(device::hold_from_beside_libc(static_cast<Bookmark*>(due)->file));
    return nullptr;
  };
  pthread_t thread{};
  if (const BlockedSignals blocked; pthread_create(&thread, nullptr, load, &bookmark) != 0) return;
  timespec deadline{};
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += 1;
  if (pthread_timedjoin_np(thread, nullptr, &deadline) != 0) pthread_detach(thread);
}

}  // namespace

bool driver_loaded_by_now() {
  if (device::surely_absent()) return false;
  if (device::driver_loaded()) return true;
  if (loader_questions.load(std::memory_order_relaxed) >= bookmarks.back().questions) return false;
  const std::uint64_t asked = loader_questions.fetch_add(1, std::memory_order_relaxed) + 1;
  for (Bookmark& bookmark : bookmarks) {
    if (bookmark.questions == asked) set_bookmark(bookmark);
  }
  return false;
}

}  // namespace mpimedic::guard
