// The modes side by side. It points into the results, which must outlive it.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "suite/compare/speed.hpp"
#include "suite/results.hpp"

namespace mpimedic::suite {

struct Row {
  std::string label;                     // the name, and the directory if another test has that name
  const TestResult* test = nullptr;      // any of the cells
  std::vector<const TestResult*> cells;  // one for each mode; null where the test has no result

  bool fails() const;
  // It passes in one mode and fails in another.
  bool differs() const;
};

struct SpeedOfPair {
  Mode first, second;
  Speed speed;  // of the tests that passed in both

  std::string text() const;
};

struct Counts {
  std::size_t passed = 0, failed = 0, skipped = 0;
  double seconds = 0;
};
Counts counts_of(const ModeResult& mode);

using Labels = std::vector<std::string>;

struct Comparison {
  explicit Comparison(std::span<const ModeResult> results);

  std::span<const ModeResult> modes;
  std::vector<Row> rows;  // in the suite's order
  std::vector<SpeedOfPair> speeds;
  std::map<GpuSite, Labels> sites;  // of mode host
  std::map<std::string, Labels> notes;
  std::vector<diagnose::Finding> findings;  // one for the tests that fail alike; best first
};

// "a, b, c and 7 more"
std::string some_of(const Labels& labels);

}  // namespace mpimedic::suite
