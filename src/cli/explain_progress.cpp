#include "cli/explain_progress.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/console.hpp"

namespace mpimedic::cli {
namespace {

constexpr std::chrono::milliseconds interval{100};
constexpr std::size_t width = 24;
constexpr std::uint64_t megabyte = 1'000'000;

}  // namespace

ProgressBar::ProgressBar(std::uint64_t total)
    : total_(total), terminal_(takes_escape_codes(STDERR_FILENO)), last_(std::chrono::steady_clock::now()) {}

ProgressBar::~ProgressBar() {
  if (shown_) launch::write_all(STDERR_FILENO, "\r\x1b[K");
}

void ProgressBar::show(std::uint64_t done) {
  if (!terminal_ || std::chrono::steady_clock::now() - last_ < interval) return;
  last_ = std::chrono::steady_clock::now();
  shown_ = true;
  std::string line = fmt::format("\rreading {} MB", done / megabyte);
  if (total_ > 0) {
    const std::uint64_t percent = std::min(done, total_) * 100 / total_;
    line = fmt::format("\r[{:<{}}] {:3}% of {} MB", std::string(percent * width / 100, '#'), width, percent,
                       total_ / megabyte);
  }
  launch::write_all(STDERR_FILENO, line);
}

}  // namespace mpimedic::cli
