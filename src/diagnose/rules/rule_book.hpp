// The rules as data, after parsing. docs/rules.md explains each member.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/frame.hpp"
#include "diagnose/rules/pattern.hpp"
#include "diagnose/rules/pattern_filter.hpp"
#include "diagnose/rules/rules.hpp"

namespace mpimedic::diagnose {

namespace sign {
inline constexpr const char* crashed = "crashed";
inline constexpr const char* failed = "failed";
// The rules define these two.
inline constexpr const char* at_work = "at-work";
inline constexpr const char* finished = "finished";
// What only a live job shows.
inline constexpr const char* no_rank_crashed = "no-rank-crashed";
inline constexpr const char* first_failure_known = "first-failure-known";
inline constexpr const char* no_gpu_buffer_in_mpi = "no-gpu-buffer-in-mpi";
inline constexpr const char* start_checks_passed = "start-checks-passed";
inline constexpr const char* memory_limited = "memory-limited";
inline constexpr const char* leak = "leak";
inline constexpr std::array<std::string_view, 8> built_in{
    crashed,        failed, no_rank_crashed, first_failure_known, no_gpu_buffer_in_mpi, start_checks_passed,
    memory_limited, leak};
// These come with a live job's finding or surroundings, and choose among fixes.
inline constexpr std::string_view of_live_jobs =
    "one-node several-nodes srun hang-after mpi-claims-gpu suspect-known suspect-computing suspect-locked "
    "suspect-input suspect-stopped suspect-blocked suspect-in-file-call suspect-in-finalize busy-ranks "
    "busy-threads "
    "idle-cpus no-idle-cpus cpu-quota tcp-within-nodes tcp-between-nodes slow-node idle-gpus address-limit";
inline constexpr const char* mpi_prefix = "mpi:";
inline constexpr const char* scheduler_prefix = "scheduler:";
inline constexpr const char* gpu_prefix = "gpu:";
}  // namespace sign

using Names = std::vector<std::string>;

struct SignTest {
  std::vector<Names> with;  // one of each list
  Names without;

  template <class Holds>
  bool passes(Holds holds) const {
    const auto any = [&holds](const Names& names) {
      for (const std::string& name : names) {
        if (holds(name)) return true;
      }
      return false;
    };
    for (const Names& names : with) {
      if (!any(names)) return false;
    }
    return !any(without);
  }
};

enum class CrashKey { signal, code, address, owner, call, frame, top, stack };
inline constexpr std::array<std::string_view, 8> crash_key_names{"signal", "code",  "address", "owner",
                                                                 "call",   "frame", "top",     "stack"};

struct CrashTest {
  struct Field {
    CrashKey key;
    bool negated;
    Patterns patterns;
  };
  std::vector<Field> fields;
  std::optional<bool> aligned;
  std::optional<bool> recursive;
};

// An index into RuleBook::conditions.
using ConditionId = std::size_t;

// One pattern of a condition's `match` or `near`.
struct LineTest {
  Pattern pattern;
  ConditionId condition;
  bool near;
  bool reads_digits;  // so the values of numbers may decide a match
};

struct Condition {
  bool has_match = false;
  bool has_near = false;
  int within = 12;
  Patterns unless;
  std::optional<CrashTest> crash;
  SignTest signs;
  bool is_clue = false;
};

struct Clue {
  ConditionId condition;
  int weight;
  std::string summary;
  std::string confirm;
};

struct FixRule {
  std::string text;
  Names mpis;
  Names schedulers;
  Names gpus;
  std::string from;
  std::string before;
  SignTest signs;
  bool rebuild = false;
  bool site = false;
  Patterns variables{};  // for NAME=VALUE
};

struct Cause {
  std::string summary;
  std::string confirm;
  Names explains;
  bool job_may_finish = false;
  std::vector<Clue> clues;
  std::vector<FixRule> fixes;
};

struct HarmlessRule {
  ConditionId condition;
  std::string note;
};

namespace frame_class {
inline constexpr std::string_view handler = "handler";
inline constexpr std::string_view trampoline = "trampoline";
inline constexpr std::string_view system = "system";
inline constexpr std::string_view application = "application";
inline constexpr std::string_view unknown = "unknown";
}  // namespace frame_class

struct FrameRule {
  std::string name;
  Patterns functions;
  Patterns files;
  Owner owner = Owner::unknown;
};

// One for each pattern of a [[setup]] entry.
struct SetupRule {
  std::size_t test;  // an index into RuleBook::tests
  std::string mpi;
  std::string scheduler;
  std::string gpu;
  std::string version;
  int weight;
};

struct RuleBook {
  std::vector<LineTest> tests;
  std::vector<Condition> conditions;
  std::map<std::string, std::vector<ConditionId>, std::less<>> signs;
  std::map<std::string, Cause, std::less<>> causes;
  std::vector<HarmlessRule> harmless;
  std::vector<FrameRule> frames;
  std::vector<SetupRule> setups;
  std::map<std::string, std::string, std::less<>> mpi_names;
  std::map<std::string, std::string, std::less<>> scheduler_names;
  std::map<std::string, std::string, std::less<>> gpu_names;
  // By word, and then by GPU.
  std::map<std::string, std::map<std::string, std::string, std::less<>>, std::less<>> gpu_words;

  // For `tests`. It is made at its first use, as a job that ends well needs none.
  const PatternFilter& filter() const;
  mutable std::shared_ptr<const PatternFilter> made_filter;
};

// The WORD of each {gpu:WORD} in the text.
Names gpu_words_in(std::string_view text);

// Throws a RuleError.
RuleBook parse_rule_book(const std::vector<RuleFile>& files);

}  // namespace mpimedic::diagnose
