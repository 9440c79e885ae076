// Limits, /dev/shm, the temporary directory, cross-memory attach and CPUs, as the ranks have them.
#include <fmt/core.h>

#include <cstring>

#include "check/judge/verdicts.hpp"
#include "check/judge/wording.hpp"
#include "diagnose/causes.hpp"
#include "diagnose/wording.hpp"
#include "record/probe_protocol.hpp"
#include "record/size_text.hpp"

namespace mpimedic::check {
namespace {

using diagnose::Confidence;
using record::size_text;
namespace cause = diagnose::cause;

constexpr std::int64_t mebibyte = 1 << 20;

// OpenMP takes a list, for nested levels.
int threads_of(const Place& place) {
  for (const std::string& variable : place.variable) {
    const auto [name, value] = record::assignment_in(variable);
    if (int threads = 0;
        name == "OMP_NUM_THREADS" && record::read_value(value.substr(0, value.find(',')), threads))
      return std::clamp(threads, 1, 1 << 12);
  }
  return 1;
}

class Judge {
 public:
  explicit Judge(const Checkup& checkup) : checkup_(checkup), survey_(checkup.survey) {
    for (const Node& node : survey_.nodes) {
      for (const int rank : node.ranks) node_of_[rank] = &node;
    }
  }

  Verdicts judge() {
    limits();
    shared_memory();
    temporary_directory();
    cross_memory_attach();
    cpus();
    return std::move(verdicts_);
  }

 private:
  // `complaint` gives a rank's problem, or nothing. The first one stands for all.
  template <class Complaint>
  void examine(std::string_view cause, std::optional<Confidence> confidence, Complaint complaint) {
    diagnose::Finding finding{std::string(cause), confidence.value_or(Confidence::possible), "", {}, {}, {}};
    for (const auto& [rank, place] : survey_.places) {
      std::string text = complaint(place, *node_of_.at(rank));
      if (text.empty()) continue;
      if (finding.ranks.empty()) {
        finding.summary = std::move(text);
        finding.evidence.push_back(observed(fmt::format("read inside rank {}, on {}", rank, place.host)));
      }
      finding.ranks.insert(rank);
    }
    if (finding.ranks.empty()) return;
    if (confidence) {
      verdicts_.findings.push_back(std::move(finding));
    } else {
      verdicts_.notes.push_back(finding.summary);
    }
  }

  static bool is_below(std::int64_t limit, std::int64_t need) {
    return limit != record::probe::unlimited && limit < need;
  }

  void limits() {
    examine(cause::stack_overflow, Confidence::possible, [](const Place& place, const Node&) {
      const std::int64_t limit = limit_in(place, "stack");
      if (!is_below(limit, 8 * mebibyte)) return std::string();
      return fmt::format("the stack limit is {}, less than the 8 MiB that programs count on",
                         size_text(limit));
    });
    examine(cause::open_files_limit, Confidence::possible, [](const Place& place, const Node& node) {
      const std::int64_t limit = limit_in(place, "nofile");
      const std::int64_t need = 256 + 2 * std::ssize(node.ranks);
      if (!is_below(limit, need)) return std::string();
      return fmt::format("a rank may have {} open files, and should have {} at least", limit, need);
    });
    const auto locked_memory = [](bool rdma, std::int64_t need, const char* consequence) {
      return [=](const Place& place, const Node&) {
        const std::int64_t limit = limit_in(place, "memlock");
        if ((place.rdma > 0) != rdma || !is_below(limit, need)) return std::string();
        return fmt::format("the locked-memory limit (memlock) is {}, {}", size_text(limit), consequence);
      };
    };
    examine(cause::memlock_limit, Confidence::likely,
            locked_memory(true, 1024 * mebibyte, "and this node's RDMA network must pin its buffers"));
    examine(cause::memlock_limit, std::nullopt,
            locked_memory(false, mebibyte,
                          "which is harmless here, but too little for a node with an RDMA network"));
  }

  // What UCX takes, the hungriest of the transports, and a reserve for windows and collectives.
  void shared_memory() {
    examine(cause::shm_too_small, Confidence::possible, [](const Place& place, const Node& node) {
      const std::int64_t need = 10 * mebibyte + (4224 << 10) * std::ssize(node.ranks);
      const std::int64_t free = place.shm_free.value_or(need);
      if (free >= need) return std::string();
      return fmt::format("/dev/shm has {} free of {}, and {} on a node may need {}", size_text(free),
                         size_text(place.shm_size.value_or(0)), diagnose::counted(node.ranks.size(), "rank"),
                         size_text(need));
    });
  }

  void temporary_directory() {
    const bool has_session = survey_.first().mpi_family() == "openmpi";
    examine(cause::session_dir, has_session ? std::optional(Confidence::likely) : std::nullopt,
            [](const Place& place, const Node&) {
              const int error = place.temporary_error;
              if (error == 0) return std::string();
              return fmt::format("the temporary directory {} cannot be written to: {}", place.temporary,
                                 std::strerror(error));
            });
  }

  // Some MPIs do without it.
  void cross_memory_attach() {
    const auto& errors = checkup_.native.cma_errors;
    if (errors.empty()) return;
    diagnose::Finding finding{
        std::string(cause::cma_denied),
        Confidence::possible,
        "the ranks may not read each other's memory (cross-memory attach), which large messages on a node "
        "use",
        {},
        {observed(fmt::format("process_vm_readv: {}", std::strerror(errors.begin()->second)))},
        {}};
    for (const auto& [rank, error] : errors) finding.ranks.insert(rank);
    const auto is_on_host = [](const Cell& cell) { return cell.memory == record::Memory::host; };
    if (std::ranges::any_of(checkup_.native.failed_cells(), is_on_host)) {
      verdicts_.findings.push_back(std::move(finding));
    } else {
      verdicts_.notes.push_back(finding.summary + "; this MPI does without it, perhaps more slowly");
    }
  }

  // The ranks that can use no CPU outside a rank's own set compete with it.
  void cpus() {
    if (!find_crowd(/*counts_threads=*/false)) find_crowd(/*counts_threads=*/true);
  }

  bool find_crowd(bool counts_threads) {
    const std::string_view what = counts_threads ? "threads" : "ranks";
    // The program may not use OpenMP at all.
    const Confidence confidence = counts_threads ? Confidence::likely : Confidence::certain;
    std::map<const Node*, std::map<std::string, int>> ranks_by_set;
    for (const auto& [rank, place] : survey_.places)
      ranks_by_set[node_of_.at(rank)][place.cpus] += counts_threads ? threads_of(place) : 1;
    const std::size_t before = verdicts_.findings.size();
    examine(cause::cpu_oversubscribed, confidence, [&](const Place& place, const Node& node) {
      const std::string& own = place.cpus;
      int competitors = 0;
      for (const auto& [other, ranks] : ranks_by_set.at(&node)) {
        const auto is_within = [](char theirs, char ours) { return theirs <= ours; };
        if (other.size() <= own.size() && std::equal(other.begin(), other.end(), own.begin(), is_within))
          competitors += ranks;
      }
      const std::int64_t count = std::ranges::count(own, '1');
      if (count == 0 || competitors <= count) return std::string();
      return fmt::format("{} {} share {}{}, so a waiting one takes time from a working one", competitors,
                         what, diagnose::counted(count, "CPU"), counts_threads ? ", by OMP_NUM_THREADS" : "");
    });
    if (verdicts_.findings.size() == before) return false;
    verdicts_.findings.back().signs = {fmt::format("busy-{}", what)};
    return true;
  }

  const Checkup& checkup_;
  const Survey& survey_;
  std::map<int, const Node*> node_of_;
  Verdicts verdicts_;
};

}  // namespace

Verdicts judge_surroundings(const Checkup& checkup) { return Judge(checkup).judge(); }

}  // namespace mpimedic::check
