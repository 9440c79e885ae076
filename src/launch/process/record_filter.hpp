// Takes one job's records out of a stream of bytes, and lets every other byte through.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "launch/link/streams.hpp"
#include "launch/process/rank_record.hpp"

namespace mpimedic::launch {

// What a record's line starts with.
std::string record_start(std::string_view run_id);

// Holds back only an end of the input that could be the start of a record or of its label. Every method
// appends to `output` what can be passed on.
class RecordFilter {
 public:
  // Gets each record, and returns the lines to show in its place.
  using Handler = std::function<std::string(const RankRecord&)>;

  struct Settings {
    std::string run_id;
    std::vector<std::string> labels;  // patterns of line_label.hpp; a record's label goes with it
    std::function<void(std::string_view)> on_output{};  // gets the job's own bytes
    bool from_launcher = false;                         // a label is then no text of the job's
    std::function<bool(const CopyMark&)> is_new{};      // for a record that may have come over the link too
  };

  RecordFilter(Settings settings, Handler handler);

  void feed(std::string_view bytes, std::string& output);

  // Whether what is held only may be a record, so that it must not wait for long.
  bool holds_a_guess() const { return !held_.empty() && !inside_record_; }
  // Whether that is a launcher's label, whose line is sure to follow.
  bool holds_a_label() const;
  void release(std::string& output);

  // How many of the job's own bytes have been passed on.
  std::uint64_t passed() const { return passed_; }

  // mpimedic's own lines, which start on a fresh one.
  void insert(std::string_view lines, std::string& output);

 private:
  void pass(std::string_view bytes, std::string& output);
  std::size_t label_length(std::string_view before_record) const;
  std::size_t guess_length(std::string_view text) const;
  bool may_become_record(std::string_view text) const;

  Settings settings_;
  Handler handler_;
  std::string start_;
  std::string held_;
  std::uint64_t passed_ = 0;
  bool inside_record_ = false;
  bool inside_line_ = false;
};

}  // namespace mpimedic::launch
