#include "diagnose/report.hpp"

#include <algorithm>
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

Json common_json(const std::vector<Finding>& findings, const GpuCounters& gpu) {
  Json report = {{"schema", schema_version}, {"findings", Json::array()}};
  for (const Finding& finding : findings) report["findings"].push_back(json_of(finding));
  report["gpu"] = {{"staged_calls", gpu.staged_calls},
                   {"staged_bytes", gpu.staged_bytes},
                   {"native_calls", gpu.native_calls},
                   {"direct_calls", gpu.direct_calls}};
  add_stacks(report, {}, {});
  if (const auto first = std::ranges::find_if(findings, has_stacks); first != findings.end())
    add_stacks(report, first->suspects, first->stacks);
  return report;
}

std::string dumped(const Json& report) {
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace

std::string report_json(const std::vector<Finding>& findings, const GpuCounters& gpu,
                        std::optional<int> first_failed_rank,
                        const std::vector<LaunchReport>& failed_launches) {
  Json report = common_json(findings, gpu);
  if (first_failed_rank && *first_failed_rank >= 0) report["first_failed_rank"] = *first_failed_rank;
  for (const LaunchReport& launch : failed_launches) report["failed_launches"].push_back(json_of(launch));
  return dumped(report);
}

std::string inspection_json(const std::vector<Finding>& findings, const std::vector<Stack>& stacks,
                            const std::string& summary, const std::vector<std::string>& notes) {
  Json report = common_json(findings, {});
  if (findings.empty()) add_stacks(report, {}, stacks);
  report["summary"] = findings.empty() ? summary : findings.front().summary;
  report["notes"] = notes;
  return dumped(report);
}

}  // namespace mpimedic::diagnose
