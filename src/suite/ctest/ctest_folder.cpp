#include "suite/ctest/ctest_folder.hpp"

#include <fmt/core.h>

#include <set>

#include "diagnose/printable.hpp"
#include "launch/system/text.hpp"
#include "record/system.hpp"
#include "suite/embedded.hpp"
#include "suite/files.hpp"
#include "suite/hook/protocol.hpp"

namespace mpimedic::suite {
namespace {

namespace fs = std::filesystem;

constexpr const char* test_file = "CTestTestfile.cmake";
constexpr const char* settings_name = "DartConfiguration.tcl";
constexpr const char* history_folder = "Testing/Temporary";

std::string trimmed(std::string_view text) {
  constexpr const char* blanks = " \t\r";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(blanks) + 1));
}

std::string from_hex(std::string_view digits) {
  std::string bytes;
  for (std::size_t at = 0; at + 1 < digits.size(); at += 2)
    bytes += static_cast<char>(launch::parse_number<unsigned>(digits.substr(at, 2), 16).value_or('?'));
  return bytes;
}

fs::path newest_list_of_failures(const fs::path& folder) {
  std::pair<fs::file_time_type, fs::path> newest{fs::file_time_type::min(), ""};
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder / history_folder, ignored)) {
    if (entry.path().filename().native().starts_with("LastTestsFailed"))
      newest = std::max(newest, {entry.last_write_time(ignored), entry.path()});
  }
  return newest.second;
}

}  // namespace

CtestSettings read_ctest_settings(const fs::path& build) {
  std::string text = launch::read_file(build / "CTestConfiguration.ini");
  if (text.empty()) text = launch::read_file(build / settings_name);
  for (std::size_t at = 0; (at = text.find("\\\n", at)) != std::string::npos;) text.erase(at, 2);
  CtestSettings settings;
  for (const std::string_view line : launch::split(text, "\n")) {
    const std::size_t colon = line.find(':');
    if (colon == std::string_view::npos || line.starts_with('#')) continue;
    const std::string value = trimmed(line.substr(colon + 1));
    if (!value.empty()) settings[trimmed(line.substr(0, colon))] = value;
  }
  return settings;
}

std::string submit_url_in(const CtestSettings& settings) {
  const auto value = [&settings](const char* key) { return settings.contains(key) ? settings.at(key) : ""; };
  // The module writes "http://" where the project has named no server.
  if (const std::string url = value("SubmitURL"); !url.empty()) return url.ends_with("://") ? "" : url;
  return value("DropSite");
}

std::string last_failures(const std::vector<fs::path>& folders) {
  std::set<std::string> lines;
  for (const fs::path& folder : folders) {
    const std::string text = launch::read_file(newest_list_of_failures(folder));
    for (const std::string_view line : launch::split(text, "\n")) lines.emplace(line);
  }
  lines.erase("");
  std::string text;
  for (const std::string& line : lines) text += line + '\n';
  return text;
}

void write_ctest_folder(const fs::path& folder, const fs::path& build, CtestSettings settings,
                        const std::string& failures) {
  for (const fs::path& path : {folder, folder / "Testing", folder / history_folder})
    make_private_folder(path);
  // Earlier times decide the order under -j.
  const fs::path costs = fs::path(history_folder) / "CTestCostData.txt";
  if (fs::exists(build / costs)) write_private_file(folder / costs, launch::read_file(build / costs));
  if (!failures.empty()) write_private_file(folder / history_folder / "LastTestsFailed.log", failures);

  settings.try_emplace("Site", record::host_name());
  settings["BuildDirectory"] = folder;
  // So that ctest gives the tests' paths from there, as it would in the build.
  settings["SourceDirectory"] = diagnose::printable(build.native());
  std::string text;
  for (const auto& [key, value] : settings) text += fmt::format("{}: {}\n", key, value);
  write_private_file(folder / settings_name, text);

  for (const char* name : {"CTestCustom.cmake", "CTestCustom.ctest"}) {
    if (fs::exists(build / name))
      write_private_file(folder / name, fmt::format("include(\"$ENV{{{}}}/{}\")\n", variable::build, name));
  }
}

void write_plain_test_file(const fs::path& folder) {
  write_private_file(folder / test_file, fmt::format("subdirs(\"$ENV{{{}}}\")\n", variable::build));
}

void write_wrapping_test_file(const fs::path& folder) {
  write_private_file(folder / test_file, embedded::wrap_tests);
}

std::vector<ListedTest> read_index(const fs::path& folder, const fs::path& build) {
  const std::string text = launch::read_file(folder / "index");
  std::vector<ListedTest> tests;
  std::map<std::pair<std::string, std::string>, std::size_t> occurrences;
  for (const std::string_view line : launch::split(text, "\n")) {
    const std::vector<std::string_view> fields = launch::split(line, " ");
    if (fields.size() != 4) break;
    const fs::path directory = fs::path(from_hex(fields[1])).lexically_relative(build);
    const std::string name = from_hex(fields[2]);
    TestResult blank{tests.size() + 1, diagnose::printable(name),
                     diagnose::printable(directory == "." ? "." : "./" + directory.native())};
    blank.occurrence = ++occurrences[{blank.directory, blank.name}];
    blank.awaited_program = diagnose::printable(from_hex(fields[3]));
    tests.push_back({std::move(blank), name});
  }
  return tests;
}

}  // namespace mpimedic::suite
