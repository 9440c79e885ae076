#include "suite/ctest/ctest_log.hpp"

#include <re2/re2.h>

#include <fstream>
#include <map>
#include <utility>

#include "diagnose/printable.hpp"
#include "launch/process/output_sample.hpp"
#include "suite/ctest/step_words.hpp"

namespace mpimedic::suite {
namespace {

namespace fs = std::filesystem;

// Reads the rest of an entry, which is whole only if this returns true.
bool read_attempt(std::istream& file, LoggedTest& test) {
  std::string line;
  while (std::getline(file, line) && line != "Output:") {
  }
  std::getline(file, line);
  launch::OutputSample output;
  constexpr std::string_view time_label = "Test time =";
  bool may_be_end = false;
  while (std::getline(file, line) && !(may_be_end && line.starts_with(time_label))) {
    may_be_end = line == "<end of output>";
    if (!may_be_end) output.add(line + '\n');
  }
  if (!file) return false;
  test.attempts.push_back(std::strtod(line.c_str() + time_label.size(), nullptr));
  std::getline(file, line);
  std::getline(file, line);
  test.failed_output = line.starts_with("Test Pass") ? "" : output.text();
  return true;
}

void read_entries(const fs::path& log, LoggedTests& tests) {
  const RE2 heading(R"(^(\d+)/\d+ Test: )", RE2::Latin1);
  std::ifstream file(log);
  std::size_t ctests_number = 0;
  for (std::string line; std::getline(file, line);) {
    if (RE2::PartialMatch(line, heading, &ctests_number) || !line.starts_with("Command: ")) continue;
    const std::optional<StepWords> step = find_step_words(line);
    LoggedTest without_step;
    LoggedTest& test = step ? tests[step->number] : without_step;
    if (read_attempt(file, test)) test.ctests_number = ctests_number;
  }
}

Verdict verdict_named(std::string_view word) {
  if (word == "Passed") return Verdict::passed;
  if (word == "Timeout") return Verdict::timed_out;
  if (word == "Skipped") return Verdict::skipped;
  return word == "Not Run" ? Verdict::not_run : Verdict::failed;
}

}  // namespace

std::set<std::size_t> listed_numbers(std::string_view listing) {
  const RE2 entry(R"((?m)^  Test +#(\d+): )", RE2::Latin1);
  std::set<std::size_t> numbers;
  re2::StringPiece rest(listing.data(), listing.size());
  for (std::size_t number = 0; RE2::FindAndConsume(&rest, entry, &number);) numbers.insert(number);
  return numbers;
}

std::vector<const ListedTest*> selected_tests(std::string_view listing,
                                              const std::vector<ListedTest>& index) {
  const RE2 entry(R"(  Test +#\d+: (.*?)(?: \(Disabled\))?)", RE2::Latin1);
  std::vector<const ListedTest*> tests;
  std::multimap<std::string_view, const ListedTest*> by_name;
  for (const ListedTest& test : index) by_name.emplace(test.raw_name, &test);
  bool had_step = false;
  for (const std::string_view line : launch::split(listing, "\n")) {
    if (const auto step = find_step_words(line); step && step->number - 1 < index.size()) {
      tests.push_back(&index[step->number - 1]);
      had_step = true;
    } else if (std::string name; RE2::FullMatch({line.data(), line.size()}, entry, &name)) {
      // Its command comes before its name, and is no step if its program is missing.
      if (!std::exchange(had_step, false) && by_name.count(name) == 1)
        tests.push_back(by_name.find(name)->second);
    }
  }
  return tests;
}

LoggedTests read_logged_tests(const fs::path& folder) {
  LoggedTests tests;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder / "Testing/Temporary", ignored)) {
    if (entry.path().filename().native().starts_with("LastTest_")) read_entries(entry, tests);
  }
  return tests;
}

fs::path log_as_named_now(const fs::path& log) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(log.parent_path(), ignored)) {
    if (entry.path().native().starts_with(log.native() + ".tmp")) return entry;
  }
  return log;
}

std::vector<TestResult> results_so_far(const LoggedTests& logged, const fs::path& log,
                                       const std::vector<ListedTest>& index) {
  // Under --repeat only the last attempt has a count in front.
  const RE2 colour("\x1b\\[[0-9;]*m", RE2::Latin1);
  const RE2 start(R"(^ *\d+/(\d+) Test +#(\d+): )", RE2::Latin1);
  const RE2 end(R"(\.(?:   |\*\*\*)(Passed|Failed|Timeout|Skipped|Not Run|Exception)(.*?) +(\d+\.\d+) sec$)",
                RE2::Latin1);
  std::map<std::size_t, std::size_t> numbers;
  for (const auto& [ours, test] : logged) numbers.emplace(test.ctests_number, ours);
  std::map<std::size_t, TestResult> results;
  std::ifstream file(log);
  std::size_t first_total = 0;
  const ListedTest* test = nullptr;
  for (std::string line; std::getline(file, line);) {
    RE2::GlobalReplace(&line, colour, "");
    std::size_t total = 0;
    std::size_t ctests = 0;
    if (RE2::PartialMatch(line, start, &total, &ctests)) {
      // A test's output, which the log may hold, can be that of another ctest.
      if (first_total == 0) first_total = total;
      const auto ours = numbers.find(ctests);
      const bool known = total == first_total && ours != numbers.end() && ours->second - 1 < index.size();
      test = known ? &index[ours->second - 1] : nullptr;
    }
    // A name or a reason may hold a newline.
    std::string word;
    std::string detail;
    double seconds = 0;
    if (test == nullptr || !RE2::PartialMatch(line, end, &word, &detail, &seconds)) continue;
    TestResult result = std::exchange(test, nullptr)->blank;
    result.verdict = verdict_named(word);
    result.seconds = seconds;
    result.had_step = true;
    if (result.verdict != Verdict::passed) result.reason = diagnose::printable(word + detail);
    result.ended_badly = is_failure(result.verdict) && !launch::contains(detail, "regular expression");
    results.try_emplace(result.number, result);
  }
  std::vector<TestResult> by_number;
  by_number.reserve(results.size());
  for (auto& [number, result] : results) by_number.push_back(std::move(result));
  return by_number;
}

}  // namespace mpimedic::suite
