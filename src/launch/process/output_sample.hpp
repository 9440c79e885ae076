// The start and the end of a job's standard error, kept in case the job fails.
#pragma once

#include <string>
#include <string_view>

namespace mpimedic::launch {

class OutputSample {
 public:
  static constexpr std::size_t part_size = std::size_t{1} << 20;

  void add(std::string_view bytes) {
    const std::size_t for_head = std::min(bytes.size(), part_size - head_.size());
    head_ += bytes.substr(0, for_head);
    tail_ += bytes.substr(for_head);
    if (tail_.size() < 2 * part_size) return;
    tail_.erase(0, tail_.size() - part_size);
    has_gap_ = true;
  }

  std::string text() const { return head_ + (has_gap_ ? "\n" : "") + tail_; }

 private:
  std::string head_;
  std::string tail_;
  bool has_gap_ = false;
};

}  // namespace mpimedic::launch
