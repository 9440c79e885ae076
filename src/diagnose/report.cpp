#include "diagnose/report.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace mpimedic::diagnose {
namespace {

using Json = nlohmann::ordered_json;

constexpr int schema_version = 1;

Json json_of(const Evidence& evidence) {
  return {{"file", evidence.file.empty() ? "<stderr>" : evidence.file},
          {"line", evidence.line},
          {"text", evidence.text}};
}

Json json_of(const Frame& frame) {
  Json json = {{"function", frame.function}, {"file", frame.file}, {"line", frame.line}};
  if (frame.file.empty() && !frame.object.empty())
    json.update({{"object", frame.object}, {"offset", frame.offset}});
  return json;
}

void add_stacks(Json& json, std::span<const Suspect> suspects, std::span<const Stack> stacks) {
  json["suspects"] = json["stacks"] = Json::array();
  for (const Suspect& suspect : suspects) {
    json["suspects"].push_back(
        {{"rank", suspect.rank}, {"host", suspect.host}, {"pid", suspect.pid}, {"state", suspect.state}});
    if (!suspect.place.empty()) json["suspects"].back()["place"] = suspect.place;
  }
  for (const Stack& stack : stacks) {
    Json frames = Json::array();
    for (const Frame& frame : stack.frames) frames.push_back(json_of(frame));
    json["stacks"].push_back({{"ranks", stack.ranks.ranges()}, {"frames", std::move(frames)}});
  }
}

bool has_stacks(const Finding& finding) { return !finding.stacks.empty() || !finding.suspects.empty(); }

Json json_of(const Finding& finding) {
  Json evidence = Json::array();
  for (const Evidence& item : finding.evidence) evidence.push_back(json_of(item));
  Json fixes = Json::array();
  for (const Fix& fix : finding.fixes) fixes.push_back({{"text", fix.text}, {"verified", fix.verified}});
  Json json = {{"cause", finding.cause},     {"confidence", name_of(finding.confidence)},
               {"summary", finding.summary}, {"ranks", finding.ranks.ranges()},
               {"evidence", evidence},       {"fixes", fixes}};
  if (finding.launch > 0) json["launch"] = finding.launch;
  // Each launch numbers its ranks anew.
  if (finding.launch > 0 && has_stacks(finding)) add_stacks(json, finding.suspects, finding.stacks);
  if (!finding.confirm.empty()) json["confirm"] = finding.confirm;
  for (const Harmless& harmless : finding.harmless) {
    json["harmless"].push_back(json_of(harmless.line));
    json["harmless"].back()["note"] = harmless.note;
  }
  return json;
}

Json json_of(const LaunchReport& launch) {
  Json json = {{"launch", launch.number},
               {"program", launch.program},
               {"summary", launch.summary},
               {"outlived", launch.outlived},
               {"findings", Json::array()}};
  for (const Finding& finding : launch.findings) json["findings"].push_back(json_of(finding));
  if (launch.first_failed_rank >= 0) json["first_failed_rank"] = *launch.first_failed_rank;
  return json;
}

Json json_of(const JobDescription& job) {
  return {{"command", job.command},   {"exit_status", job.exit_status}, {"mpi", job.mpi},
          {"launcher", job.launcher}, {"scheduler", job.scheduler},     {"ranks", job.ranks},
          {"nodes", job.nodes},       {"limits", job.limits},           {"binding", job.binding},
          {"modules", job.modules},   {"variables", job.variables},     {"summary", job.summary}};
}

Json seconds(std::optional<double> time) { return time ? Json(std::round(*time * 1000) / 1000) : Json(); }

Json common_json(const std::vector<Finding>& findings, const GpuCounters& gpu) {
  Json report = {{"schema", schema_version}, {"findings", Json::array()}};
  for (const Finding& finding : findings) report["findings"].push_back(json_of(finding));
  const auto count = [&gpu](std::uint64_t value, bool could_be_more) {
    return value == 0 && gpu.is_incomplete && could_be_more ? Json() : Json(value);
  };
  report["gpu"] = {{"staged_calls", count(gpu.staged_calls, gpu.may_have_copied)},
                   {"staged_bytes", count(gpu.staged_bytes, gpu.may_have_copied)},
                   {"native_calls", count(gpu.native_calls, true)},
                   {"direct_calls", count(gpu.direct_calls, gpu.may_have_copied)}};
  if (gpu.is_incomplete) report["gpu"]["incomplete"] = true;
  if (const auto first = std::ranges::find_if(findings, has_stacks); first != findings.end())
    add_stacks(report, first->suspects, first->stacks);
  return report;
}

std::string dumped(const Json& report) {
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace

std::string report_json(const Report& report) {
  Json json = common_json(report.findings, report.gpu);
  if (report.first_failed_rank >= 0) json["first_failed_rank"] = *report.first_failed_rank;
  for (const LaunchReport& launch : report.failed_launches)
    json["failed_launches"].push_back(json_of(launch));
  if (const std::optional<FirstError>& error = report.first_error) {
    json["first_error"] = json_of(error->line);
    json["first_error"].update({{"layer", error->layer}, {"node", error->node}});
    if (error->rank >= 0) json["first_error"]["rank"] = error->rank;
  }
  if (!report.job) return dumped(json);
  if (!json.contains("stacks")) add_stacks(json, {}, {});
  json["advice"] = Json::array();
  for (const Finding& finding : report.advice) json["advice"].push_back(json_of(finding));
  json["time"] = {{"wall_s", seconds(report.time.wall)},
                  {"mpi_s", seconds(report.time.mpi)},
                  {"staging_s", seconds(report.time.staging)}};
  json["job"] = json_of(*report.job);
  return dumped(json);
}

std::string inspection_json(const std::vector<Finding>& findings, const std::vector<Stack>& stacks,
                            const std::string& summary, const std::vector<std::string>& notes) {
  Json report = common_json(findings, {});
  if (!report.contains("stacks")) add_stacks(report, {}, stacks);
  report["summary"] = findings.empty() ? summary : findings.front().summary;
  report["notes"] = notes;
  return dumped(report);
}

}  // namespace mpimedic::diagnose
