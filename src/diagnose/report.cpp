#include "diagnose/report.hpp"

#include <nlohmann/json.hpp>

namespace mpimedic::diagnose {
namespace {

using Json = nlohmann::ordered_json;

constexpr int schema_version = 1;

const char* name_of(Confidence confidence) {
  switch (confidence) {
    case Confidence::certain: return "certain";
    case Confidence::likely: return "likely";
    case Confidence::possible: break;
  }
  return "possible";
}

Json json_of(const Finding& finding) {
  Json evidence = Json::array();
  for (const Evidence& item : finding.evidence) {
    evidence.push_back({{"file", item.file}, {"line", item.line}, {"text", item.text}});
  }
  Json fixes = Json::array();
  for (const Fix& fix : finding.fixes) fixes.push_back({{"text", fix.text}, {"verified", fix.verified}});
  return {{"cause", finding.cause},     {"confidence", name_of(finding.confidence)},
          {"summary", finding.summary}, {"ranks", finding.ranks.ranges()},
          {"evidence", evidence},       {"fixes", fixes}};
}

}  // namespace

std::string report_json(const std::vector<Finding>& findings, const GpuCounters& gpu) {
  Json report = {{"schema", schema_version}, {"findings", Json::array()}};
  for (const Finding& finding : findings) report["findings"].push_back(json_of(finding));
  report["gpu"] = {{"staged_calls", gpu.staged_calls},
                   {"staged_bytes", gpu.staged_bytes},
                   {"native_calls", gpu.native_calls}};
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace mpimedic::diagnose
