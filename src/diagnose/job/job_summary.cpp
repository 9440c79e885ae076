#include "diagnose/job/job_summary.hpp"

#include <fmt/core.h>

#include <array>

#include "diagnose/job/job_findings.hpp"
#include "diagnose/wording.hpp"

namespace mpimedic::diagnose {
namespace {

std::string byte_size(std::uint64_t bytes) {
  if (bytes < 1000) return counted(bytes, "byte");
  constexpr std::array units{"kB", "MB", "GB", "TB", "PB", "EB"};
  double value = static_cast<double>(bytes) / 1000;
  std::size_t unit = 0;
  for (; value >= 999.95; ++unit) value /= 1000;
  return fmt::format("{:.1f} {}", value, units.at(unit));
}

std::string on_ranks(const RankSet& ranks) { return ranks.empty() ? "" : " on " + ranks.phrase(); }

// " (device memory: MPI_Recv, MPI_Send; managed memory: MPI_Bcast)"
std::string native_uses(const JobFacts& facts) {
  constexpr std::size_t most_calls = 6;
  std::string text;
  for (const auto& [memory, calls] : facts.native_calls_by_memory) {
    text += fmt::format("{}{} memory:", text.empty() ? " (" : "; ", memory);
    std::size_t shown = 0;
    for (auto call = calls.begin(); call != calls.end() && shown < most_calls; ++call) {
      text += (shown++ == 0 ? " " : ", ") + *call;
    }
    if (shown < calls.size()) text += fmt::format(" and {} more", calls.size() - shown);
  }
  return text.empty() ? text : text + ')';
}

bool is_start_failure(std::string_view id) {
  return id == cause::program_not_found || id == cause::program_not_executable;
}

void add_folded(const MessageGroup& group, std::string_view kind, std::vector<std::string>& texts) {
  for (const Message& message : group.messages) {
    if (message.ranks.size() > 1) texts.push_back(attributed_text(message));
  }
  if (group.omitted > 0) texts.push_back(counted(group.omitted, fmt::format("more {}", kind)) + " not shown");
}

std::string advice_for(const JobFacts& facts, record::GpuMode mode) {
  // Calls that were passed through show that a profile is in force.
  if (facts.gpu.native_calls > 0) return "";
  if (facts.gpu.copied_calls() > 0) {
    if (!facts.mpi_claims_gpu() || mode != record::GpuMode::automatic) return "";
    return "this MPI claims GPU support, so `mpimedic check` with the same launcher and program may make the "
           "job faster";
  }
  // These variables also change the MPI library, so setting them is left to the user.
  if (record::stages(mode) && facts.gpu_used && facts.mpi_has_mpich_abi && facts.errors.empty()) {
    constexpr record::ByVendor<const char*> switches{
        "MPICH_GPU_SUPPORT_ENABLED=1 or MV2_USE_CUDA=1 for LAMMPS, I_MPI_OFFLOAD=1 for GROMACS on Intel MPI",
        "MPICH_GPU_SUPPORT_ENABLED=1 for LAMMPS",
        "MPICH_GPU_SUPPORT_ENABLED=1 for LAMMPS, I_MPI_OFFLOAD=1 for GROMACS on Intel MPI"};
    return fmt::format("some programs pass GPU buffers only if you set the MPI's own switch: {}",
                       switches[facts.gpus().only().value_or(record::GpuVendor::nvidia)]);
  }
  return "";
}

std::vector<std::string> gpu_clauses(const JobFacts& facts, bool is_incomplete, bool has_failed) {
  std::vector<std::string> clauses;
  if (facts.gpu.staged_calls > 0) {
    clauses.push_back(fmt::format("staged {}{} ({}) through host memory{}",
                                  is_incomplete && has_failed ? "at least " : "",
                                  counted(facts.gpu.staged_calls, "MPI call"),
                                  byte_size(facts.gpu.staged_bytes), on_ranks(facts.staging_ranks)));
  }
  if (facts.gpu.direct_calls > 0) {
    clauses.push_back(fmt::format("served {} by direct copies{}", counted(facts.gpu.direct_calls, "MPI call"),
                                  on_ranks(facts.direct_ranks)));
  }
  if (facts.gpu.native_calls > 0) {
    clauses.push_back(fmt::format("passed GPU buffers straight to MPI in {}{}{}{}",
                                  is_incomplete ? "at least " : "", counted(facts.gpu.native_calls, "call"),
                                  on_ranks(facts.native_ranks), native_uses(facts)));
  }
  return clauses;
}

}  // namespace

std::string attributed_text(const Message& message) {
  return message.ranks.empty() ? message.text : message.ranks.phrase() + ": " + message.text;
}

std::vector<std::string> folded_texts(const JobFacts& facts) {
  std::vector<std::string> texts;
  add_folded(facts.notes, "note", texts);
  for (const MessageGroup& group : facts.errors) {
    if (!stops_at_start(group.cause)) add_folded(group, group.cause + " error", texts);
  }
  return texts;
}

std::string summary_text(const JobFacts& facts, record::GpuMode mode, bool has_failed) {
  const std::uint64_t expected = facts.attached + facts.unseen;
  const std::uint64_t reported = facts.attached - facts.unfinished;

  std::string text;
  const auto add = [&text](const std::string& clause) { text += (text.empty() ? "" : "; ") + clause; };
  for (const std::string& clause : gpu_clauses(facts, reported < expected, has_failed)) add(clause);
  if (text.empty() && facts.attached == 0) {
    return "the guard never attached: no MPI call was seen. Perhaps the program did not start MPI, is linked "
           "to it statically, runs in a container, or has lost LD_PRELOAD on its way. Or its node cannot "
           "reach this one, and then each rank prints mpimedic's messages in its own output";
  }
  if (text.empty() && reported > 0 && facts.gpu_used) {
    const char* unseen =
        facts.used_gpus.has_any(record::GpuVendor::amd) ? " (AMD's managed memory counts as the host's)" : "";
    add(facts.errors.empty()
            ? "staged nothing: no GPU buffer was passed to MPI" + on_ranks(facts.reporting_ranks) + unseen
            : "staged nothing");
  }
  for (const MessageGroup& group : facts.errors) {
    if (group.cause == record::cause::gpu_memory_fault) {
      add(fmt::format("a fault on the GPU came to light in MPI calls{} ({})", on_ranks(group.ranks),
                      group.cause));
    } else if (!is_start_failure(group.cause)) {
      add(fmt::format("the guard failed MPI calls{} ({})", on_ranks(group.ranks), group.cause));
    }
  }
  if (reported < expected && !has_failed) {
    add(fmt::format("{} of {} did not report {} totals", expected - reported, counted(expected, "rank"),
                    expected - reported == 1 ? "its" : "their"));
  }
  if (const std::string advice = advice_for(facts, mode); !advice.empty()) add(advice);
  return text;
}

}  // namespace mpimedic::diagnose
