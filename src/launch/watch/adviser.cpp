#include "launch/watch/adviser.hpp"

#include <algorithm>
#include <utility>

#include "diagnose/causes.hpp"
#include "diagnose/finding_text.hpp"
#include "diagnose/rules/rule_book.hpp"
#include "launch/system/failure.hpp"
#include "record/cells.hpp"
#include "record/gpu_software.hpp"

namespace mpimedic::launch {

using diagnose::Rules;

Adviser::Adviser(const std::vector<std::string>& users_rules) {
  if (!users_rules.empty()) rules_ = Rules::load(users_rules);
}

const Rules& Adviser::rules() {
  try {
    if (!rules_) rules_ = Rules::load({});
  } catch (const diagnose::RuleError& error) {
    complaint_ = own_line(std::string("the site's rules are left out: ") + error.what());
    rules_ = Rules::parse(Rules::built_in_files());
  }
  return *rules_;
}

void Adviser::learn_mpi(std::string_view text) {
  mpi_text_ = text;
  setup_.reset();
}

void Adviser::learn_gpus(record::GpuVendors in_use, record::GpuVendors at_hand) {
  gpus_in_use_ = in_use;
  gpus_at_hand_ = at_hand;
  setup_.reset();
}

void Adviser::learn_that_staging_fails() {
  staging_fails_ = true;
  setup_.reset();
}

const diagnose::Setup& Adviser::setup() {
  if (setup_) return *setup_;
  const auto id_of = [](record::GpuVendors vendors) {
    const std::optional<record::GpuVendor> vendor = vendors.only();
    return vendor ? name_of(*vendor) : "";
  };
  setup_ = rules().setup_from(mpi_text_);
  setup_->gpu = id_of(gpus_in_use_);
  setup_->gpu_at_hand = id_of(gpus_in_use_.or_else(gpus_at_hand_).or_else(record::vendors_on_node()));
  if (staging_fails_) setup_->signs.emplace("cannot-stage");
  return *setup_;
}

diagnose::Diagnosis Adviser::analyse(std::string_view output, diagnose::AnalysisOptions options) {
  const auto signs = std::move(options.setup.signs);
  options.setup = setup();
  options.setup.signs.insert(signs.begin(), signs.end());
  diagnose::LogAnalysis analysis(rules(), std::move(options));
  analysis.begin_file("");
  analysis.feed(output);
  return analysis.finish();
}

bool Adviser::tells_of_failure(std::string_view output) {
  if (output.empty()) return false;
  const std::vector<diagnose::Finding> findings = analyse(output, {}).findings;
  return !findings.empty() && findings.front().is_confident();
}

std::vector<diagnose::Finding> Adviser::findings_in(std::string_view output,
                                                    const diagnose::LiveClues& live) {
  if (output.empty() && live.lines.empty()) return {};
  auto signs = live.signs;
  // A rank that fails inside MPI_Init has not told of its limit.
  if (surroundings_ && surroundings_->limits_addresses()) signs.emplace(diagnose::sign::memory_limited);
  diagnose::Diagnosis diagnosis = analyse(std::string(output) + '\n' + live.lines,
                                          {.setup = {.signs = std::move(signs)}, .failed = true});
  setup_ = diagnosis.setup;
  // `complete` knows more of where the job ran.
  for (diagnose::Finding& finding : diagnosis.findings) {
    if (surroundings_) finding.fixes.clear();
  }
  return std::move(diagnosis.findings);
}

void Adviser::complete(diagnose::Finding& finding) {
  diagnose::Setup known = setup();
  known.signs.insert(finding.signs.begin(), finding.signs.end());
  if (surroundings_) surroundings_->add_to(known);
  if (finding.summary.find("managed") != std::string::npos) known.signs.emplace("managed-memory");
  for (const diagnose::Fix& fix : rules().fixes(finding.cause, known)) {
    if (std::ranges::find(finding.fixes, fix.text, &diagnose::Fix::text) == finding.fixes.end())
      finding.fixes.push_back(fix);
  }
  // The way to confirm a hang is to take stacks.
  const bool has_stacks = finding.cause == diagnose::cause::hang && !finding.stacks.empty();
  if (finding.confirm.empty() && !has_stacks && finding.confidence == diagnose::Confidence::possible)
    finding.confirm = rules().confirm(finding.cause, setup());
  if (surroundings_) surroundings_->adapt(finding);
}

std::string Adviser::text_of(const std::vector<diagnose::Finding>& findings) {
  return std::exchange(complaint_, {}) + diagnose::findings_text(findings, own_prefix);
}

}  // namespace mpimedic::launch
