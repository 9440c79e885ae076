#include "probe/place.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sched.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <set>

#include "abi/library.hpp"
#include "abi/loaded_object.hpp"
#include "probe/node.hpp"
#include "record/gpu_software.hpp"
#include "record/mpi_variables.hpp"
#include "record/probe_protocol.hpp"
#include "record/system.hpp"
#include "record/text.hpp"

namespace mpimedic::probe {
namespace {

using record::probe::Place;

// The program may have changed its directory, and the probe will not.
std::string absolute(const std::string& path) {
  std::array<char, PATH_MAX> directory{};
  if (path.starts_with('/') || getcwd(directory.data(), directory.size()) == nullptr) return path;
  return directory.data() + ('/' + path);
}

// The program's own search path chose these files, and the probe does not have it.
void add_with_needs(const char* name, std::set<const link_map*>& seen, Place& place) {
  link_map* object = nullptr;
  void* library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr || dlinfo(library, RTLD_DI_LINKMAP, &object) != 0 || !seen.insert(object).second)
    return;
  ElfW(Addr) strings = 0;
  for (const ElfW(Dyn)* entry = object->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
  }
  // The loader has relocated it, unless the section is read-only.
  if (strings < object->l_addr) strings += object->l_addr;
  for (const ElfW(Dyn)* entry = object->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED)
      add_with_needs(reinterpret_cast<const char*>(strings + entry->d_un.d_val), seen, place);
  }
  place.library.emplace_back(absolute(object->l_name));
}

void add_libraries(const abi::LoadedLibraries& libraries, Place& place) {
  for (const abi::Implementation& mpi : libraries.implementations()) {
    place.mpi.emplace_back(absolute(mpi.path));
    place.family.emplace_back(mpi.family == abi::Family::open_mpi ? "openmpi" : "mpich");
  }
  // That is mpi4py's module, which calls the _c forms wherever the MPI has them.
  place.large_counts = libraries.has_file_named("MPI.");
  place.translator = libraries.has_translator();
  const abi::Library* called = abi::find_library();
  if (libraries.implementations().empty() && called == nullptr) return;
  std::set<const link_map*> seen;
  // Cray's GPU transport is linked to the program, not to the MPI.
  for (const std::string& path : libraries.transports()) {
    if (record::file_name(path).starts_with("libmpi_gtl")) add_with_needs(path.c_str(), seen, place);
  }
  const std::string mpi =
      libraries.implementations().empty() ? called->path : libraries.implementations().front().path;
  add_with_needs(mpi.c_str(), seen, place);
  if (place.mpi_library() != absolute(mpi)) place.library.emplace_back(absolute(mpi));
}

// After the MPI's libraries. Those may bring a runtime that the program has no use for.
void add_gpu_libraries(Place& place) {
  abi::visit_objects([&](const dl_phdr_info& object) {
    const record::GpuVendors vendors = record::vendors_of_library(object.dlpi_name);
    if (vendors.empty()) return true;
    const std::string path = absolute(object.dlpi_name);
    const bool is_mpis = std::ranges::count(place.library, path) > 0;
    (is_mpis ? place.mpi_gpus : place.program_gpus) |= vendors;
    if (!is_mpis &&
        record::starts_with_any(record::file_name(path), {"libhsa-runtime64", "libamdhip64", "libze_loader"}))
      place.gpu_library.emplace_back(path);
    return true;
  });
}

void add_limits(Place& place) {
  const auto text = [](std::string_view name, rlim_t value) {
    return std::string(name) + '=' +
           std::to_string(value == RLIM_INFINITY ? record::probe::unlimited
                                                 : static_cast<std::int64_t>(value));
  };
  for (const auto& [name, resource] : record::probe::limits) {
    rlimit limit{};
    getrlimit(resource, &limit);
    place.limit.emplace_back(text(name, limit.rlim_cur));
    place.hard_limit.emplace_back(text(name, limit.rlim_max));
  }
}

// As a string of 0 and 1.
std::string allowed_cpus() {
  std::array<cpu_set_t, 16> sets{};
  sched_getaffinity(0, sizeof sets, sets.data());
  std::string cpus;
  for (std::size_t cpu = 0; cpu < 8 * sizeof sets; ++cpu)
    cpus += CPU_ISSET_S(cpu, sizeof sets, sets.data()) ? '1' : '0';
  cpus.erase(cpus.find_last_of('1') + 1);
  return cpus;
}

// An errno, or 0. Only a write shows a full file system or a quota.
int write_error(const std::string& directory) {
  std::string name = directory + "/mpimedic-XXXXXX";
  const int file = mkstemp(name.data());
  if (file < 0) return errno;
  unlink(name.c_str());
  const int error = posix_fallocate(file, 0, 256 << 10);
  close(file);
  return error;
}

void add_directories(Place& place) {
  if (struct statvfs shm{}; statvfs("/dev/shm", &shm) == 0 && shm.f_blocks > 0) {
    place.shm_size = static_cast<std::int64_t>(shm.f_blocks * shm.f_frsize);
    place.shm_free = static_cast<std::int64_t>(shm.f_bavail * shm.f_frsize);
  }
  const char* chosen = std::getenv("TMPDIR");
  const std::string temporary = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  place.temporary = temporary;
  place.temporary_error = write_error(temporary);
  for (const std::string& directory : {temporary, std::string("/tmp"), std::string("/var/tmp")}) {
    if (write_error(directory) == 0) place.writable.emplace_back(absolute(directory));
  }
}

}  // namespace

Place describe_place(const abi::LoadedLibraries& libraries) {
  Place place{.program = program_invocation_name, .host = record::host_name(), .node = node_identity()};
  add_libraries(libraries, place);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (record::shapes_a_rank(record::assignment_in(*entry).name)) place.variable.emplace_back(*entry);
  }
  for (const char* name : record::launcher_signs) {
    if (std::getenv(name) != nullptr) place.launcher.emplace_back(name);
  }
  add_limits(place);
  place.cpus = allowed_cpus();
  add_directories(place);
  place.rdma = record::count_files("/dev/{infiniband/uverbs*,cxi[0-9]*,hfi1_[0-9]*}");
  place.gpus_on_node = record::vendors_on_node();
  add_gpu_libraries(place);
  return place;
}

}  // namespace mpimedic::probe
