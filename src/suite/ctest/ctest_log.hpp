// Reads what ctest prints, where it has no other form.
#pragma once

#include <filesystem>
#include <set>
#include <string_view>
#include <vector>

#include "suite/ctest/ctest_folder.hpp"

namespace mpimedic::suite {

// The numbers in the output of `ctest -N`.
std::set<std::size_t> listed_numbers(std::string_view listing);

// ctest gives the file of its option -O its name only as it ends.
void recover_log(const std::filesystem::path& log);

// A ctest that is interrupted writes no Test.xml. `log` is the file of its option -O. The tests come by
// number, and without output; those that never started are left out.
std::vector<TestResult> results_so_far(const std::filesystem::path& folder, const std::filesystem::path& log,
                                       const std::vector<ListedTest>& index);

}  // namespace mpimedic::suite
