#include "suite/step/step_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <fstream>
#include <set>

#include "diagnose/printable.hpp"
#include "launch/process/record_filter.hpp"
#include "launch/system/posix.hpp"
#include "record/format.hpp"

namespace mpimedic::suite {
namespace {

namespace fs = std::filesystem;

template <class Use>
void for_each_record(const fs::path& path, Use use) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const std::size_t body = line.find(' ');
    if (!line.starts_with(record::marker) || body == std::string::npos) continue;
    if (const auto record = launch::parse_record(std::string_view(line).substr(body + 1))) use(*record);
  }
}

}  // namespace

StepFiles::StepFiles(const fs::path& ctest_folder, std::string_view number)
    : folder_(ctest_folder / steps_folder), number_(number) {}

void StepFiles::forget_last_attempt() const {
  std::map<std::string, RecordFiles> files = list_record_files(folder_.parent_path());
  for (const fs::path& file : files[number_]) unlink(file.c_str());
}

void StepFiles::add_record(const launch::RankRecord& record) const {
  append(launch::record_start(step_run_id) + record.body() + '\n');
}

void StepFiles::append(std::string_view line) const {
  const launch::Descriptor file(open(fmt::format("{}.{}", record_file(), record::host_name()).c_str(),
                                     O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (file) launch::write_all(file.get(), line);
}

void StepFiles::add_note(std::string_view text) const {
  add_event(record::event::Note{.text = diagnose::printable(text)});
}

std::map<std::string, RecordFiles> list_record_files(const fs::path& ctest_folder) {
  std::map<std::string, RecordFiles> files;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(ctest_folder / steps_folder, ignored)) {
    const std::string name = entry.path().filename();
    files[name.substr(0, name.find('.'))].insert(entry.path());
  }
  return files;
}

StepFacts read_step_facts(const RecordFiles& files) {
  StepFacts facts;
  std::set<GpuSite> sites;
  for (const fs::path& file : files) {
    for_each_record(file, [&](const launch::RankRecord& record) {
      facts.launches.add(record);
      facts.was_told_to_end |= record.is<step_event::Told>();
      facts.has_unseen_job |= record.is<step_event::Unseen>();
      if (record.is<step_event::NotStarted>()) facts.start_failure = record.text;
      if (const auto site = record.as<record::event::Site>())
        sites.insert({std::string(site->text), std::string(site->call), std::string(site->memory)});
    });
  }
  facts.sites.assign(sites.begin(), sites.end());
  return facts;
}

}  // namespace mpimedic::suite
