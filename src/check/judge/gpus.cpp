// Which GPU each rank sees, and whether its driver works.
#include <fmt/core.h>

#include "check/judge/library.hpp"
#include "check/judge/verdicts.hpp"
#include "check/judge/wording.hpp"
#include "diagnose/causes.hpp"
#include "record/gpu_software.hpp"
#include "record/probe_protocol.hpp"

namespace mpimedic::check {
namespace {

using diagnose::Confidence;
using diagnose::Finding;

void judge_missing_gpus(const Checkup& checkup, Verdicts& verdicts) {
  Finding finding{std::string(diagnose::cause::gpu_binding), Confidence::likely, "", {}, {}, {}};
  for (const auto& [rank, gpu] : checkup.native.gpus) {
    if (gpu.problem.empty()) continue;
    if (finding.ranks.empty()) {
      const std::string variables = listed(visibility_of(checkup, rank), 3);
      finding.evidence.push_back(observed(gpu.problem + (variables.empty() ? "" : ", with " + variables)));
    }
    finding.ranks.insert(rank);
    if (record::probe::is_driver_mismatch(gpu)) {
      finding.cause = diagnose::cause::gpu_driver_mismatch;
      finding.summary = fmt::format("the CUDA driver {} cannot start on this node", gpu.driver);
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

// The tiles of one of Intel's cards have the same bus.
std::string gpu_identity(const Checkup& checkup, int rank) {
  const record::probe::GpuFacts& gpu = checkup.native.gpus.at(rank);
  if (checkup.vendor() != record::GpuVendor::intel) return gpu.bus;
  const std::string variables = listed(visibility_of(checkup, rank), 3);
  return fmt::format("{} as device {}{}{}", gpu.bus, gpu.device, variables.empty() ? "" : " of ", variables);
}

// The probe shares out what its rank sees, so it meets on one GPU only where a program must.
void judge_shared_gpus(const Checkup& checkup, Verdicts& verdicts) {
  for (const Node& node : checkup.survey.nodes) {
    std::set<std::string> in_use;
    std::size_t present = 0;
    diagnose::RankSet ranks;
    for (const int rank : node.ranks) {
      const auto gpu = checkup.native.gpus.find(rank);
      if (gpu == checkup.native.gpus.end() || gpu->second.bus.empty()) continue;
      in_use.insert(gpu_identity(checkup, rank));
      present = gpu->second.on_node;
      ranks.insert(rank);
    }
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

std::vector<std::string> visibility_of(const Checkup& checkup, int rank) {
  const auto place = checkup.survey.places.find(rank);
  std::vector<std::string> variables;
  if (place != checkup.survey.places.end()) variables = place->second.variable;
  std::erase_if(variables, [&](const std::string& variable) {
    return !record::is_listed(record::assignment_in(variable).name,
                              record::gpu_software[checkup.vendor()].visibility);
  });
  std::ranges::sort(variables);
  return variables;
}

Verdicts judge_readable_memory(const Checkup& checkup) {
  if (!reads_gpu_with_cpu(checkup)) return {};
  int timed = 0;
  int slower = 0;
  for (const auto& [cell, staged] : checkup.staged.table) {
    if (cell.memory != record::Memory::device || staged.result != Result::ok ||
        checkup.native.result(cell) != Result::ok)
      continue;
    ++timed;
    if (checkup.native.table.at(cell).nanoseconds.back() > staged.nanoseconds.back()) ++slower;
  }
  if (timed == 0) return {};
  return {
      {},
      {fmt::format("the CPU can read this GPU's memory, so cells can pass without GPU support, and {} claims "
                   "none for {}. Of the {} device cells that were timed, {} are faster under `mpimedic run`",
                   checkup.mpi_name, record::runtime_of(checkup.vendor()), timed, slower)}};
}

Verdicts judge_gpus(const Checkup& checkup) {
  Verdicts verdicts;
  judge_missing_gpus(checkup, verdicts);
  judge_shared_gpus(checkup, verdicts);
  return verdicts;
}

}  // namespace mpimedic::check
