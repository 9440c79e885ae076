// The engine is tested with rules of the tests' own, so that the built-in ones can change freely.
#pragma once

#include <gtest/gtest.h>

#include "diagnose/log/analysis.hpp"

namespace explain_test {

using namespace mpimedic::diagnose;

inline Rules rules_of(const std::string& text) {
  return Rules::parse({{"test.toml", "version = 1\n" + text}});
}

// A cause with one clue, whose summary is its id.
inline std::string cause(const std::string& id, int weight, const std::string& clue,
                         const std::string& more = "") {
  return "[[cause]]\nid = '" + id + "'\nsummary = '" + id + "'\n" + more +
         "\n[[cause.clue]]\nweight = " + std::to_string(weight) + '\n' + clue + '\n';
}

inline Diagnosis diagnose(const Rules& rules, std::string_view log, AnalysisOptions options = {}) {
  LogAnalysis analysis(rules, std::move(options));
  analysis.begin_file("job.log");
  analysis.feed(log);
  return analysis.finish();
}

// "a likely, b possible"
inline std::string verdict(const Rules& rules, std::string_view log) {
  std::string text;
  for (const Finding& finding : diagnose(rules, log).findings) {
    text += (text.empty() ? "" : ", ") + finding.cause + ' ' + std::string(name_of(finding.confidence));
  }
  return text;
}

inline std::string repeated(std::string_view text, std::size_t count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

inline bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace explain_test
