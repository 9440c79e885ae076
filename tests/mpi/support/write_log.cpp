#include "mpi/support/write_log.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "mpi/support/driver.hpp"

namespace mpimedic::test {
namespace {

std::mutex mutex;
std::map<const std::byte*, WriteLog*> logs_by_start;
int writes_left = 0;
std::function<void()> after_last_write;

}  // namespace

WriteLog::WriteLog(const void* start, std::size_t size)
    : start_(static_cast<const std::byte*>(start)), size_(size) {
  static std::once_flag once;
  std::call_once(once, [] { driver::observe_writes(observe); });
  const std::lock_guard lock(mutex);
  logs_by_start[start_] = this;
}

WriteLog::~WriteLog() {
  const std::lock_guard lock(mutex);
  logs_by_start.erase(start_);
}

std::vector<WriteLog::Range> WriteLog::ranges() const {
  const std::lock_guard lock(mutex);
  return ranges_;
}

void WriteLog::clear() {
  const std::lock_guard lock(mutex);
  ranges_.clear();
}

void WriteLog::at_write(int nth, std::function<void()> then) {
  const std::lock_guard lock(mutex);
  writes_left = nth;
  after_last_write = std::move(then);
}

void WriteLog::observe(const void* address, std::size_t bytes, void* /*user*/) {
  const auto* first = static_cast<const std::byte*>(address);
  const std::lock_guard lock(mutex);
  if (std::exchange(writes_left, std::max(writes_left - 1, 0)) == 1) after_last_write();
  const auto after = logs_by_start.upper_bound(first);
  if (after == logs_by_start.begin()) return;
  WriteLog& log = *std::prev(after)->second;
  const std::size_t begin = first - log.start_;
  if (begin < log.size_) log.ranges_.push_back({begin, std::min(begin + bytes, log.size_)});
}

}  // namespace mpimedic::test
