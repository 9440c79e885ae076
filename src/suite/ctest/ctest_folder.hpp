// The folder in which ctest runs. It leads to the user's build, and takes all that ctest writes.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "suite/results.hpp"

namespace mpimedic::suite {

// The keys of DartConfiguration.tcl.
using CtestSettings = std::map<std::string, std::string>;

// Empty for a project that does not include CMake's module CTest.
CtestSettings read_ctest_settings(const std::filesystem::path& build);

// Where the project submits to. Empty if it has no such place.
std::string submit_url_in(const CtestSettings& settings);

// For ctest's --rerun-failed: the tests that failed in the last run of any of these folders.
std::string last_failures(const std::vector<std::filesystem::path>& folders);

void write_ctest_folder(const std::filesystem::path& folder, const std::filesystem::path& build,
                        CtestSettings settings, const std::string& failures);

// The plain one leads to the tests without steps, for listing them.
void write_plain_test_file(const std::filesystem::path& folder);
void write_wrapping_test_file(const std::filesystem::path& folder);

struct ListedTest {
  TestResult blank;  // with its number, name and directory
  std::string raw_name;
};

// Every test of the suite, by number, as ctest has read them there.
std::vector<ListedTest> read_index(const std::filesystem::path& folder, const std::filesystem::path& build);

}  // namespace mpimedic::suite
