#include "check/report/text.hpp"

#include <fmt/ranges.h>

#include "check/judge/library.hpp"
#include "check/judge/verdicts.hpp"
#include "check/judge/wording.hpp"
#include "check/report/tables.hpp"
#include "diagnose/finding_text.hpp"
#include "diagnose/printable.hpp"
#include "diagnose/wording.hpp"
#include "launch/system/text.hpp"
#include "record/probe_protocol.hpp"
#include "record/size_text.hpp"

namespace mpimedic::check {
namespace {

constexpr std::size_t label_width = 12;

std::string labelled(std::string_view label, const std::string& text) {
  if (text.empty()) return "";
  return wrapped(fmt::format("{:<{}}{}", label, label_width, diagnose::printable(text)), label_width);
}

// One line for each value, with its ranks unless all have it.
std::string by_rank(std::string_view label, const std::map<std::string, diagnose::RankSet>& groups) {
  constexpr std::size_t most = 4;
  std::string text;
  std::size_t shown = 0;
  for (const auto& [value, ranks] : groups) {
    if (shown == most)
      return text + labelled("", fmt::format("and {} more; --json has each rank", groups.size() - most));
    text += labelled(shown++ == 0 ? label : "",
                     groups.size() == 1 ? value : fmt::format("{}: {}", ranks.phrase(), value));
  }
  return text;
}

std::string installation_text(const Installation& installation) {
  return installation.launcher +
         (installation.library.empty() ? "" : ", installed with " + installation.library);
}

std::string identity_text(const Checkup& checkup) {
  std::string text;
  if (!checkup.survey.places.empty()) {
    text += labelled("MPI", (checkup.setup.mpi.empty() ? "" : checkup.mpi_name + ", ") + checkup.library());
    text += labelled("Transports", fmt::format("{}", fmt::join(transports_of(checkup), "; ")));
  }
  text += labelled("Launcher", installation_text(checkup.launcher));
  const bool is_launcher = is_same_file(checkup.on_path.launcher, checkup.launcher.launcher);
  return text + labelled("On PATH", is_launcher                        ? "the same"
                                    : checkup.on_path.launcher.empty() ? "no mpiexec"
                                                                       : installation_text(checkup.on_path));
}

std::string limits_text(const Place& place) {
  const auto limit = [&](const char* name, bool is_size) -> std::string {
    const std::int64_t value = limit_in(place, name);
    if (value == record::probe::unlimited) return "unlimited";
    return is_size ? record::size_text(value) : std::to_string(value);
  };
  return fmt::format("stack {}, locked memory {}, open files {}", limit("stack", true),
                     limit("memlock", true), limit("nofile", false));
}

std::string directories_text(const Place& place) {
  const std::string shm = place.shm_size ? record::size_text(*place.shm_size) : "of no fixed size";
  return fmt::format("/dev/shm {}; temporary files in {}{}", shm, place.temporary,
                     place.temporary_error == 0 ? "" : " (not writable)");
}

std::string gpu_text(const Checkup& checkup, int rank) {
  const record::probe::GpuFacts& gpu = checkup.native.gpus.at(rank);
  const std::vector<std::string> variables = visibility_of(checkup, rank);
  const std::string chosen_by = variables.empty() ? "" : fmt::format("; {}", fmt::join(variables, " "));
  if (!gpu.problem.empty()) return "none" + chosen_by;
  return fmt::format("{} ({}), device {} of {} visible{}{}{}", gpu.name, runtime_of(checkup.vendor()),
                     gpu.device, gpu.visible, gpu.bus.empty() ? "" : ", at ", gpu.bus, chosen_by);
}

std::string surroundings_text(const Checkup& checkup) {
  const Survey& survey = checkup.survey;
  if (survey.places.empty()) return "";
  std::vector<std::string> hosts;
  hosts.reserve(survey.nodes.size());
  for (const Node& node : survey.nodes) hosts.push_back(node.host);
  std::string ranks =
      fmt::format("{} on {} ({})", survey.size(), diagnose::counted(hosts.size(), "node"), listed(hosts, 3));
  if (survey.has_pairs_on_a_node() && checkup.native.world_size == survey.size())
    ranks +=
        checkup.native.cma_errors.empty() ? "; cross-memory attach works" : "; cross-memory attach is denied";
  std::map<std::string, diagnose::RankSet> gpus;
  for (const auto& [rank, gpu] : checkup.native.gpus) gpus[gpu_text(checkup, rank)].insert(rank);
  const auto cpus = [](const Place& place) {
    return fmt::format("{} for each rank to run on", std::ranges::count(place.cpus, '1'));
  };
  return labelled("Ranks", ranks) + by_rank("CPUs", survey.ranks_by(cpus)) +
         by_rank("Limits", survey.ranks_by(limits_text)) +
         by_rank("Files", survey.ranks_by(directories_text)) + by_rank("GPU", gpus);
}

// Each finding in full: there are few, and each is another problem.
std::string findings_text(const Checkup& checkup) {
  std::string text;
  for (diagnose::Finding finding : checkup.findings) {
    for (diagnose::Evidence& evidence : finding.evidence) evidence = {"", 0, evidence.text};
    const std::string lines = diagnose::findings_text({finding}, "");
    text += '\n';
    for (const std::string_view line : launch::split(lines, "\n")) {
      if (!line.empty()) text += wrapped(line, line.starts_with(' ') ? label_width + 2 : 2);
    }
  }
  return text;
}

}  // namespace

std::string checkup_text(const Checkup& checkup, bool colour) {
  std::string text = identity_text(checkup) + surroundings_text(checkup) + cell_tables(checkup, colour) +
                     io_table(checkup, colour);
  if (!checkup.notes.empty() || !checkup.profiles.empty()) text += '\n';
  for (const std::string& note : checkup.notes) text += wrapped("note: " + diagnose::printable(note), 2);
  if (!checkup.profiles.empty())
    text += wrapped("profile: " + diagnose::printable(listed(checkup.profiles, 2)), 2);
  text += checkup.findings.empty() ? "\nNothing is wrong with what was tested.\n" : findings_text(checkup);
  const std::string lines = lines_to_paste(checkup);
  return lines.empty()
             ? text
             : text + "\nThese lines were verified here. Paste them before your launcher:\n" + lines;
}

std::string lines_to_paste(const Checkup& checkup) {
  std::string lines;
  for (const std::string& line : checkup.lines_to_paste) lines += line + '\n';
  return lines + (checkup.guard_is_verified ? "# start the job with: mpimedic run -- LAUNCHER ...\n" : "");
}

}  // namespace mpimedic::check
