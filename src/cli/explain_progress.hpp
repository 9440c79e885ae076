// A progress bar on standard error, if that is a terminal and reading takes a while.
#pragma once

#include <chrono>
#include <cstdint>

namespace mpimedic::cli {

class ProgressBar {
 public:
  // `total` is 0 if it is not known.
  explicit ProgressBar(std::uint64_t total);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  // Erases the bar.
  ~ProgressBar();

  void show(std::uint64_t done);

 private:
  std::uint64_t total_;
  bool terminal_;
  bool shown_ = false;
  std::chrono::steady_clock::time_point last_;
};

}  // namespace mpimedic::cli
