// The Test.xml that ctest writes for CDash at the end of a run.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "suite/ctest/ctest_folder.hpp"
#include "suite/results.hpp"

namespace mpimedic::suite {

// Empty if ctest did not get that far.
std::filesystem::path find_test_xml(const std::filesystem::path& folder);

class TestXml {
 public:
  // Throws a launch::Failure if it is no XML.
  TestXml(const std::filesystem::path& file, const std::vector<ListedTest>& index);
  ~TestXml();

  // By number.
  std::vector<TestResult> results() const;

  // Without the steps, and with our verdicts and causes.
  std::string text_for_cdash(const std::vector<TestResult>& results);

 private:
  struct Document;
  std::unique_ptr<Document> document_;
};

}  // namespace mpimedic::suite
