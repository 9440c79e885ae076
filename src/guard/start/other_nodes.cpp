#include "guard/start/other_nodes.hpp"

#include <cerrno>

#include "guard/start/system.hpp"
#include "record/keeper_socket.hpp"

namespace mpimedic::guard::start {
namespace {

// Names only. Open MPI puts its parameters on the command lines of its daemons.
std::string guard_variables(char separator) {
  std::string names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name = record::assignment_in(*entry).name;
    const bool is_plain = name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == std::string_view::npos;
    if ((name.starts_with("MPIMEDIC_") && is_plain) || name == "LD_PRELOAD" || name == "ASAN_OPTIONS")
      names.append(names.empty() ? 0 : 1, separator).append(name);
  }
  return names;
}

// Such a file may have `-x` lines, which our parameter would replace.
bool has_own_exports(const std::string& launcher) {
  const std::string arguments = read_file("/proc/self/cmdline");
  for (const std::string_view word : record::split(arguments, {"\0", 1})) {
    if (record::is_listed(word, "-tune --tune -am --am") || word.starts_with("mca_base_")) return true;
  }
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name = record::assignment_in(*entry).name;
    if (name.starts_with("OMPI_MCA_mca_") && contains(name, "file")) return true;
  }
  return std::ranges::any_of(
      open_mpi_parameter_files({prefix_of(launcher) + "/lib/libmpi.so"}),
      [](const std::string& file) { return contains('\n' + read_file(file), "\n-x "); });
}

}  // namespace

void have_launcher_forward_guard() {
  const record::Ancestor self{{}, {}, program_invocation_short_name};
  if (!self.is_open_mpi_launcher() || record::link_contact().empty() ||
      environment_value(record::variable::exec_step).empty())
    return;
  const int saved_errno = errno;
  const std::string launcher = link_target("/proc/self/exe");
  // The documented mca_base_env_list would make an error of the user's own -x.
  if (file_name(launcher) == "orterun" && !has_own_exports(launcher))
    setenv("OMPI_MCA_mca_base_env_list_internal", guard_variables(';').c_str(), 0);
  // The first two are its default.
  if (file_name(launcher).starts_with("prte"))
    setenv("PMIX_MCA_pmdl_ompi_include_envars", ("OMPI_*,OPAL_*," + guard_variables(',')).c_str(), 0);
  errno = saved_errno;
}

}  // namespace mpimedic::guard::start
