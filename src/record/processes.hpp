// Other processes of this node, as /proc shows them.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include "record/system.hpp"
#include "record/text.hpp"

namespace mpimedic::record {

// An id alone may pass to another process.
struct ProcessId {
  pid_t id = 0;
  std::uint64_t started = 0;  // in clock ticks since boot

  auto operator<=>(const ProcessId&) const = default;
};

struct ProcessStatus {
  ProcessId process;
  std::string name;
  bool has_ended = false;
  pid_t parent = 0;
  char state = '?';  // as ps shows it
};

inline std::string process_directory(pid_t id) { return "/proc/" + std::to_string(id); }

inline std::optional<ProcessStatus> status_in(const std::string& directory, pid_t id) {
  // PID (NAME) STATE PARENT ..., and NAME may hold anything.
  const std::string text = read_file(directory + "/stat");
  const std::size_t name_start = text.find('(') + 1;
  const std::size_t name_end = text.rfind(')');
  if (name_end == std::string::npos) return std::nullopt;
  const auto field = [&](int number) {
    std::size_t space = name_end + 1;
    for (int at = 3; at < number && space != std::string::npos; ++at) space = text.find(' ', space + 1);
    return space < text.size() ? &text[space + 1] : "";
  };
  const auto number = [&](int at) { return std::strtoull(field(at), nullptr, 10); };
  constexpr int state = 3, parent = 4, threads = 20, start_time = 22;
  // A process whose first thread has left shows as a zombie too.
  return ProcessStatus{{id, number(start_time)},
                       text.substr(name_start, name_end - name_start),
                       *field(state) == 'Z' && number(threads) <= 1,
                       static_cast<pid_t>(number(parent)),
                       *field(state)};
}

inline std::optional<ProcessStatus> process_status(pid_t id) { return status_in(process_directory(id), id); }

// The first one comes first.
inline std::vector<ProcessStatus> threads_of(pid_t process) {
  const std::string tasks = process_directory(process) + "/task/";
  std::vector<ProcessStatus> threads;
  for (const int id : numbers_in(tasks)) {
    if (auto status = status_in(tasks + std::to_string(id), id)) threads.push_back(std::move(*status));
  }
  return threads;
}

// What a thread, or a process with its threads and the children that it has waited for, has read and written.
struct Transfers {
  std::uint64_t bytes = 0, calls = 0;

  static Transfers in(const std::string& directory) {
    const std::string counts = read_file(directory + "/io");
    return {number_named(counts, "rchar:") + number_named(counts, "wchar:"),
            number_named(counts, "syscr:") + number_named(counts, "syscw:")};
  }
};

// The bytes that some of a process's living descendants have written.
inline std::uint64_t written_by_descendants(pid_t process) {
  constexpr std::size_t most = 64;
  std::vector<pid_t> family{process};
  std::uint64_t bytes = 0;
  for (std::size_t i = 0; i < std::min(family.size(), most); ++i) {
    const std::string directory = process_directory(family[i]);
    if (i > 0) bytes += number_named(read_file(directory + "/io"), "wchar:");
    for_each_piece(read_file(directory + "/task/" + std::to_string(family[i]) + "/children"), " ",
                   [&](std::string_view id) {
                     if (!id.empty())
                       family.push_back(static_cast<pid_t>(std::strtol(id.data(), nullptr, 10)));
                   });
  }
  return bytes;
}

inline bool is_running(const ProcessId& process) {
  const std::optional<ProcessStatus> status = process_status(process.id);
  return status && status->process == process && !status->has_ended;
}

// Empty on failure.
inline std::string link_target(const std::string& link) {
  std::array<char, PATH_MAX> target{};
  const ssize_t length = readlink(link.c_str(), target.data(), target.size());
  return {target.data(), static_cast<std::size_t>(std::max<ssize_t>(length, 0))};
}

struct Ancestor {
  std::string directory;   // in /proc
  std::string executable;  // empty for another user's process
  std::string name;
  pid_t id = 0;

  // Distributions add a suffix: mpiexec.hydra, mpirun-openmpi.
  bool is_named(std::initializer_list<std::string_view> names) const {
    const std::string_view stem = std::string_view(name).substr(0, name.find_first_of(".- "));
    return std::find(names.begin(), names.end(), stem) != names.end();
  }

  bool is_mpiexec() const { return is_named({"mpiexec", "mpirun"}); }
  // Hydra's mpiexec always has one between itself and the ranks.
  bool is_hydra_proxy() const { return is_named({"hydra_pmi_proxy", "pmi_proxy"}); }
  bool is_open_mpi_launcher() const {
    return is_mpiexec() || is_named({"orterun", "orted", "prterun", "prte", "prted"});
  }
  bool is_launcher() const { return is_hydra_proxy() || is_open_mpi_launcher() || name == "slurmstepd"; }

  // mpimedic's own steps have an MPI's library only if it is preloaded, as Cray's GPU transport often is.
  bool has_mpi() const {
    if (name == "mpimedic") return false;
    const std::string maps = read_file(directory + "/maps");
    constexpr std::array libraries{"/libmpi.", "/libmpi_", "/libmpich"};
    return std::any_of(libraries.begin(), libraries.end(),
                       [&](const char* library) { return contains(maps, library); });
  }
};

inline Ancestor described(const ProcessStatus& status) {
  const std::string directory = process_directory(status.process.id);
  const std::string executable = link_target(directory + "/exe");
  return {directory, executable, executable.empty() ? status.name : std::string(file_name(executable)),
          status.process.id};
}

// The parent comes first.
inline std::vector<Ancestor> ancestors_of(pid_t id) {
  constexpr std::size_t most = 64;
  std::vector<Ancestor> found;
  std::optional<ProcessStatus> status = process_status(id);
  while (status && found.size() < most && (status = process_status(status->parent)))
    found.push_back(described(*status));
  return found;
}

// Whether an MPI program has started the process with these ancestors, as a tool and not by a launcher.
inline bool is_child_of_rank(const std::vector<Ancestor>& ancestors) {
  for (const Ancestor& process : ancestors) {
    if (process.is_launcher() || process.name == "mpimedic") break;
    if (process.has_mpi()) return true;
  }
  return false;
}

// What the ranks of one launch have in common, on all nodes, or nothing. `value_of` gives a rank's variables.
template <class Variables>
std::string launch_name(const std::vector<Ancestor>& ancestors, const Variables& value_of) {
  const auto launcher = std::ranges::find_if(ancestors, &Ancestor::is_launcher);
  if (launcher == ancestors.end() || !launcher->is_hydra_proxy()) {
    // The schedulers come last, since a launcher inside a step inherits theirs.
    for (const char* name :
         {"PMIX_NAMESPACE", "I_MPI_HYDRA_UUID", "PALS_APID", "ALPS_APP_ID", "FLUX_JOB_ID", "SLURM_STEP_ID"}) {
      if (const std::string_view value = value_of(name); !value.empty()) return std::string(value);
    }
    return {};
  }
  // MPICH's Hydra tells its ranks no name, but all its proxies report to one port. Spawning makes a new
  // group.
  const std::string words = read_file(launcher->directory + "/cmdline");
  std::string name = "hydra " + std::string(value_of("I_MPI_HYDRA_UUID"));
  for (const std::string_view option : {"--control-port", "--pgid"}) {
    if (const std::size_t at = words.find(option);
        at != std::string::npos && at + option.size() < words.size())
      name.append(" ").append(&words[at + option.size() + 1]);
  }
  return name;
}

}  // namespace mpimedic::record
