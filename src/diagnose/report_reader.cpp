// A report back from its JSON.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "diagnose/report.hpp"
#include "record/names.hpp"

namespace mpimedic::diagnose {
namespace {

using nlohmann::json;

json list_in(const json& object, const char* key) {
  const json list = object.value(key, json::array());
  return list.get<json::array_t>();
}

Evidence evidence_in(const json& line) {
  const std::string file = line.value("file", "");
  return {file == "<stderr>" ? "" : file, line.value("line", std::uint64_t{0}), line.at("text")};
}

void read_stacks(const json& holder, Finding& finding) {
  for (const json& stack : list_in(holder, "stacks")) {
    finding.stacks.push_back({RankSet::from_ranges(stack.value("ranks", "")), {}});
    for (const json& frame : list_in(stack, "frames")) {
      finding.stacks.back().frames.push_back({frame.at("function"), frame.at("file"), frame.at("line"),
                                              frame.value("object", ""),
                                              frame.value("offset", std::uint64_t{0})});
    }
  }
  for (const json& suspect : list_in(holder, "suspects"))
    finding.suspects.push_back({suspect.at("rank"), suspect.at("host"), suspect.at("pid"),
                                suspect.at("state"), suspect.value("place", "")});
}

Finding finding_in(const json& item) {
  const auto confidence = record::named<Confidence>(item.at("confidence").get<std::string>());
  if (!confidence) throw std::runtime_error("a finding has an unknown confidence");
  Finding finding{item.at("cause"),
                  *confidence,
                  item.at("summary"),
                  RankSet::from_ranges(item.value("ranks", "")),
                  {},
                  {},
                  item.value("confirm", "")};
  for (const json& line : list_in(item, "evidence")) finding.evidence.push_back(evidence_in(line));
  for (const json& fix : list_in(item, "fixes"))
    finding.fixes.push_back({fix.at("text"), fix.value("verified", false)});
  for (const json& line : list_in(item, "harmless"))
    finding.harmless.push_back({evidence_in(line), line.at("note")});
  finding.launch = item.value("launch", 0);
  read_stacks(item, finding);
  return finding;
}

JobDescription job_in(const json& job) {
  return {job.at("command"),   job.at("exit_status"), job.at("mpi"),       job.at("launcher"),
          job.at("scheduler"), job.at("ranks"),       job.at("nodes"),     job.at("limits"),
          job.at("binding"),   job.at("modules"),     job.at("variables"), job.at("summary")};
}

}  // namespace

std::optional<Report> read_report(std::string_view text) try {
  constexpr int deepest = 16;
  const auto is_shallow = [](int depth, json::parse_event_t /*event*/, const json& /*value*/) {
    return depth <= deepest;
  };
  const json all = json::parse(text, is_shallow, false);
  if (!all.is_object() || !all.contains("schema") || !all.contains("findings")) return std::nullopt;
  if (all.at("schema") != 1)
    throw std::runtime_error("its schema is not 1, so a later mpimedic has written it");
  Report report;
  for (const json& item : list_in(all, "findings")) report.findings.push_back(finding_in(item));
  for (const json& item : list_in(all, "advice")) report.advice.push_back(finding_in(item));
  if (!report.findings.empty() && report.findings.front().stacks.empty())
    read_stacks(all, report.findings.front());
  if (all.contains("job")) report.job = job_in(all.at("job"));
  return report;
} catch (const json::exception& error) {
  throw std::runtime_error(error.what());
}

}  // namespace mpimedic::diagnose
