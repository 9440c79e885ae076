#include "mpi/support/write_log.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "mpi/support/driver.hpp"

namespace mpimedic::test {
namespace {

std::mutex mutex;
std::map<const std::byte*, WriteLog*> logs_by_start;

}  // namespace

WriteLog::WriteLog(const void* start, std::size_t size)
    : start_(static_cast<const std::byte*>(start)), size_(size) {
  static std::once_flag once;
  std::call_once(once, [] {
    if (!driver::simulated()) return;
    reinterpret_cast<decltype(&cudaSimObserveWrites)>(driver::require("cudaSimObserveWrites"))(observe,
                                                                                               nullptr);
  });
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

void WriteLog::observe(const void* address, std::size_t bytes, void* /*user*/) {
  const auto* first = static_cast<const std::byte*>(address);
  const std::lock_guard lock(mutex);
  const auto after = logs_by_start.upper_bound(first);
  if (after == logs_by_start.begin()) return;
  WriteLog& log = *std::prev(after)->second;
  const std::size_t begin = first - log.start_;
  if (begin < log.size_) log.ranges_.push_back({begin, std::min(begin + bytes, log.size_)});
}

}  // namespace mpimedic::test
