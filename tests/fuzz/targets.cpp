#include "fuzz/targets.hpp"

#include <array>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>

#include "check/judge/verdicts.hpp"
#include "check/report/json.hpp"
#include "check/report/text.hpp"
#include "check/step/messages.hpp"
#include "diagnose/finding_text.hpp"
#include "diagnose/hang/inspection.hpp"
#include "diagnose/job/job_diagnosis.hpp"
#include "diagnose/job/job_summary.hpp"
#include "diagnose/job/live_clues.hpp"
#include "diagnose/markdown.hpp"
#include "diagnose/report_text.hpp"
#include "launch/line/job_file.hpp"
#include "launch/line/line_label.hpp"
#include "launch/line/spectrum.hpp"
#include "launch/link/contact.hpp"
#include "launch/process/record_filter.hpp"
#include "launch/scheduler/slurm_job.hpp"
#include "launch/system/text.hpp"
#include "launch/watch/fold.hpp"
#include "launch/watch/job_usage.hpp"
#include "launch/watch/logged_positions.hpp"
#include "record/probe_protocol.hpp"
#include "record/profile.hpp"
#include "suite/ctest/ctest_log.hpp"
#include "suite/ctest/test_xml.hpp"

namespace mpimedic::fuzz {
namespace {

using launch::Command;
using launch::Failure;
using launch::Role;

void require(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "this does not hold: %s\n", property);
  std::abort();
}

void require_fit_for_terminal(std::string_view text) {
  require(std::ranges::none_of(text, [](unsigned char byte) { return byte < ' ' && byte != '\n'; }),
          "text for people has no control characters");
}

// Takes the first byte, which chooses.
template <class Choices>
const auto& choose(const Choices& choices, std::string_view& bytes) {
  const std::size_t index = bytes.empty() ? 0 : static_cast<unsigned char>(bytes.front() - 'a');
  bytes.remove_prefix(bytes.empty() ? 0 : 1);
  return choices[index % choices.size()];
}

template <class Feed>
void in_pieces(std::string_view bytes, std::size_t size, Feed feed) {
  for (std::size_t at = 0; at < bytes.size(); at += size) feed(bytes.substr(at, size));
}

std::size_t small_piece(std::string_view bytes) { return 1 + bytes.size() % 97; }

std::string explained(const diagnose::Rules& rules, std::string_view bytes, std::size_t piece) {
  launch::LoggedPositions positions;
  diagnose::LogAnalysis analysis(
      rules, {.on_own_line = [&](const diagnose::LogLine& line) { positions.add(line.text); }});
  analysis.begin_file("log");
  in_pieces(bytes, piece, [&](std::string_view text) { analysis.feed(text); });
  diagnose::Diagnosis diagnosis = analysis.finish();
  positions.add_finding(rules, diagnosis);
  require_fit_for_terminal(diagnose::findings_text(diagnosis.findings, ""));
  diagnose::UserNames users;
  users.learn(bytes);
  require_fit_for_terminal(diagnose::findings_markdown({diagnosis.findings}, users));
  return diagnose::report_json({diagnosis.findings});
}

void logs(std::string_view bytes) {
  static const diagnose::Rules rules = diagnose::Rules::parse(diagnose::Rules::built_in_files());
  require(explained(rules, bytes, SIZE_MAX) == explained(rules, bytes, small_piece(bytes)),
          "a log means the same in pieces of any size");
}

void rules(std::string_view bytes) try {
  const diagnose::Rules rules = diagnose::Rules::parse({{"site.toml", std::string(bytes)}});
  // A file's own patterns are the likeliest text to match them.
  explained(rules, bytes, SIZE_MAX);
} catch (const diagnose::RuleError& error) {
  require(std::string_view(error.what()).starts_with("site.toml:"), "a mistake in the rules names its file");
}

void launch_lines(std::string_view bytes) try {
  using namespace launch;
  static const std::array grammars{&open_mpi_4,       &open_mpi_5,      &mpich_hydra,  &intel_hydra,
                                   &standard_mpiexec, &spectrum_mpirun, &pals_mpiexec, &slurm_srun,
                                   &lsf_jsrun,        &llnl_lrun,       &flux_run,     &cray_aprun,
                                   &apptainer_main,   &apptainer_exec};
  const Grammar& grammar = *choose(grammars, bytes);
  const std::vector<std::string_view> words = split(bytes, "|\n");
  const Command command(words.begin(), words.end());
  const LaunchLine line = parse_launch_line(grammar, command);
  for (const OptionValue& file : line.job_files) file.in(command);
  for (const std::string& label : line.labels) match_label(label, bytes);

  Command with_steps = command;
  for (const ProgramWord& program : line.programs) {
    const std::size_t after = command.size() - program.index;
    with_steps.insert(with_steps.end() - static_cast<std::ptrdiff_t>(after), {"STEP", "--"});
  }
  const LaunchLine again = parse_launch_line(grammar, with_steps);
  require(again.programs.size() == line.programs.size(), "steps add no program");
  for (const ProgramWord& program : again.programs)
    require(with_steps.at(program.index) == "STEP", "the launcher starts the steps");

  for (const SpectrumFlag flag : {SpectrumFlag::gpu, SpectrumFlag::disable_gpu_hooks}) {
    const Command flagged = with_spectrum_flags(command, grammar, flag);
    require(with_spectrum_flags(flagged, grammar, flag) == flagged, "a flag is added once");
    require(parse_launch_line(grammar, flagged).programs.size() == line.programs.size(),
            "a flag is no program");
  }
} catch (const Failure&) {
  return;
}

void job_files(std::string_view bytes) try {
  using namespace launch;
  static const std::array<std::pair<const Grammar*, Role>, 6> kinds{{{&open_mpi_4, Role::line_file},
                                                                     {&open_mpi_5, Role::line_file},
                                                                     {&intel_hydra, Role::line_file},
                                                                     {&slurm_srun, Role::multi_prog},
                                                                     {&lsf_jsrun, Role::app_list},
                                                                     {&lsf_jsrun, Role::resource_file}}};
  const auto [grammar, kind] = choose(kinds, bytes);
  const JobFile file(*grammar, kind, "job", bytes);
  const auto no_step = [](const ProgramSearch& /*search*/) { return Command{}; };
  const auto step = [](const ProgramSearch& /*search*/) { return Command{"<step>"}; };
  std::string rewritten = file.with_step(step);
  for (std::size_t at = 0; (at = rewritten.find("<step> ", at)) != std::string::npos;) rewritten.erase(at, 7);
  require(contains(bytes, "<step") || rewritten == file.with_step(no_step), "only the steps are added");
} catch (const Failure&) {
  return;
}

std::string watched(std::string_view bytes, std::size_t piece) {
  launch::Fold fold;
  launch::RecordFilter filter(
      {"x", {"[%r] "}}, [&](const launch::RankRecord& record) { return fold.add(record).value_or(""); });
  std::string output;
  in_pieces(bytes, piece, [&](std::string_view text) { filter.feed(text, output); });
  filter.release(output);
  require(launch::contains(bytes, "mpimedic@x ") || output == bytes, "a job's own bytes pass unchanged");

  const diagnose::JobFacts facts = fold.facts();
  diagnose::folded_texts(facts);
  diagnose::live_clues(facts);
  output += diagnose::summary_text(facts, record::GpuMode::automatic);
  for (const int told : {0, SIGTERM}) {
    const auto findings =
        diagnose::diagnose_job(facts, fold.positions().facts(), {.failed = true, .told = told}, {},
                               [](const std::string& site) { return site; })
            .findings;
    require_fit_for_terminal(diagnose::findings_text(findings, ""));
    output += diagnose::report_json({findings, facts.gpu});
  }
  const diagnose::Inspection inspection = diagnose::judge_inspection(
      fold.positions().facts(), std::chrono::seconds(3), [](const std::string& site) { return site; });
  if (inspection.finding) require_fit_for_terminal(diagnose::findings_text({*inspection.finding}, ""));
  return output + inspection.summary;
}

void records(std::string_view bytes) {
  require(watched(bytes, SIZE_MAX) == watched(bytes, small_piece(bytes)),
          "records mean the same in pieces of any size");
}

// Each line is a record, without its mark.
void usage(std::string_view bytes) {
  launch::Launches launches;
  for (const std::string_view line : record::split(bytes, "\n")) {
    if (const auto record = launch::parse_record(line)) launches.add(*record);
  }
  const launch::JobUsage used = launch::usage_of(launches, 1, record::GpuMode::automatic, false);
  require_fit_for_terminal(used.line + diagnose::advice_text(used.advice, "") +
                           diagnose::findings_text(used.verified, ""));
}

void reports(std::string_view bytes) try {
  if (const std::optional<diagnose::Report> report = diagnose::read_report(bytes))
    require_fit_for_terminal(diagnose::report_text(*report) + diagnose::report_markdown(*report, "", {}));
} catch (const std::runtime_error&) {
  return;
}

void profiles(std::string_view bytes) {
  const std::optional<record::Profile> profile = record::Profile::parse(bytes);
  if (!profile) return;
  const std::string text = profile->text("");
  const std::optional<record::Profile> again = record::Profile::parse(text);
  require(again && again->text("") == text, "a profile reads as it was written");
}

// Each line is a message of the next rank.
void messages(std::string_view bytes) {
  namespace protocol = record::probe;
  require(record::unescaped(record::escaped(bytes)) == bytes, "any bytes survive as a word");
  check::Checkup checkup;
  check::Survey& survey = checkup.survey;
  survey.nodes.emplace_back();
  for (const std::string_view line : launch::split(bytes, "\n")) {
    const record::Message message(line);
    if (const auto task = message.as<protocol::Task>()) {
      const record::Message written(*task);
      require(record::Message(*written.as<protocol::Task>()).line() == written.line(),
              "a message reads as it was written");
      protocol::cells_in(task->cells);
    }
    if (const auto started = message.as<protocol::Started>()) checkup.native.library = *started;
    if (const auto gpu = message.as<protocol::GpuFacts>()) checkup.native.gpus[survey.size() - 1] = *gpu;
    const auto place = message.as<protocol::Place>();
    if (!place) continue;
    survey.nodes.front().ranks.push_back(survey.size());
    survey.places.emplace(survey.size(), *place);
  }
  if (survey.places.empty()) return;
  checkup.native.world_size = survey.size();
  protocol::Task task;
  survey.imitate_program(task);
  check::mixed_libraries(survey);
  checkup.notes = check::identity_notes(checkup);
  checkup.findings = check::judge_surroundings(checkup).findings;
  std::ranges::copy(check::judge_gpus(checkup).findings, std::back_inserter(checkup.findings));
  require_fit_for_terminal(check::checkup_text(checkup, false));
  check::checkup_json(checkup);
}

void saved_checks(std::string_view bytes) try {
  const check::Baseline baseline = check::parse_baseline(bytes, "saved");
  check::Checkup checkup;
  require_fit_for_terminal(diagnose::findings_text(check::regressions(baseline, checkup), ""));
  checkup.native.table = baseline.table;
  require(check::regressions(baseline, checkup).empty(), "a check is no worse than itself");
} catch (const Failure&) {
  return;
}

void slurm_records(std::string_view bytes) {
  launch::parse_steps(bytes);
  for (const auto& jobs : {launch::parse_scontrol(bytes), launch::parse_sacct(bytes)}) {
    for (const launch::SlurmJob& job : jobs) launch::output_files(job);
  }
}

class ScratchFolder {
 public:
  ScratchFolder()
      : path_(std::filesystem::temp_directory_path() / ("mpimedic-fuzz-" + launch::random_name())) {
    std::filesystem::create_directories(path_ / "Testing/Temporary");
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path_); }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// The bytes are each of ctest's files at once.
void ctest_files(std::string_view bytes) try {
  static const ScratchFolder folder;
  const std::filesystem::path log = folder.path() / "Testing/Temporary/LastTest_1.log";
  for (const auto& file : {log, folder.path() / "index", folder.path() / "DartConfiguration.tcl"}) {
    std::filesystem::remove(file);
    std::ofstream(file) << bytes;
  }
  suite::submit_url_in(suite::read_ctest_settings(folder.path()));
  suite::read_index(folder.path(), "/build");
  suite::listed_numbers(bytes);

  const std::vector<suite::ListedTest> index{{{1, "one", "."}, "one"}, {{2, "two", "./sub"}, "two"}};
  suite::selected_tests(bytes, index);
  for (const auto& result : suite::results_so_far(suite::read_logged_tests(folder.path()), log, index))
    require(result.name == index.at(result.number - 1).raw_name, "a result is that of a listed test");
  suite::TestXml xml(log, index);
  xml.text_for_cdash(xml.results());
} catch (const Failure&) {
  return;
}

void link_messages(std::string_view bytes) {
  if (const auto contact = launch::Contact::parse(bytes.substr(0, bytes.find('\n')))) {
    const auto again = launch::Contact::parse(contact->text());
    require(again && again->text() == contact->text(), "a contact is read as it was written");
  }
  require(!launch::unseal(bytes, launch::Direction::to_run, launch::new_link_key()),
          "only the key makes a datagram");

  launch::Streams streams;
  std::uint64_t received = 0;
  for (std::string_view line : launch::split(bytes, "\n")) {
    const launch::CopyMark mark = launch::CopyMark::take_from(line).value_or(launch::CopyMark{0, received});
    if (line.starts_with("copy")) streams.add_copy({0, mark.end});
    const std::uint64_t now = streams.add(
        {.offset = mark.end, .oldest = mark.keeper, .payload = std::string(line) + '\n'},
        [](std::string_view given) { require(!launch::contains(given, "\n"), "a line is given alone"); });
    require(std::exchange(received, now) <= now, "no byte of a stream counts twice");
  }
}

}  // namespace

Target target_named(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, Target>, 13> targets{{{"logs", logs},
                                                                         {"reports", reports},
                                                                         {"usage", usage},
                                                                         {"rules", rules},
                                                                         {"launch-lines", launch_lines},
                                                                         {"job-files", job_files},
                                                                         {"records", records},
                                                                         {"link", link_messages},
                                                                         {"profiles", profiles},
                                                                         {"messages", messages},
                                                                         {"saved-checks", saved_checks},
                                                                         {"slurm-records", slurm_records},
                                                                         {"ctest-files", ctest_files}}};
  const auto* found = std::ranges::find(targets, name, [](const auto& target) { return target.first; });
  require(found != targets.end(), "the target has a known name");
  return found->second;
}

}  // namespace mpimedic::fuzz
