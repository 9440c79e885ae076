// What the tests of the command share.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "cli/process.hpp"

namespace cli_test {

namespace fs = std::filesystem;

inline const std::string mpimedic = BUILD_DIR "/bin/mpimedic";
inline const std::string guard = fs::weakly_canonical(BUILD_DIR "/lib/libmpimedic.so");

inline Words under_run(const Words& job, const Words& options = {"--quiet"}) {
  return Words{mpimedic, "run"} + options + Words{"--"} + job;
}

inline Words shell(const std::string& script) { return {"sh", "-c", script}; }

inline std::string killed_by(int signal) { return "signal " + std::to_string(signal); }

inline testing::AssertionResult holds(std::string_view text, std::string_view part) {
  if (text.find(part) != std::string_view::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "no '" << part << "' in:\n" << text;
}

inline nlohmann::json read_report(const std::string& name = "report.json") {
  return nlohmann::json::parse(std::ifstream(name));
}

inline void write_script(const fs::path& path, const std::string& body) {
  if (path.has_parent_path()) fs::create_directories(path.parent_path());
  std::ofstream(path) << "#!/bin/sh\n" << body << '\n';
  fs::permissions(path, fs::perms::owner_all);
}

// Runs the job alone and under `mpimedic run --quiet`, expects no difference, and returns the result.
inline Result same_as_without(const Words& job, const Conditions& conditions = {}) {
  const Result alone = run(job, conditions);
  Result guarded = run(under_run(job), conditions);
  EXPECT_EQ(guarded.ending, alone.ending);
  EXPECT_EQ(guarded.out, alone.out);
  EXPECT_EQ(guarded.err, alone.err);
  return guarded;
}

// Each test works in an empty directory.
class InScratchDirectory : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(directory_.data()), nullptr);
    fs::current_path(directory_);
  }

  void TearDown() override {
    fs::current_path("/");
    fs::remove_all(directory_);
  }

 private:
  std::string directory_ = fs::temp_directory_path() / "mpimedic-test-XXXXXX";
};

}  // namespace cli_test
