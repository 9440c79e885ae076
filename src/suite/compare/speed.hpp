// Which of two modes is faster, and whether the times can tell.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace mpimedic::suite {

// The seconds of each attempt of one test. Neither is empty.
struct TestTimes {
  std::vector<double> first, second;
};

struct Speed {
  std::size_t tests = 0;
  double first_seconds = 0;
  double second_seconds = 0;
  // Half the 95% interval of the difference, in seconds. Nothing for one test that ran once.
  std::optional<double> noise_seconds{};
  bool from_repeats = false;

  bool is_clear() const;
};

// The noise is that between a test's attempts if all have several. Otherwise it is the scatter of the tests'
// ratios, which also counts real differences among them, and so errs towards "no difference".
Speed compare_speed(const std::vector<TestTimes>& times);

}  // namespace mpimedic::suite
