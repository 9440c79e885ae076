// The one form in which every command says what is wrong.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "diagnose/causes.hpp"
#include "diagnose/rank_set.hpp"
#include "diagnose/stacks.hpp"

namespace mpimedic::diagnose {

enum class Confidence { certain, likely, possible };
inline constexpr std::array<std::string_view, 3> confidence_names{"certain", "likely", "possible"};

constexpr const auto& names_of(Confidence /*tag*/) { return confidence_names; }

constexpr std::string_view name_of(Confidence confidence) {
  return confidence_names[static_cast<std::size_t>(confidence)];
}

struct Evidence {
  std::string file;
  std::uint64_t line = 0;  // 0 where the source has no line numbers
  std::string text;
};

struct Fix {
  std::string text;
  bool verified = false;  // mpimedic has tried it on this setup
};

// A line that looks alarming and is not the cause.
struct Harmless {
  Evidence line;
  std::string note;
};

// What is left to say of a failure that has no finding.
struct FirstError {
  Evidence line;
  std::string layer;  // such as "Slurm"; empty if the line shows none, as a program's own does
  int rank = -1;
  std::string node;
};

struct Finding {
  std::string cause;
  Confidence confidence = Confidence::possible;
  std::string summary;
  RankSet ranks;
  std::vector<Evidence> evidence;
  std::vector<Fix> fixes;
  std::string confirm{};  // the command that would decide; empty if none is needed or known
  std::vector<Harmless> harmless{};
  int launch = 0;  // which of a job's several launches it is about, from 1
  std::vector<Suspect> suspects{};
  std::vector<Stack> stacks{};
  std::vector<std::string> signs{};  // of the rules, which choose among its fixes

  bool is_hang_or_deadlock() const { return cause == cause::hang || cause == cause::deadlock; }
  bool is_confident() const { return confidence != Confidence::possible; }
};

inline Finding new_finding(std::string_view cause, Confidence confidence, std::string summary,
                           RankSet ranks = {}) {
  return {std::string(cause), confidence, std::move(summary), std::move(ranks), {}, {}};
}

}  // namespace mpimedic::diagnose
