// What a job's output has shown, before any weighing.
#pragma once

#include "diagnose/log/crash.hpp"

namespace mpimedic::diagnose::logs {

struct Sighting {
  Quote quote;
  std::string message;
  RankRange ranks;
  const LineTest* test = nullptr;  // null until something is seen
};

// The state of one condition's `match` and `near`.
struct Observation {
  bool holds = false;
  Sighting match;  // the first that holds; until then, the latest
  Sighting near;
  RankBits ranks;

  void record(const Condition& condition, const LineTest& test, const SeenLine& line);
};

// A finding that mpimedic wrote into the log.
struct OwnFinding {
  std::string cause;
  Confidence confidence;
  std::string summary;
  RankBits ranks;
  Quote quote;
};

// Empty for a message that is no finding's header.
std::optional<OwnFinding> parse_own_finding(const SeenLine& line);

struct LogFacts {
  Names files;
  std::vector<Observation> observations;  // by ConditionId
  std::vector<Crash> crashes;
  std::vector<OwnFinding> own_findings;
};

}  // namespace mpimedic::diagnose::logs
