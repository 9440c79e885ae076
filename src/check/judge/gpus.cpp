// Which GPU each rank sees, and whether its driver works.
#include <fmt/core.h>

#include "check/judge/verdicts.hpp"
#include "check/judge/wording.hpp"
#include "diagnose/causes.hpp"

namespace mpimedic::check {
namespace {

using diagnose::Confidence;
using diagnose::Finding;

// CUDA_ERROR_STUB_LIBRARY, _INSUFFICIENT_DRIVER, _SYSTEM_DRIVER_MISMATCH and _COMPAT_NOT_SUPPORTED_ON_DEVICE.
// A stub is what a node without a GPU often has.
bool is_driver_mismatch(const Message& gpu, const Message& place) {
  const std::int64_t code = gpu.number("code");
  return (code == 34 && place.number("gpus_on_node") > 0) || code == 35 || code == 803 || code == 804;
}

void judge_missing_gpus(const Checkup& checkup, Verdicts& verdicts) {
  Finding finding{std::string(diagnose::cause::gpu_binding), Confidence::likely, "", {}, {}, {}};
  for (const auto& [rank, gpu] : checkup.native.gpus) {
    if (gpu.text("problem").empty()) continue;
    if (finding.ranks.empty()) finding.evidence.push_back(observed(gpu.text("problem")));
    finding.ranks.insert(rank);
    const auto place = checkup.survey.places.find(rank);
    if (place != checkup.survey.places.end() && is_driver_mismatch(gpu, place->second)) {
      finding.cause = diagnose::cause::gpu_driver_mismatch;
      finding.summary = fmt::format("the CUDA driver {} cannot start on this node", gpu.text("driver"));
    }
  }
  if (finding.ranks.empty()) return;
  if (finding.summary.empty() && finding.ranks.size() == checkup.native.gpus.size()) {
    verdicts.notes.push_back("no GPU can be used here, so the GPU cells are not tested: " +
                             finding.evidence.front().text);
    return;
  }
  if (finding.summary.empty())
    finding.summary = "some ranks can use no GPU while others can, so the GPU cells are not tested";
  verdicts.findings.push_back(std::move(finding));
}

// The probe shares out what its rank sees, so it meets on one GPU only where a program must.
void judge_shared_gpus(const Checkup& checkup, Verdicts& verdicts) {
  for (const Node& node : checkup.survey.nodes) {
    std::set<std::string> in_use;
    diagnose::RankSet ranks;
    for (const int rank : node.ranks) {
      const auto gpu = checkup.native.gpus.find(rank);
      if (gpu == checkup.native.gpus.end() || gpu->second.text("bus").empty()) continue;
      in_use.insert(gpu->second.text("bus"));
      ranks.insert(rank);
    }
    const auto present =
        static_cast<std::size_t>(checkup.survey.places.at(node.ranks.front()).number("gpus_on_node"));
    if (in_use.size() >= ranks.size() || in_use.size() >= present) continue;
    verdicts.findings.push_back({std::string(diagnose::cause::gpu_binding),
                                 Confidence::possible,
                                 fmt::format("{} ranks on {} can see only {} of its {} GPUs between them",
                                             ranks.size(), node.host, in_use.size(), present),
                                 ranks,
                                 {observed("in use: " + listed({in_use.begin(), in_use.end()}, 4))},
                                 {}});
    return;
  }
}

}  // namespace

Verdicts judge_gpus(const Checkup& checkup) {
  Verdicts verdicts;
  judge_missing_gpus(checkup, verdicts);
  judge_shared_gpus(checkup, verdicts);
  return verdicts;
}

}  // namespace mpimedic::check
