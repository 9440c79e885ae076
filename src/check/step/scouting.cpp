// Runs the user's program under the scout, and ends it and its script as soon as the MPI is known.
#include <fmt/core.h>

#include <cstdio>

#include <map>

#include "check/parts.hpp"
#include "check/step/tasks.hpp"
#include "diagnose/causes.hpp"
#include "launch/system/text.hpp"
#include "launch/system/warden.hpp"
#include "record/built_in_mpi.hpp"
#include "record/mpi_variables.hpp"

namespace mpimedic::check {
namespace {

namespace protocol = record::probe;
using launch::Descriptor;

// In a container, say. Nothing would stop such a program from doing its work.
bool has_escaped(const launch::Warden& program, const std::string& scout) {
  const auto lacks_scout = [&](pid_t process) {
    const std::string maps = launch::read_file(fmt::format("/proc/{}/maps", process));
    const bool has_mpi = launch::contains(maps, "/libmpi.") || launch::contains(maps, "/libmpich") ||
                         launch::contains(maps, "/libmpi_");
    return has_mpi && !launch::contains(maps, launch::file_name(scout));
  };
  std::vector<pid_t> suspects = program.descendants();
  std::erase_if(suspects, std::not_fn(lacks_scout));
  // A process that exits during the first look shows only a part of its libraries.
  return std::ranges::any_of(suspects, lacks_scout);
}

Descriptor listen_at(const std::string& name) {
  Descriptor listener(launch::checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a socket"));
  const sockaddr_un address = protocol::socket_address(name);
  launch::checked(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
                  "name a socket");
  launch::checked(listen(listener.get(), SOMAXCONN), "listen on a socket");
  return listener;
}

// An abstract socket has no permissions.
bool is_own_user(const Descriptor& peer) {
  ucred user{};
  socklen_t size = sizeof user;
  return getsockopt(peer.get(), SOL_SOCKET, SO_PEERCRED, &user, &size) == 0 && user.uid == geteuid();
}

// What the program's script did to the environment, for the launches that go without it.
void add_changes(protocol::Place& place, const std::string& scout) {
  std::map<std::string, std::string> theirs = variables_in(place);
  theirs["LD_PRELOAD"] = launch::without_library(theirs["LD_PRELOAD"], scout);
  for (const auto& [name, value] : theirs) {
    const bool is_new = std::getenv(name.c_str()) == nullptr && name != "LD_PRELOAD";
    if (is_new || launch::environment_value(name.c_str()) != value)
      place.set.emplace_back(fmt::format("{}={}", name, value));
  }
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(launch::assignment_in(*entry).name);
    if (record::shapes_a_rank(name) && !theirs.contains(name)) place.unset.emplace_back(name);
  }
}

// The probe would then run alone, and say nothing of that launcher.
bool has_launcher_of_its_own(const protocol::Place& place) {
  return std::ranges::any_of(place.launcher,
                             [](const std::string& name) { return std::getenv(name.c_str()) == nullptr; });
}

std::optional<Message> message_from(const Descriptor& peer, const Step& step, Clock::time_point deadline) {
  MessageReader reader(peer.get());
  while (reader.is_open() && step.waiter.wait({peer.get()}, deadline) >= 0) {
    if (std::vector<Message> messages = reader.read(); !messages.empty()) return messages.front();
  }
  return std::nullopt;
}

protocol::Missed missing_program(const std::string& name) {
  const bool exists = launch::contains(name, "/") && access(name.c_str(), F_OK) == 0;
  return {launch::start_failure_text(name, exists ? EACCES : ENOENT),
          std::string(exists ? diagnose::cause::program_not_executable : diagnose::cause::program_not_found)};
}

}  // namespace

bool scout(const Step& step) {
  const std::string& name = step.program.front();
  const auto miss = [&](const std::string& detail) {
    step.reporter.send(protocol::Missed{detail, ""});
    return false;
  };
  const std::optional<std::string> file = launch::find_program(name, step.search);
  if (!file) {
    step.reporter.send(missing_program(name));
    return false;
  }
  if (record::has_mpi_built_in(file->c_str())) return miss(record::built_in_mpi_text(name));

  const std::string scout = scout_library();
  const std::string socket_name = "mpimedic-" + launch::random_name();
  const Descriptor listener = listen_at(socket_name);
  // Declared first, so that the script is dead before the scout's process ends.
  Descriptor peer;
  launch::Warden program(
      [&] {
        setenv(protocol::scout_socket_variable, socket_name.c_str(), 1);
        setenv(protocol::scout_child_variable, std::to_string(getpid()).c_str(), 1);
        setenv("LD_PRELOAD", fmt::format("{}:{}", scout, launch::environment_value("LD_PRELOAD")).c_str(), 1);
        launch::prepare_for_guard();
        if (std::freopen("/dev/null", "r", stdin) == nullptr) return launch::exit_status::own_failure;
        return launch::become_program(*file, step.program);
      },
      {});

  const Clock::time_point deadline = Clock::now() + step.start_limit();
  while (Clock::now() < deadline) {
    const int ready = step.waiter.wait({listener.get(), program.descriptor()},
                                       Clock::now() + std::chrono::milliseconds(50));
    if (ready == program.descriptor())
      return miss(fmt::format("'{}' {} without calling MPI_Init", name, ending_text(program.wait())));
    if (ready < 0 && has_escaped(program, scout))
      return miss(fmt::format("'{}' loads its MPI where mpimedic cannot follow, as in a container", name));
    if (ready < 0) continue;
    peer = Descriptor(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    const std::optional<Message> message =
        is_own_user(peer) ? message_from(peer, step, deadline) : std::nullopt;
    if (!message) continue;
    if (const auto missed = message->as<protocol::Missed>()) return miss(missed->detail);
    std::optional<protocol::Place> place = message->as<protocol::Place>();
    if (!place) continue;
    if (has_launcher_of_its_own(*place)) {
      return miss(fmt::format(
          "'{}' starts a launcher itself, which `check` cannot use; put that launcher first, as in "
          "`mpimedic check -- mpiexec -n 2 {}`",
          name, place->program));
    }
    add_changes(*place, scout);
    step.reporter.send(*place);
    return true;
  }
  return miss(fmt::format("'{}' did not call MPI_Init within {:g} s", name,
                          std::chrono::duration<double>(step.start_limit()).count()));
}

}  // namespace mpimedic::check
