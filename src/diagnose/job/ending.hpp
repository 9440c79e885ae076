// How a rank ended, as its parent saw it, and what a death by SIGKILL means.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "diagnose/causes.hpp"
#include "diagnose/finding.hpp"

namespace mpimedic::diagnose {

// The keys of an `ended` record, which record/events.hpp explains.
struct RankEnding {
  int rank = -1;
  int status = 0;
  int signal = 0;
  bool core = false;
  std::uint64_t time = 0;
  std::string host{};
  int told = 0;
  std::optional<bool> oom{};
  std::uint64_t limit = 0;
  std::uint64_t peak = 0;
  std::uint64_t rss = 0;
};

// "exited with status 3" or "died of signal 11 (Segmentation fault)".
std::string ending_text(const RankEnding& ending);

// `out-of-memory` or `killed`, without fixes. Nothing for any other ending, or for a rank that was first
// asked to end: its SIGKILL is a launcher's or a scheduler's last step.
std::optional<Finding> kill_finding(const RankEnding& ending);

}  // namespace mpimedic::diagnose
