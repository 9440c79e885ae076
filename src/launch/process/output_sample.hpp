// The start and the end of a job's standard error, kept in case the job fails.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace mpimedic::launch {

class OutputSample {
 public:
  static constexpr std::size_t part_size = std::size_t{1} << 20;

  void add(std::string_view bytes) {
    size_ += bytes.size();
    const std::size_t for_head = std::min(bytes.size(), part_size - head_.size());
    head_ += bytes.substr(0, for_head);
    tail_ += bytes.substr(for_head);
    if (tail_.size() < 2 * part_size) return;
    tail_.erase(0, tail_.size() - part_size);
    has_gap_ = true;
  }

  // Of all that was added.
  std::uint64_t size() const { return size_; }

  // What is kept of the bytes from `start` on.
  std::string text(std::uint64_t start = 0) const {
    if (start < head_.size()) return head_.substr(start) + (has_gap_ ? "\n" : "") + tail_;
    return tail_.substr(tail_.size() - std::min<std::uint64_t>(tail_.size(), size_ - std::min(start, size_)));
  }

 private:
  std::string head_;
  std::string tail_;
  std::uint64_t size_ = 0;
  bool has_gap_ = false;
};

}  // namespace mpimedic::launch
