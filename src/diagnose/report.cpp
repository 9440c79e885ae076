#include "diagnose/report.hpp"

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

Json json_of(const Finding& finding) {
  Json evidence = Json::array();
  for (const Evidence& item : finding.evidence) evidence.push_back(json_of(item));
  Json fixes = Json::array();
  for (const Fix& fix : finding.fixes) fixes.push_back({{"text", fix.text}, {"verified", fix.verified}});
  Json json = {{"cause", finding.cause},     {"confidence", name_of(finding.confidence)},
               {"summary", finding.summary}, {"ranks", finding.ranks.ranges()},
               {"evidence", evidence},       {"fixes", fixes}};
  if (finding.launch > 0) json["launch"] = finding.launch;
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

}  // namespace

std::string report_json(const std::vector<Finding>& findings, const GpuCounters& gpu,
                        std::optional<int> first_failed_rank,
                        const std::vector<LaunchReport>& failed_launches) {
  Json report = {{"schema", schema_version}, {"findings", Json::array()}};
  for (const Finding& finding : findings) report["findings"].push_back(json_of(finding));
  report["gpu"] = {{"staged_calls", gpu.staged_calls},
                   {"staged_bytes", gpu.staged_bytes},
                   {"native_calls", gpu.native_calls},
                   {"direct_calls", gpu.direct_calls}};
  if (first_failed_rank && *first_failed_rank >= 0) report["first_failed_rank"] = *first_failed_rank;
  for (const LaunchReport& launch : failed_launches) report["failed_launches"].push_back(json_of(launch));
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace mpimedic::diagnose
