// Reads what ctest prints, where it has no other form.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "suite/ctest/ctest_folder.hpp"

namespace mpimedic::suite {

// The numbers in the output of `ctest -N`.
std::set<std::size_t> listed_numbers(std::string_view listing);

// The tests in the output of `ctest -N -V`, where they have their steps.
std::vector<const ListedTest*> selected_tests(std::string_view listing, const std::vector<ListedTest>& index);

// From ctest's LastTest log, which it writes as it goes and does not cut short.
struct LoggedTest {
  std::size_t ctests_number = 0;  // which leaves out the tests that -E excludes
  std::vector<double> attempts;   // seconds
  std::string failed_output;      // its start and its end, unless the last attempt passed
};
using LoggedTests = std::map<std::size_t, LoggedTest>;

// By number. Those that had no step are left out.
LoggedTests read_logged_tests(const std::filesystem::path& folder);

// ctest gives the file of its option -O its name only as it ends.
std::filesystem::path log_as_named_now(const std::filesystem::path& log);

// A ctest that is interrupted writes no Test.xml. `log` is the file of its option -O. The tests come by
// number, and without output; those that never started are left out.
std::vector<TestResult> results_so_far(const LoggedTests& logged, const std::filesystem::path& log,
                                       const std::vector<ListedTest>& index);

}  // namespace mpimedic::suite
