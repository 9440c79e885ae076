// Which of the rules' conditions and signs hold, and on what grounds.
#pragma once

#include "diagnose/log/facts.hpp"

namespace mpimedic::diagnose::logs {

struct Grounds {
  std::vector<Quote> quotes;
  std::vector<Quote> context;  // the lines of the signs that it needs
  Position start;
  Captures captures;
  RankBits ranks;
};

class Conditions {
 public:
  // `known` is what the caller knows beyond the log.
  Conditions(const RuleBook& book, const LogFacts& facts, const Setup& known);

  // With the signs that hold.
  const Setup& setup() const { return setup_; }
  // Empty if the condition does not hold.
  std::optional<Grounds> grounds(ConditionId id);
  const std::optional<Grounds>& sign_grounds(const std::string& name);

 private:
  std::optional<Grounds> crash_grounds(const CrashTest& test) const;
  void add_context(const SignTest& signs, Grounds& grounds);

  const RuleBook& book_;
  const LogFacts& facts_;
  Setup setup_;
  std::map<std::string, std::optional<Grounds>> signs_;
};

}  // namespace mpimedic::diagnose::logs
