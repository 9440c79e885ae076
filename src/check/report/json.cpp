#include "check/report/json.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "check/judge/library.hpp"
#include "check/judge/verdicts.hpp"
#include "check/search/io_trials.hpp"
#include "diagnose/printable.hpp"
#include "diagnose/report.hpp"
#include "launch/system/failure.hpp"
#include "record/probe_protocol.hpp"

namespace mpimedic::check {
namespace {

using Json = nlohmann::ordered_json;

constexpr int format_version = 1;
constexpr double nanoseconds_per_second = 1e9;

Json cell_json(const Cell& cell, const Outcome& outcome) {
  Json json = {{"operation", name_of(cell.operation)},
               {"memory", name_of(cell.memory)},
               {"bytes", cell.bytes},
               {"result", name_of(outcome.result)},
               {"scope", name_of(cell.scope)}};
  if (!outcome.nanoseconds.empty())
    json["seconds"] = static_cast<double>(outcome.nanoseconds.back()) / nanoseconds_per_second;
  if (outcome.with_kernel) json["with_kernel"] = true;
  if (outcome.failed()) json["detail"] = outcome.detail;
  return json;
}

Json cells_json(const Checkup& checkup) {
  Json cells = Json::array();
  for (const auto& [cell, outcome] : checkup.native.table) {
    Json& json = cells.emplace_back(cell_json(cell, outcome));
    json["claimed"] = cell.memory == record::Memory::host || checkup.native.library.claims_gpu();
    if (cell.memory != record::Memory::host) json["passed_through"] = checkup.passed_through.contains(cell);
    if (!checkup.staged.table.contains(cell)) continue;
    const Json staged = cell_json(cell, checkup.staged.table.at(cell));
    json["staged_result"] = staged["result"];
    if (staged.contains("seconds")) json["staged_seconds"] = staged["seconds"];
  }
  return cells;
}

Json rank_json(const Checkup& checkup, int rank, const Place& place) {
  Json json = {{"host", place.host}, {"library", place.mpi_library()}};
  for (const auto& [name, resource] : record::probe::limits) {
    const std::int64_t limit = limit_in(place, name);
    json[std::string(name) + "_limit"] = limit == record::probe::unlimited ? Json() : Json(limit);
  }
  json["shm_size"] = place.shm_size ? Json(*place.shm_size) : Json();
  json["shm_free"] = place.shm_free ? Json(*place.shm_free) : Json();
  json["temporary_directory"] = place.temporary;
  json["temporary_directory_writable"] = place.temporary_error == 0;
  json["cpus"] = std::ranges::count(place.cpus, '1');
  json["cross_memory_attach"] =
      checkup.native.world_size == 0 ? Json() : Json(!checkup.native.cma_errors.contains(rank));
  json["gpu"] = nullptr;
  if (const auto gpu = checkup.native.gpus.find(rank);
      gpu != checkup.native.gpus.end() && gpu->second.problem.empty()) {
    json["gpu"] = {{"name", gpu->second.name},
                   {"device", gpu->second.device},
                   {"visible", gpu->second.visible},
                   {"bus", gpu->second.bus},
                   {"variables", visibility_of(checkup, rank)}};
  }
  return json;
}

Json io_json(const Checkup& checkup) {
  Json trials = Json::array();
  for (const IoTrial& trial : checkup.io_trials) {
    Json& json = trials.emplace_back(
        Json{{"settings", Json::array()}, {"works", works(trial)}, {"cells", Json::array()}});
    for (const Change& change : trial.changes) json["settings"].push_back(shell_line(change));
    for (const auto& [cell, outcome] : trial.run.table) json["cells"].push_back(cell_json(cell, outcome));
  }
  return {{"directory", checkup.io_directory}, {"trials", trials}};
}

template <class Enum>
Enum named_in(const Json& cell, const char* key) {
  const auto name = cell.at(key).get<std::string>();
  if (const std::optional<Enum> value = record::named<Enum>(name)) return *value;
  throw std::runtime_error(fmt::format("it has the unknown {} '{}'", key, name.substr(0, 40)));
}

// Keeps only what is compared: the rest grows with the job, and the parser's time with the square of what it
// keeps.
class BaselineFilter {
 public:
  bool operator()(int depth, Json::parse_event_t event, const Json& value) {
    if (depth > deepest) throw std::runtime_error(fmt::format("it nests more than {} deep", deepest));
    const bool is_top_key = depth == 1 && event == Json::parse_event_t::key;
    if (is_top_key)
      keeps_ = value == "check_format" || value == "mpi" || value == "cells" || value == "gpu_vendor";
    if (keeps_ && ++values_ > most_values) throw std::runtime_error("it has more values than a check has");
    return keeps_ || !is_top_key;
  }

 private:
  static constexpr int deepest = 16;
  static constexpr int most_values = 15'000;

  bool keeps_ = true;
  int values_ = 0;
};

Baseline baseline_in(const Json& json) {
  if (!json.is_object() || !json.contains("check_format"))
    throw std::runtime_error("it was not written by `mpimedic check`");
  if (json["check_format"] != format_version)
    throw std::runtime_error(
        "it has a format that this mpimedic does not know; use the version that wrote it");
  Baseline baseline;
  baseline.mpi = fmt::format("{} ({})", json.at("mpi").at("name").get<std::string>(),
                             json.at("mpi").at("library").get<std::string>());
  if (!json.at("cells").is_array()) throw std::runtime_error("its cells are no list");
  for (const Json& cell : json.at("cells")) {
    Outcome& outcome =
        baseline.table[{named_in<record::Scope>(cell, "scope"), named_in<record::Memory>(cell, "memory"),
                        cell.at("bytes").get<std::size_t>(), named_in<record::Operation>(cell, "operation")}];
    outcome.result = named_in<Result>(cell, "result");
    outcome.with_kernel = cell.value("with_kernel", false);
    if (const double seconds = cell.value("seconds", 0.0); seconds > 0 && seconds < 1e6)
      outcome.nanoseconds = {static_cast<std::int64_t>(seconds * nanoseconds_per_second)};
  }
  const auto was_right_on_gpu = [](const auto& entry) {
    return entry.first.memory != record::Memory::host && entry.second.result == Result::ok;
  };
  // Files without that field are from when there was only NVIDIA.
  if (std::ranges::any_of(baseline.table, was_right_on_gpu))
    baseline.gpu_vendor = json.contains("gpu_vendor") ? named_in<record::GpuVendor>(json, "gpu_vendor")
                                                      : record::GpuVendor::nvidia;
  return baseline;
}

}  // namespace

std::string checkup_json(const Checkup& checkup) {
  Json json = Json::parse(diagnose::report_json({checkup.findings}));
  json["check_format"] = format_version;
  json["notes"] = checkup.notes;
  const std::string& version = checkup.native.version;
  json["mpi"] = {{"name", checkup.mpi_name},
                 {"version", checkup.setup.version},
                 {"library", checkup.library()},
                 {"library_version", version.substr(0, version.find('\n'))},
                 {"transports", transports_of(checkup)},
                 {"claims_gpu_support", checkup.native.library.claims_gpu()}};
  json["launcher"] = {{"path", checkup.launcher.launcher},
                      {"kind", checkup.launcher_kind},
                      {"library", checkup.launcher.library}};
  json["mpi_on_path"] = {{"launcher", checkup.on_path.launcher}, {"library", checkup.on_path.library}};
  json["gpu_vendor"] = checkup.gpu_vendor ? Json(name_of(*checkup.gpu_vendor)) : Json();
  json["cpu_reads_device_memory"] = checkup.native.cpu_reads_gpu;
  json["ranks"] = Json::array();
  for (const auto& [rank, place] : checkup.survey.places)
    json["ranks"].push_back(rank_json(checkup, rank, place));
  json["cell_time_limit_seconds"] = std::chrono::duration<double>(checkup.limits.cell).count();
  json["cells"] = cells_json(checkup);
  if (!checkup.io_trials.empty()) json["io"] = io_json(checkup);
  json["env"] = checkup.lines_to_paste;
  json["profiles"] = checkup.profiles;
  json["launches"] = checkup.launches;
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

Baseline parse_baseline(std::string_view text, const std::string& name) {
  try {
    Baseline baseline = baseline_in(Json::parse(text, BaselineFilter()));
    baseline.file = name;
    return baseline;
  } catch (const std::exception& error) {
    throw launch::Failure(fmt::format("cannot compare with '{}': {}; give a file that `--save` has written",
                                      name, diagnose::printable(error.what(), 300)));
  }
}

}  // namespace mpimedic::check
