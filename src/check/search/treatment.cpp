#include "check/search/treatment.hpp"

#include <fmt/core.h>

#include "check/judge/library.hpp"
#include "check/judge/wording.hpp"
#include "diagnose/causes.hpp"
#include "diagnose/printable.hpp"
#include "launch/system/text.hpp"
#include "record/gpu_software.hpp"
#include "record/probe_protocol.hpp"

namespace mpimedic::check {
namespace {

using diagnose::Confidence;
using diagnose::Finding;

// The probe is no faulty program, and it was `check` that ended the job.
constexpr std::string_view causes_of_own_making =
    "application-bug mpi-usage-error killed time-limit hang deadlock mpi-internal-error";

constexpr std::string_view transport_choices =
    "OMPI_MCA_btl OMPI_MCA_pml OMPI_MCA_mtl OMPI_MCA_btl_tcp_if_include OMPI_MCA_btl_tcp_if_exclude UCX_TLS "
    "UCX_NET_DEVICES FI_PROVIDER I_MPI_FABRICS I_MPI_OFI_PROVIDER";

// Empty where taking these settings away does not tell.
std::string_view cause_of_settings(const Changes& changes) {
  const Change& last = changes.back();
  if (last.kind != Change::Kind::unset) return "";
  if (launch::is_listed(last.name, transport_choices)) return diagnose::cause::network_selection;
  if (last.name == "OMPI_MCA_sharedfp") return diagnose::cause::mpiio_sharedfp;
  return last.name.ends_with("_tmpdir_base") ? diagnose::cause::session_dir : "";
}

}  // namespace

std::vector<Finding> Treatment::findings_in(const std::string& output) {
  std::vector<Finding> findings = adviser_.findings_in(output);
  std::erase_if(findings, [](const Finding& finding) {
    return launch::is_listed(finding.cause, causes_of_own_making);
  });
  return findings;
}

Circumstances Treatment::circumstances(const std::vector<Finding>& in_output) const {
  Circumstances known;
  const auto sign = [&known](std::string_view name, bool holds = true) {
    if (holds) known.signs.emplace(name);
  };
  for (const Finding& finding : in_output) sign(finding.cause);
  for (const Finding& finding : checkup_.findings) sign(finding.cause);
  sign("srun", launcher_.grammar() == &launch::slurm_srun);
  sign("spectrum-launcher", launcher_.grammar() != nullptr && launch::is_spectrum(*launcher_.grammar()));
  if (checkup_.survey.places.empty()) {
    for (char** entry = environ; *entry != nullptr; ++entry) {
      const auto [name, value] = record::assignment_in(*entry);
      known.variables.emplace(name, value);
    }
    sign(diagnose::cause::session_dir, known.variables.contains("TMPDIR"));
    return known;
  }
  const diagnose::Setup& setup = checkup_.setup;
  sign(setup.mpi);
  sign(setup.version < "5" ? "openmpi4" : "openmpi5", setup.mpi == "openmpi");
  sign("ucx", uses_ucx(checkup_));
  sign(fmt::format("gpu:{}", name_of(checkup_.vendor())));
  sign("gpu-built", is_built_for_gpu(checkup_) == true);
  sign(checkup_.native.library.switched_on ? "gpu-on" : "gpu-off", is_built_for_gpu(checkup_) == true);
  sign("several-nodes", checkup_.survey.nodes.size() > 1);
  sign(diagnose::cause::cray_gtl_missing, lacks_cray_gtl(checkup_));
  known.cray_gtl = record::gpu_software[checkup_.vendor()].cray_gtl;
  known.variables = checkup_.survey.variables();
  if (const auto& writable = checkup_.survey.first().writable; !writable.empty())
    known.writable_directory = writable.front();
  return known;
}

// A cure that is aimed at one cause proves it. Otherwise the MPI's own words decide, and then the settings.
Finding Treatment::explain(const std::vector<Finding>& in_output, const Cure* cure,
                           const std::string& what_failed) {
  std::string cause(cure != nullptr ? cure->cause : "");
  const auto is_suspected = [&] { return circumstances(in_output).signs.contains(cause); };
  Confidence confidence = is_suspected() ? Confidence::certain : Confidence::likely;
  if (!is_suspected() && !in_output.empty() && in_output.front().confidence != Confidence::possible) {
    cause = in_output.front().cause;
    confidence = in_output.front().confidence;
  }
  if (cause.empty() && cure != nullptr) cause = cause_of_settings(cure->changes);
  if (cause.empty())
    return {std::string(diagnose::cause::mpi_setup_broken), Confidence::certain, what_failed, {}, {}, {}};

  Finding finding{cause, confidence, adviser_.rules().summary(cause), {}, {}, {}};
  if (const auto told = std::ranges::find(in_output, cause, &Finding::cause); told != in_output.end()) {
    finding.evidence = told->evidence;
    finding.evidence.resize(std::min<std::size_t>(finding.evidence.size(), 2));
  }
  if (const auto suspicion = std::ranges::find(checkup_.findings, cause, &Finding::cause);
      suspicion != checkup_.findings.end())
    finding.summary = suspicion->summary;
  finding.summary = fmt::format("{}: {}", what_failed, finding.summary);
  return finding;
}

void Treatment::prefer_suspicion(std::string_view cause, std::vector<Finding>& in_output) const {
  if (std::ranges::count(checkup_.findings, cause, &Finding::cause) > 0)
    in_output.insert(in_output.begin(), {std::string(cause), Confidence::likely, "", {}, {}, {}});
}

// The ranks have another value than `check` itself, so pasting the change before the launcher would do
// nothing.
bool Treatment::is_overruled(const Change& change) const {
  if (checkup_.survey.places.empty()) return false;
  if (change.kind == Change::Kind::limit) {
    rlimit own{};
    getrlimit(
        std::ranges::find(record::probe::limits, change.name, &record::probe::LimitName::name)->resource,
        &own);
    return std::ranges::any_of(checkup_.survey.places, [&](const auto& entry) {
      return static_cast<rlim_t>(limit_in(entry.second, change.name)) < own.rlim_cur;
    });
  }
  const auto variables = checkup_.survey.variables();
  const auto in_rank = variables.find(change.name);
  return in_rank != variables.end() && change.name != "LD_PRELOAD" &&
         in_rank->second != launch::environment_value(change.name.c_str());
}

void Treatment::add_fix(Finding& finding, const Changes& changes, const std::string& reach) {
  std::string text = changes_text(changes) + reach;
  const auto paste = [this](const std::string& line) {
    if (std::ranges::count(checkup_.lines_to_paste, line) == 0) checkup_.lines_to_paste.push_back(line);
  };
  for (const Change& change : changes) {
    if (is_overruled(change)) {
      const std::string place = fmt::format("the launcher's line or the program's script sets {}",
                                            diagnose::printable(change.name));
      text += fmt::format("; {}, so change it there", place);
      paste(fmt::format("# {}; there, {}", place, diagnose::printable(shell_line(change))));
      continue;
    }
    paste(shell_line(change));
    if (checkup_.launcher.family == "openmpi" && checkup_.survey.nodes.size() > 1 &&
        change.kind == Change::Kind::set && !change.name.starts_with("OMPI_")) {
      text += fmt::format("; give mpirun -x {} for the other nodes", change.name);
      paste("# give the launcher -x " + change.name);
    }
  }
  finding.fixes.push_back({text, true});
}

// What has failed comes before what only might, and takes the place of its own suspicion.
void Treatment::add(Finding finding) {
  const auto is_tried = [](const Finding& other) {
    return !other.fixes.empty() || other.cause == diagnose::cause::mpi_setup_broken;
  };
  std::erase_if(checkup_.findings,
                [&](const Finding& other) { return other.cause == finding.cause && !is_tried(other); });
  checkup_.findings.insert(checkup_.findings.begin() + std::min(failures_++, std::ssize(checkup_.findings)),
                           std::move(finding));
}

void Treatment::doubt_failure(Finding& finding) {
  finding.confidence = Confidence::possible;
  finding.summary += "; it passed when it was run again";
}

// A slow machine looks the same as a hang.
void Treatment::doubt_timeout(Finding& finding, Confidence at_best) {
  finding.confidence = std::max(finding.confidence, at_best);
  finding.confirm = "check again with a longer --timeout";
}

Rerun Treatment::rerun_with(Prober& prober) {
  return [&prober](const std::vector<Cell>& cells, const Changes& changes) {
    return prober.run(changes.empty() ? "trying again unchanged" : "trying " + changes_text(changes), cells,
                      {.changes = changes});
  };
}

void Treatment::add_failed_attempts(Finding& finding, const std::vector<Changes>& in_vain) {
  std::vector<std::string> texts;
  texts.reserve(in_vain.size());
  for (const Changes& changes : in_vain) {
    texts.push_back('(' + changes_text(changes) + ')');
    for (const Change& change : changes) {
      if (change.kind == Change::Kind::set) checkup_.set_in_vain.insert(change.name);
    }
  }
  if (!texts.empty()) finding.evidence.push_back(observed("tried without success: " + listed(texts, 3)));
}

}  // namespace mpimedic::check
