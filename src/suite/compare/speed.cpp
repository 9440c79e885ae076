#include "suite/compare/speed.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace mpimedic::suite {
namespace {

// What two runs of a suite differ by as a whole, which no scatter within them shows.
constexpr double least_noise_share = 0.02;
constexpr double least_noise_per_test = 0.005;
// Keeps the jitter of starting a tiny test from passing for that of long ones.
constexpr double start_seconds = 0.1;

double mean_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double variance_of(const std::vector<double>& values) {
  const double mean = mean_of(values);
  double sum = 0;
  for (const double value : values) sum += (value - mean) * (value - mean);
  return sum / static_cast<double>(values.size() - 1);
}

// Student's t for a two-sided 95%.
double student(double freedom) {
  constexpr std::array exact{12.71, 4.30, 3.18, 2.78, 2.57};
  const auto whole = static_cast<std::size_t>(std::clamp(freedom, 1.0, 1e6));
  return whole <= exact.size() ? exact[whole - 1] : 1.96 + 3 / static_cast<double>(whole);
}

// Welch's, with Satterthwaite's degrees of freedom.
double noise_of_repeats(const std::vector<TestTimes>& times) {
  double variance = 0;
  double weight = 0;
  for (const TestTimes& test : times) {
    for (const std::vector<double>* attempts : {&test.first, &test.second}) {
      const auto count = static_cast<double>(attempts->size());
      const double part = variance_of(*attempts) / count;
      variance += part;
      weight += part * part / (count - 1);
    }
  }
  return weight > 0 ? student(variance * variance / weight) * std::sqrt(variance) : 0;
}

double noise_among_tests(const std::vector<TestTimes>& times) {
  std::vector<double> log_ratios;
  double squares = 0;
  for (const TestTimes& test : times) {
    const double first = mean_of(test.first) + start_seconds;
    const double second = mean_of(test.second) + start_seconds;
    log_ratios.push_back(std::log(second / first));
    squares += std::pow((first + second) / 2, 2);
  }
  return student(static_cast<double>(times.size() - 1)) * std::sqrt(variance_of(log_ratios) * squares);
}

}  // namespace

bool Speed::is_clear() const {
  return noise_seconds && std::abs(second_seconds - first_seconds) > *noise_seconds;
}

Speed compare_speed(const std::vector<TestTimes>& times) {
  Speed speed{.tests = times.size(), .from_repeats = !times.empty()};
  for (const TestTimes& test : times) {
    speed.first_seconds += mean_of(test.first);
    speed.second_seconds += mean_of(test.second);
    speed.from_repeats &= test.first.size() > 1 && test.second.size() > 1;
  }
  if (!speed.from_repeats && times.size() < 2) return speed;
  speed.noise_seconds = std::max({speed.from_repeats ? noise_of_repeats(times) : noise_among_tests(times),
                                  least_noise_share * std::max(speed.first_seconds, speed.second_seconds),
                                  least_noise_per_test * static_cast<double>(times.size())});
  return speed;
}

}  // namespace mpimedic::suite
