#include "check/search/treatment.hpp"

#include <fmt/core.h>

#include "check/judge/library.hpp"
#include "check/judge/verdicts.hpp"
#include "check/judge/wording.hpp"
#include "diagnose/causes.hpp"
#include "diagnose/wording.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/text.hpp"
#include "record/format.hpp"
#include "record/probe_protocol.hpp"

namespace mpimedic::check {
namespace {

using diagnose::Confidence;
using diagnose::Finding;
using record::Memory;

// The probe is no faulty program, and it was `check` that ended the job.
constexpr std::string_view causes_of_own_making =
    "application-bug mpi-usage-error killed time-limit hang deadlock mpi-internal-error";

constexpr std::string_view transport_choices =
    "OMPI_MCA_btl OMPI_MCA_pml OMPI_MCA_mtl OMPI_MCA_btl_tcp_if_include OMPI_MCA_btl_tcp_if_exclude UCX_TLS "
    "UCX_NET_DEVICES FI_PROVIDER I_MPI_FABRICS I_MPI_OFI_PROVIDER";

Topic topic_of(const Cell& cell) {
  if (family_of(cell.operation) == record::Family::file) return Topic::files;
  return family_of(cell.operation) == record::Family::one_sided ? Topic::one_sided : Topic::messages;
}

// Empty where taking these settings away does not tell.
std::string_view cause_of_settings(const Changes& changes) {
  const Change& last = changes.back();
  if (last.kind != Change::Kind::unset) return "";
  if (launch::is_listed(last.name, transport_choices)) return diagnose::cause::network_selection;
  if (last.name == "OMPI_MCA_sharedfp") return diagnose::cause::mpiio_sharedfp;
  return last.name.ends_with("_tmpdir_base") ? diagnose::cause::session_dir : "";
}

Rerun rerun_with(Prober& prober) {
  return [&prober](const std::vector<Cell>& cells, const Changes& changes) {
    return prober.run(changes.empty() ? "trying again unchanged" : "trying " + changes_text(changes), cells,
                      {.changes = changes});
  };
}

void add_failed_attempts(Finding& finding, const std::vector<Changes>& in_vain) {
  std::vector<std::string> texts;
  texts.reserve(in_vain.size());
  for (const Changes& changes : in_vain) texts.push_back('`' + changes_text(changes) + '`');
  if (!texts.empty()) finding.evidence.push_back(observed("tried without success: " + listed(texts, 3)));
}

std::string last_lines(std::string_view output) {
  constexpr std::size_t most = 8;
  std::vector<std::string_view> lines = launch::split(output, "\r\n");
  std::erase_if(
      lines, [](std::string_view line) { return line.find_first_not_of(" -=\t") == std::string_view::npos; });
  std::string text;
  for (std::size_t i = lines.size() - std::min(lines.size(), most); i < lines.size(); ++i)
    text.append(text.empty() ? "" : " | ").append(lines[i].substr(0, 200));
  return text;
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
      const std::string_view variable = *entry;
      known.variables.emplace(variable.substr(0, variable.find('=')),
                              variable.substr(variable.find('=') + 1));
    }
    sign(diagnose::cause::session_dir, known.variables.contains("TMPDIR"));
    return known;
  }
  const diagnose::Setup& setup = checkup_.setup;
  sign(setup.mpi);
  sign(setup.version < "5" ? "openmpi4" : "openmpi5", setup.mpi == "openmpi");
  sign("ucx", uses_ucx(checkup_));
  sign("cuda-built", is_built_with_cuda(checkup_) == true);
  sign("several-nodes", checkup_.survey.nodes.size() > 1);
  sign(diagnose::cause::cray_gtl_missing, setup.mpi == "cray" && !has_library(checkup_, "libmpi_gtl"));
  known.variables = checkup_.survey.variables();
  if (const auto writable = checkup_.survey.first().all("writable"); !writable.empty())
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

void Treatment::add_fix(Finding& finding, const Changes& changes, const std::string& reach) {
  std::string text = changes_text(changes) + reach;
  const auto variables = circumstances().variables;
  for (const Change& change : changes) {
    if (std::ranges::count(checkup_.verified_changes, change) == 0)
      checkup_.verified_changes.push_back(change);
    if (change.kind != Change::Kind::set && change.kind != Change::Kind::unset) continue;
    const auto in_rank = variables.find(change.name);
    if (in_rank != variables.end() && change.name != "LD_PRELOAD" &&
        in_rank->second != launch::environment_value(change.name.c_str())) {
      text += fmt::format("; the launcher's line or the program's script sets {}, so change it there",
                          change.name);
    } else if (checkup_.launcher.family == "openmpi" && checkup_.survey.nodes.size() > 1 &&
               change.kind == Change::Kind::set && !change.name.starts_with("OMPI_")) {
      text += fmt::format("; give mpirun -x {} for the other nodes", change.name);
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

void Treatment::treat_launch() {
  const Survey& survey = checkup_.survey;
  const std::string what_failed =
      survey.missed.kind().empty() ? "the launcher " + survey.launched.ending : survey.missed.text("detail");
  if (const std::string cause = survey.missed.text("cause"); !cause.empty())
    throw launch::Failure(what_failed);
  std::vector<Finding> in_output = findings_in(survey.launched.output);
  std::erase_if(in_output, [&](const Finding& finding) {
    return survey.ranks_started && finding.confidence == Confidence::possible;
  });

  // The program must not run again, and only a launcher that gave up is worth another try.
  const auto starts_ranks = [&](const Changes& changes) {
    return launcher_
        .launch(Message(record::probe::hello), changes, [](int, const Message&) { return Next::go_on; })
        .succeeded;
  };
  std::optional<Cure> cure;
  if (!survey.ranks_started && !survey.launched.was_silent) {
    for (const Remedy& remedy : remedies_for(Topic::launch, circumstances(in_output))) {
      if (!starts_ranks(remedy.changes)) continue;
      if (Changes changes = smallest(remedy.changes, starts_ranks); !changes.empty())
        cure = {remedy.cause, std::move(changes)};
      break;
    }
  }
  if (!cure && in_output.empty()) {
    const std::string words = last_lines(survey.launched.output);
    throw launch::Failure(fmt::format("{}, so there is no MPI to check{}{}", what_failed,
                                      words.empty() ? "" : ". Its last words: ", words));
  }
  Finding finding = explain(in_output, cure ? &*cure : nullptr, what_failed);
  if (finding.evidence.empty()) finding.evidence.push_back(observed(last_lines(survey.launched.output)));
  if (cure) add_fix(finding, cure->changes, "; then check again");
  add(std::move(finding));
}

void Treatment::treat_start(Prober& prober) {
  const Outcome& failure = *checkup_.native.start_failure;
  const std::vector<Finding> in_output = findings_in(*failure.output);
  std::optional<Finding> mismatch = launcher_mismatch(checkup_);
  std::vector<Remedy> remedies;
  if (!mismatch || checkup_.launcher.family.empty())
    remedies = remedies_for(Topic::start, circumstances(in_output));
  if (mismatch)
    std::erase_if(remedies, [&](const Remedy& remedy) { return remedy.cause != mismatch->cause; });
  // Another launcher would not know the user's nodes.
  const std::string own_launcher =
      launcher_beside(checkup_.library(), checkup_.survey.first().text("family"));
  const bool is_another = !own_launcher.empty() && !is_same_file(own_launcher, launcher_.path());
  if (is_another && checkup_.survey.nodes.size() == 1 && !checkup_.launcher.family.empty()) {
    remedies.push_back({record::cause::launcher_mismatch,
                        {{Change::Kind::launcher, own_launcher, std::to_string(checkup_.survey.size())}}});
  }

  Table basics;
  std::vector<Cell> cells;
  for (const auto& [cell, outcome] : checkup_.native.table) {
    const bool is_basic =
        cell.operation == record::Operation::isend || cell.operation == record::Operation::allreduce;
    if (cell.memory != Memory::host || !is_basic) continue;
    basics.try_emplace(cell);
    cells.push_back(cell);
  }
  const SearchResult found = search(remedies, cells, basics, rerun_with(prober));
  const Cure* cure = found.cures.empty() ? nullptr : &found.cures.back();
  Finding finding = mismatch ? *mismatch : explain(in_output, cure, "MPI does not start");
  if (!mismatch) {
    finding.evidence.push_back(observed(failure.detail));
    if (finding.evidence.size() == 1 && !last_lines(*failure.output).empty())
      finding.evidence.push_back(observed(last_lines(*failure.output)));
  }
  if (cure != nullptr) {
    if (mismatch) finding.confidence = Confidence::certain;
    add_fix(finding, cure->changes, "; then check again");
  } else if (mismatch && is_another) {
    finding.fixes.push_back(
        {"start the job with " + own_launcher + ", which was installed with that library"});
  }
  if (cure == nullptr) add_failed_attempts(finding, found.in_vain);
  add(std::move(finding));
}

void Treatment::treat_host_cells(Prober& prober, const Table& table) {
  std::vector<Cell> left;
  for (const auto& [cell, outcome] : table) {
    if (outcome.failed()) left.push_back(cell);
  }
  // What is cured for messages may cure the rest too, so each topic takes all that is left.
  for (const Topic topic : {Topic::messages, Topic::one_sided, Topic::files}) {
    const auto is_topic = [topic](const Cell& cell) { return topic_of(cell) == topic; };
    const auto first = std::ranges::find_if(left, is_topic);
    if (first == left.end()) continue;
    const std::vector<Finding> in_output = findings_in(*table.at(*first).output);
    std::vector<Cell> failed = left;
    if (topic != Topic::messages) std::erase_if(failed, std::not_fn(is_topic));
    SearchResult found =
        search(remedies_for(topic, circumstances(in_output)), failed, table, rerun_with(prober));
    std::erase_if(found.uncured, std::not_fn(is_topic));

    const auto report = [&](const std::vector<Cell>& cells, const Cure* cure, const char* how) {
      Finding finding =
          explain(in_output, cure, fmt::format("{} {} {}", checkup_.mpi_name, how, cells_text(cells)));
      const std::vector<diagnose::Evidence> lines = failure_evidence(cells, table);
      finding.evidence.insert(finding.evidence.begin(), lines.begin(), lines.end());
      std::erase_if(left, [&](const Cell& cell) { return std::ranges::count(cells, cell) > 0; });
      return finding;
    };
    for (const Cure& cure : found.cures) {
      Finding finding = report(cure.cured, &cure, "fails");
      add_fix(finding, cure.changes);
      add(std::move(finding));
    }
    if (!found.uncured.empty()) {
      Finding finding = report(found.uncured, nullptr, "fails");
      // A busy machine looks the same.
      if (std::ranges::all_of(found.uncured,
                              [&](const Cell& cell) { return table.at(cell).result == Result::timeout; }))
        finding.confidence = std::max(finding.confidence, Confidence::likely);
      add_failed_attempts(finding, found.in_vain);
      add(std::move(finding));
    }
    if (!found.intermittent.empty()) {
      Finding finding = report(found.intermittent, nullptr, "failed once, and passed when run again,");
      finding.confidence = Confidence::possible;
      add(std::move(finding));
    }
  }
}

void Treatment::treat_gpu_cells(Prober& prober) {
  const CellRun& native = checkup_.native;
  std::vector<Cell> failed = native.failed_cells();
  std::erase_if(failed, [&](Cell cell) {
    return std::exchange(cell.memory, Memory::host) == Memory::host || native.result(cell) != Result::ok;
  });
  if (failed.empty()) return;
  Finding finding = layer_at_fault(checkup_, failed);
  const SearchResult found =
      search(remedies_for(Topic::gpu, circumstances()), failed, native.table, rerun_with(prober));
  if (found.cures.empty()) {
    add_failed_attempts(finding, found.in_vain);
  } else {
    const Cure& first = found.cures.front();
    if (first.cause != finding.cause && finding.cause != diagnose::cause::ucx_no_gpu_transport)
      finding.summary = fmt::format("{}; {} fails {}", adviser_.rules().summary(first.cause),
                                    checkup_.mpi_name, cells_text(failed));
    if (finding.cause != diagnose::cause::ucx_no_gpu_transport) finding.cause = first.cause;
    finding.confidence = Confidence::certain;
    std::vector<Cell> left = found.uncured;
    left.insert(left.end(), found.cures.back().broken.begin(), found.cures.back().broken.end());
    add_fix(finding, found.cures.back().changes,
            left.empty() ? "" : "; that leaves " + cells_text(left) + " failing");
  }

  const bool all_cured = !found.cures.empty() && found.uncured.empty() && found.cures.back().broken.empty();
  std::erase_if(failed, [&](const Cell& cell) { return checkup_.staged.result(cell) == Result::ok; });
  if (failed.empty()) {
    checkup_.guard_is_verified = !all_cured;
    finding.fixes.push_back(
        {"run the job as `mpimedic run -- LAUNCHER ...`, under which all these cells are right", true});
  } else {
    finding.evidence.push_back(observed("under `mpimedic run` it still fails " + cells_text(failed)));
  }
  add(std::move(finding));
}

}  // namespace mpimedic::check
