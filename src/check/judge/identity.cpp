// Whether the program's MPI, the launcher's and the one on PATH are the same.
#include <fmt/core.h>

#include "check/judge/verdicts.hpp"
#include "check/judge/wording.hpp"
#include "launch/system/text.hpp"
#include "record/format.hpp"

namespace mpimedic::check {
namespace {

using diagnose::Confidence;

bool is_programs_own(const Installation& installation, const Checkup& checkup) {
  return installation.family == checkup.survey.first().mpi_family() &&
         are_installed_together(installation.library, checkup.library());
}

const char* how_to_choose(const Checkup& checkup) {
  const std::string& program = checkup.survey.first().program;
  if (launch::file_name(program).starts_with("julia"))
    return "; to make MPI.jl use it, run `julia --project -e 'using MPIPreferences; "
           "MPIPreferences.use_system_binary()'`";
  if (launch::file_name(program).starts_with("python"))
    return "; to make mpi4py use it, run `pip install --force-reinstall --no-binary mpi4py mpi4py`";
  return "";
}

}  // namespace

std::optional<diagnose::Finding> mixed_libraries(const Survey& survey) {
  diagnose::Finding finding{std::string(record::cause::mixed_libraries), Confidence::certain, "", {}, {}, {}};
  for (const auto& [rank, place] : survey.places) {
    const std::vector<std::string>& families = place.family;
    if (std::set(families.begin(), families.end()).size() < 2 || place.translator) continue;
    finding.ranks.insert(rank);
    finding.summary = "two MPIs are loaded in one process: " + listed(place.mpi);
  }
  const auto families = survey.ranks_by([](const Place& place) { return place.mpi_family(); });
  if (finding.summary.empty() && families.contains("openmpi") && families.contains("mpich")) {
    const auto library_of = [&](const char* family) {
      const diagnose::RankSet& ranks = families.at(family);
      return fmt::format("{} on {}", survey.places.at(ranks.members().front()).mpi_library(), ranks.phrase());
    };
    finding.summary =
        fmt::format("the ranks load different MPIs: {}, and {}", library_of("openmpi"), library_of("mpich"));
  }
  if (finding.summary.empty()) return std::nullopt;
  finding.evidence.push_back(
      observed(fmt::format("the libraries of '{}' as it was about to start MPI", survey.first().program)));
  return finding;
}

std::optional<diagnose::Finding> launcher_mismatch(const Checkup& checkup) {
  const int world = checkup.native.world_size;
  const bool apart = world != 0 && world != checkup.survey.size();
  const std::string family = checkup.survey.first().mpi_family();
  const bool foreign =
      !checkup.launcher.family.empty() && !family.empty() && checkup.launcher.family != family;
  if (!apart && !foreign) return std::nullopt;
  diagnose::Finding finding{
      std::string(record::cause::launcher_mismatch),
      apart ? Confidence::certain : Confidence::likely,
      fmt::format("the launcher {} {} the MPI that the program loads, {}", checkup.launcher.launcher,
                  foreign ? "belongs to another MPI than" : "shares no start-up protocol with",
                  checkup.library()),
      {},
      {},
      {}};
  finding.evidence.push_back(
      observed(apart ? fmt::format("{} processes were started, but MPI_COMM_WORLD has {} of them",
                                   checkup.survey.size(), world)
                     : "MPI did not start: " + checkup.native.start_failure->detail));
  return finding;
}

std::vector<std::string> identity_notes(const Checkup& checkup) {
  std::vector<std::string> notes;
  const bool started = !checkup.native.start_failure && checkup.native.world_size > 0;
  if (started && !checkup.launcher.library.empty() && !is_programs_own(checkup.launcher, checkup)) {
    notes.push_back(
        fmt::format("the launcher was installed with another MPI ({}), but it does start the program's",
                    checkup.launcher.library));
  }
  if (!checkup.on_path.library.empty() && !is_programs_own(checkup.on_path, checkup)) {
    notes.push_back(
        fmt::format("the MPI on PATH ({}, with {}) is not the one that {} loads, so what its tools report "
                    "does not apply{}",
                    checkup.on_path.launcher, checkup.on_path.library,
                    checkup.has_program ? "the program" : "the launcher", how_to_choose(checkup)));
  }
  const auto libraries = checkup.survey.ranks_by([](const Place& place) { return place.mpi_library(); });
  for (const auto& [library, ranks] : libraries) {
    if (library != checkup.library())
      notes.push_back(fmt::format("on {} the MPI is {}", ranks.phrase(), library));
  }
  if (checkup.survey.size() == 1) {
    notes.emplace_back(
        "one rank can only talk to itself; to test messages, name a launcher and two ranks or more, as in "
        "`mpimedic check -- mpiexec -n 2 PROGRAM`");
  }
  return notes;
}

}  // namespace mpimedic::check
