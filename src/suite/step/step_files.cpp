#include "suite/step/step_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <fstream>
#include <set>

#include "diagnose/printable.hpp"
#include "launch/process/record_filter.hpp"
#include "launch/system/posix.hpp"
#include "record/format.hpp"

namespace mpimedic::suite {
namespace {

namespace fs = std::filesystem;

constexpr const char* attempts_file = "attempts";
constexpr const char* output_file = "output";

void append(const fs::path& path, std::string_view bytes) {
  const launch::Descriptor file(
      open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (file) launch::write_all(file.get(), bytes);
}

std::string line_of(std::string_view body) { return launch::record_start(step_run_id).append(body) + '\n'; }

template <class Use>
void for_each_record(const fs::path& path, Use use) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const std::size_t body = line.find(' ');
    if (!line.starts_with(record::marker) || body == std::string::npos) continue;
    if (const auto record = launch::parse_record(std::string_view(line).substr(body + 1))) use(*record);
  }
}

std::set<fs::path> files_of_last_attempt(const fs::path& folder) {
  std::set<fs::path> files;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) files.insert(entry.path());
  files.erase(folder / attempts_file);
  return files;
}

}  // namespace

StepFiles::StepFiles(const fs::path& ctest_folder, std::string_view number)
    : folder_(ctest_folder / steps_folder / number) {}

void StepFiles::begin() const {
  if (mkdir(folder_.c_str(), S_IRWXU) != 0) {
    for (const fs::path& file : files_of_last_attempt(folder_)) unlink(file.c_str());
  }
  append(folder_ / attempts_file, line_of("begin rank=-1"));
}

void StepFiles::end(const StepEnd& end, double seconds, std::string_view failed_output) const {
  if (!failed_output.empty()) append(folder_ / output_file, failed_output);
  append(folder_ / attempts_file,
         line_of(fmt::format("end rank=-1 status={} signal={} told={} microseconds={:.0f}",
                             end.ending.exit_status, end.ending.signal, end.told, seconds * 1e6)));
}

void StepFiles::add_record(const launch::RankRecord& record) const {
  std::string body(record.event);
  for (const auto& [key, value] : record.fields) body += fmt::format(" {}={}", key, value);
  utsname system{};
  uname(&system);
  append(fmt::format("{}.{}", record_file(), system.nodename),
         line_of(body.append(record::text_separator).append(record.text)));
}

void StepFiles::add_note(std::string_view text) const {
  add_record({record::event::note, -1, {{"rank", "-1"}}, diagnose::printable(text)});
}

StepFacts StepFiles::read() const {
  StepFacts facts;
  for_each_record(folder_ / attempts_file, [&facts](const launch::RankRecord& record) {
    facts.started = true;
    facts.end.reset();
    if (record.event != "end") return;
    const auto number = [&record](const char* key) { return static_cast<int>(record.number(key)); };
    facts.end = {{.exit_status = number("status"), .signal = number("signal")}, number("told")};
    facts.attempts.push_back(static_cast<double>(record.number("microseconds")) / 1e6);
  });
  std::set<GpuSite> sites;
  for (const fs::path& file : files_of_last_attempt(folder_)) {
    if (file.filename() == output_file) {
      facts.failed_output = launch::read_file(file);
      continue;
    }
    for_each_record(file, [&](const launch::RankRecord& record) {
      facts.fold.add(record);
      if (record.event != record::event::site) return;
      sites.insert(
          {std::string(record.text), std::string(record.value("call")), std::string(record.value("memory"))});
    });
  }
  facts.sites.assign(sites.begin(), sites.end());
  return facts;
}

}  // namespace mpimedic::suite
