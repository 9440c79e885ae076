#include "suite/ctest/test_xml.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <pugixml.hpp>
#include <sstream>

#include "diagnose/finding_text.hpp"
#include "diagnose/printable.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/posix.hpp"
#include "suite/clean_text.hpp"
#include "suite/ctest/step_words.hpp"

namespace mpimedic::suite {
namespace {

using Node = pugi::xml_node;

Node measurement(Node test, const char* name) {
  return test.child("Results").find_child_by_attribute("NamedMeasurement", "name", name).child("Value");
}

// CDash's schema wants the output last.
void set_measurement(Node test, const char* name, const std::string& value) {
  if (!measurement(test, name)) {
    Node added = test.child("Results").prepend_child("NamedMeasurement");
    added.append_attribute("type") = "text/string";
    added.append_attribute("name") = name;
    added.append_child("Value");
  }
  measurement(test, name).text() = value.c_str();
}

// What is left of a name both in its bytes and in ctest's XML, which spells a bad one as [NON-XML-CHAR-0x1].
std::string plain_letters(std::string_view name) {
  std::string letters;
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (name.substr(at).starts_with("[NON-") && name.find(']', at) != std::string_view::npos) {
      at = name.find(']', at);
    } else if (name[at] > ' ' && name[at] < '\x7f') {
      letters += name[at];
    }
  }
  return letters;
}

void read_verdict(Node test, TestResult& result) {
  const std::string_view status = test.attribute("Status").value();
  const std::string_view completion = measurement(test, "Completion Status").child_value();
  const std::string_view code = measurement(test, "Exit Code").child_value();
  std::string reason(completion);
  if (status == "passed") {
    result.verdict = Verdict::passed;
    reason.clear();
  } else if (status == "notrun") {
    result.verdict =
        completion.starts_with("SKIP_") || completion == "Disabled" ? Verdict::skipped : Verdict::not_run;
  } else if (const Node own_reason = measurement(test, "Fail Reason"); own_reason && code != "Timeout") {
    result.verdict = Verdict::failed;
    reason = own_reason.child_value();
  } else {
    result.verdict = code == "Timeout" ? Verdict::timed_out : Verdict::failed;
    reason = code == "Failed" ? fmt::format("exit status {}", measurement(test, "Exit Value").child_value())
                              : code;
  }
  result.reason = diagnose::printable(reason);
  result.ended_badly =
      !code.empty() && (code != "Failed" || measurement(test, "Exit Value").text().as_int() != 0);
}

void remove_step(Node test) {
  for (const Node line : {test.child("FullCommandLine"), measurement(test, "Command Line")}) {
    if (const auto step = find_step_words(line.child_value()))
      line.text() = std::string(step->test_command).c_str();
  }
}

}  // namespace

struct TestXml::Document {
  struct Entry {
    Node node;
    TestResult blank;
  };

  pugi::xml_document xml;
  std::map<std::size_t, Entry> tests;

  Node testing() const { return xml.child("Site").child("Testing"); }

  // A test that never started has no command line, and so no number.
  void add_by_name(const std::vector<Node>& nodes, const std::vector<ListedTest>& index) {
    std::multimap<std::string, const ListedTest*> unclaimed;
    for (const ListedTest& test : index) {
      if (!tests.contains(test.blank.number)) unclaimed.emplace(plain_letters(test.raw_name), &test);
    }
    for (const Node node : nodes) {
      const std::string_view name = node.child_value("Name");
      const std::string_view path = node.child_value("Path");
      const auto likeness = [&](const auto& entry) {
        const std::string_view directory = std::string_view(entry.second->blank.directory).substr(1);
        return std::pair(entry.second->raw_name == name,
                         path.ends_with(directory) ? directory.size() + 1 : 0);
      };
      const auto [first, last] = unclaimed.equal_range(plain_letters(name));
      if (first == last)
        throw launch::Failure(fmt::format("ctest reports a test '{}' that it never read", name));
      const auto best = std::ranges::max_element(first, last, {}, likeness);
      tests.emplace(best->second->blank.number, Entry{node, best->second->blank});
      unclaimed.erase(best);
    }
  }
};

std::filesystem::path find_test_xml(const std::filesystem::path& folder) {
  const std::string tag = launch::read_file(folder / "Testing/TAG");
  const std::filesystem::path file = folder / "Testing" / tag.substr(0, tag.find('\n')) / "Test.xml";
  return std::filesystem::exists(file) ? file : "";
}

TestXml::TestXml(const std::filesystem::path& file, const std::vector<ListedTest>& index)
    : document_(std::make_unique<Document>()) {
  const pugi::xml_parse_result parsed = document_->xml.load_file(
      file.c_str(), pugi::parse_default | pugi::parse_ws_pcdata_single | pugi::parse_declaration);
  if (!parsed)
    throw launch::Failure(fmt::format("cannot read '{}': {}", file.native(), parsed.description()));
  std::vector<Node> without_step;
  for (const Node node : document_->testing().children("Test")) {
    const std::optional<StepWords> step = find_step_words(node.child_value("FullCommandLine"));
    if (step && step->number - 1 < index.size()) {
      document_->tests.insert_or_assign(step->number, Document::Entry{node, index[step->number - 1].blank});
    } else {
      without_step.push_back(node);
    }
  }
  document_->add_by_name(without_step, index);
}

TestXml::~TestXml() = default;

std::vector<TestResult> TestXml::results() const {
  std::vector<TestResult> results;
  for (const auto& [number, entry] : document_->tests) {
    TestResult& result = results.emplace_back(entry.blank);
    read_verdict(entry.node, result);
    result.had_step = find_step_words(entry.node.child_value("FullCommandLine")).has_value();
    result.seconds = measurement(entry.node, "Execution Time").text().as_double();
    result.output = clean_lines(entry.node.child("Results").child("Measurement").child_value("Value"));
  }
  return results;
}

std::string TestXml::text_for_cdash(const std::vector<TestResult>& results) {
  for (const TestResult& result : results) {
    const Node test = document_->tests.at(result.number).node;
    remove_step(test);
    if (!result.findings.empty())
      set_measurement(test, "Diagnosis",
                      diagnose::printable(diagnose::finding_header(result.findings.front())));
    if (!result.failed_by_us) continue;
    test.attribute("Status") = "failed";
    set_measurement(test, "Exit Code", "Failed");
    set_measurement(test, "Fail Reason", result.reason);
  }
  std::ostringstream text;
  document_->xml.save(text);
  return text.str();
}

}  // namespace mpimedic::suite
