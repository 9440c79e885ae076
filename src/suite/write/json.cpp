#include <nlohmann/json.hpp>

#include "suite/write/writers.hpp"

namespace mpimedic::suite {
namespace {

using Json = nlohmann::ordered_json;

Json report_of(const std::vector<diagnose::Finding>& findings, const diagnose::GpuCounters& gpu) {
  return Json::parse(diagnose::report_json({findings, gpu}));
}

Json json_of(const TestResult& result) {
  Json json = {
      {"status", name_of(result.verdict)}, {"seconds", result.seconds}, {"used_gpu", result.used_gpu}};
  if (!result.reason.empty()) json["reason"] = result.reason;
  if (result.attempts.size() > 1) json["attempts"] = result.attempts;
  if (result.gpu.staged_calls > 0) json["staged_calls"] = result.gpu.staged_calls;
  if (result.gpu.direct_calls > 0) json["direct_calls"] = result.gpu.direct_calls;
  if (result.gpu.native_calls > 0) json["native_calls"] = result.gpu.native_calls;
  if (!result.findings.empty()) json["findings"] = report_of(result.findings, {})["findings"];
  if (!result.notes.empty()) json["notes"] = result.notes;
  return json;
}

Json json_of(const Row& row, const Comparison& comparison) {
  Json json = {{"name", row.test->name}, {"directory", row.test->directory}, {"differs", row.differs()}};
  for (std::size_t column = 0; column < row.cells.size(); ++column) {
    if (row.cells[column] != nullptr)
      json["results"][std::string(name_of(comparison.modes[column].mode))] = json_of(*row.cells[column]);
  }
  return json;
}

Json json_of(const ModeResult& mode) {
  const Counts counts = counts_of(mode);
  return {{"mode", name_of(mode.mode)}, {"build_name", mode.build_name}, {"complete", mode.complete},
          {"passed", counts.passed},    {"failed", counts.failed},       {"skipped", counts.skipped},
          {"seconds", counts.seconds}};
}

Json json_of(const SpeedOfPair& pair) {
  const Speed& speed = pair.speed;
  const Mode faster = speed.first_seconds < speed.second_seconds ? pair.first : pair.second;
  return {{"modes", Json::array({name_of(pair.first), name_of(pair.second)})},
          {"tests", speed.tests},
          {"seconds", Json::array({speed.first_seconds, speed.second_seconds})},
          {"noise_seconds", speed.noise_seconds ? Json(*speed.noise_seconds) : Json()},
          {"faster", speed.is_clear() ? Json(name_of(faster)) : Json()},
          {"summary", pair.text()}};
}

}  // namespace

std::string comparison_json(const Comparison& comparison, const Problems& problems) {
  diagnose::GpuCounters gpu;
  for (const ModeResult& mode : comparison.modes) {
    for (const TestResult& test : mode.tests) {
      gpu.staged_calls += test.gpu.staged_calls;
      gpu.staged_bytes += test.gpu.staged_bytes;
      gpu.native_calls += test.gpu.native_calls;
      gpu.direct_calls += test.gpu.direct_calls;
    }
  }
  Json json = report_of(comparison.findings, gpu);
  json["problems"] = problems;
  for (const char* list : {"modes", "speed", "gpu_buffers_in_host_mode", "tests"}) json[list] = Json::array();
  for (const ModeResult& mode : comparison.modes) json["modes"].push_back(json_of(mode));
  for (const SpeedOfPair& pair : comparison.speeds) json["speed"].push_back(json_of(pair));
  for (const auto& [site, labels] : comparison.sites) {
    json["gpu_buffers_in_host_mode"].push_back(
        {{"site", site.site}, {"call", site.call}, {"memory", site.memory}, {"tests", labels}});
  }
  for (const Row& row : comparison.rows) json["tests"].push_back(json_of(row, comparison));
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace mpimedic::suite
