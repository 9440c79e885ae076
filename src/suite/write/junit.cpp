#include <fmt/core.h>

#include <pugixml.hpp>
#include <sstream>

#include "diagnose/finding_text.hpp"
#include "diagnose/printable.hpp"
#include "suite/clean_text.hpp"
#include "suite/write/writers.hpp"

namespace mpimedic::suite {
namespace {

void add_case(pugi::xml_node suite, const TestResult& test, const std::string& build_name) {
  pugi::xml_node node = suite.append_child("testcase");
  const std::string name =
      test.occurrence > 1 ? fmt::format("{} ({})", test.name, test.occurrence) : test.name;
  node.append_attribute("name") = name.c_str();
  // Readers tell cases apart by these two, also across files.
  node.append_attribute("classname") = (build_name + test.directory.substr(1)).c_str();
  node.append_attribute("time") = fmt::format("{:.6f}", test.seconds).c_str();
  node.append_attribute("status") = test.verdict == Verdict::passed ? "run"
                                    : is_failure(test.verdict)      ? "fail"
                                                                    : "notrun";
  if (test.verdict == Verdict::skipped)
    node.append_child("skipped").append_attribute("message") = test.reason.c_str();
  if (is_failure(test.verdict)) {
    pugi::xml_node failure = node.append_child("failure");
    failure.append_attribute("message") =
        diagnose::printable(diagnose::finding_header(test.findings.front())).c_str();
    failure.append_attribute("type") = diagnose::printable(test.findings.front().cause).c_str();
    failure.text() = clean_lines(test.reason + '\n' + diagnose::findings_text(test.findings, "")).c_str();
  }
  node.append_child("system-out").text() = test.output.c_str();
}

}  // namespace

// ctest's own file counts a test whose program is missing as skipped, and an interrupted ctest writes none.
std::string junit_xml(const ModeResult& mode) {
  const Counts counts = counts_of(mode);
  pugi::xml_document document;
  pugi::xml_node suite = document.append_child("testsuite");
  suite.append_attribute("name") = mode.build_name.c_str();
  suite.append_attribute("tests") = mode.tests.size();
  suite.append_attribute("failures") = counts.failed;
  suite.append_attribute("errors") = 0;
  suite.append_attribute("skipped") = counts.skipped;
  suite.append_attribute("time") = fmt::format("{:.6f}", counts.seconds).c_str();
  for (const TestResult& test : mode.tests) add_case(suite, test, mode.build_name);
  std::ostringstream text;
  document.save(text);
  return text.str();
}

}  // namespace mpimedic::suite
