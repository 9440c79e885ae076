#include "guard/start/start.hpp"

#include <linux/magic.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>

#include "abi/pmpi.hpp"
#include "guard/process/output.hpp"
#include "guard/start/system.hpp"
#include "record/format.hpp"
#include "record/settings.hpp"
#include "record/size_text.hpp"

namespace mpimedic::guard::start {
namespace {

using record::size_text;

constexpr std::uint64_t kibibyte = 1024;
constexpr std::uint64_t mebibyte = 1024 * kibibyte;

// Measured, with room for heavier traffic where the segments fill as they are used.
struct Need {
  std::uint64_t per_node;
  std::uint64_t per_rank;

  std::uint64_t of(const Launch& launch) const {
    return per_node + per_rank * std::max(launch.size_on_node, 1);
  }
};
constexpr Need open_mpi_need{17 * mebibyte,
                             mebibyte};  // it refuses to start without room for one whole segment
constexpr Need intel_need{8 * mebibyte, 3 * mebibyte};
constexpr Need ucx_need{2 * mebibyte, 4224 * kibibyte};
constexpr Need mpich_need{256 * kibibyte, 1088 * kibibyte};
constexpr Need any_mpi_need{4 * mebibyte, 0};

struct Space {
  std::uint64_t size;
  std::uint64_t free;
  bool on_network;
};

std::optional<Space> space_in(const std::string& directory) {
  constexpr std::array<std::uint32_t, 6> network_types{NFS_SUPER_MAGIC,       0x0bd00bd0 /* Lustre */,
                                                       0x47504653 /* GPFS */, 0x19830326 /* BeeGFS */,
                                                       0x00c36400 /* Ceph */, 0xaad7aaea /* PanFS */};
  struct statfs system {};
  if (statfs(directory.c_str(), &system) != 0 || system.f_blocks == 0) return std::nullopt;
  const auto block = static_cast<std::uint64_t>(system.f_bsize);
  return Space{
      system.f_blocks * block, system.f_bavail * block,
      std::count(network_types.begin(), network_types.end(), static_cast<std::uint32_t>(system.f_type)) > 0};
}

std::string directory_with_room(std::uint64_t bytes) {
  for (const std::string_view name :
       {environment_value("TMPDIR"), std::string_view("/tmp"), std::string_view("/var/tmp")}) {
    std::string directory(name);
    if (!directory.starts_with('/') || access(directory.c_str(), W_OK | X_OK) != 0) continue;
    const std::optional<Space> space = space_in(directory);
    if (space && !space->on_network && space->free >= bytes) return directory;
  }
  return "";
}

// Open MPI's variables would override what the user or the site has in a file.
bool is_in_parameter_file(std::string_view parameter) {
  for (const std::string& file : open_mpi_parameter_files({abi::find_library()->path})) {
    const std::string text = '\n' + read_file(file);
    for (std::size_t at = 0; (at = text.find(parameter, at + 1)) != std::string::npos;) {
      if (text[text.find_last_not_of(" \t", at - 1)] == '\n') return true;
    }
  }
  return false;
}

bool is_users(const char* variable) {
  constexpr std::string_view open_mpi = "OMPI_MCA_";
  const std::string_view name = variable;
  return std::getenv(variable) != nullptr ||
         (name.starts_with(open_mpi) && is_in_parameter_file(name.substr(open_mpi.size())));
}

class Remedy {
 public:
  Remedy(const Launch& launch, const Space& shm) : launch_(launch), shm_(shm) {}

  void for_open_mpi(bool has_vader) {
    const bool ucx =
        contains(environment_value("OMPI_MCA_pml"), "ucx") || access("/dev/infiniband", F_OK) == 0;
    if (!lacks(open_mpi_need.of(launch_) + (ucx ? ucx_need.of(launch_) : 0))) return;
    const std::array segments{"OMPI_MCA_btl_sm_backing_directory", "OMPI_MCA_btl_vader_backing_directory"};
    if (std::none_of(segments.begin(), segments.end(), is_users)) move(segments[has_vader ? 1 : 0]);
    move("OMPI_MCA_osc_sm_backing_directory");
    move("OMPI_MCA_osc_rdma_backing_directory");
    if (!has_vader) move("OMPI_MCA_osc_ucx_backing_directory");
    move("UCX_POSIX_DIR");
  }

  void for_intel() {
    if (lacks(intel_need.of(launch_))) move("I_MPI_SHM_FILE_PREFIX_4K");
  }

  void for_mpich(bool ucx) {
    if (!lacks(mpich_need.of(launch_) + (ucx ? ucx_need.of(launch_) : 0))) return;
    if (ucx) move("UCX_POSIX_DIR");
    if (shm_.free >= mpich_need.of(launch_)) return;
    // MPICH's own segments cannot move. Ranks that differ on doing without them hang, and only the ranks of
    // one node see the same /dev/shm. None of them fills it before all have come to MPI_Init, unless it does
    // without.
    if (!is_on_one_node()) {
      remark_ = "set MPIR_CVAR_NOLOCAL=1 for all ranks yourself, since all nodes must agree on it";
      return;
    }
    if (!is_users("MPIR_CVAR_NO_LOCAL")) set("MPIR_CVAR_NOLOCAL", "1");
    if (environment_value("MPIR_CVAR_NOLOCAL") == "1") {
      // The queues then carry nothing, but are still made.
      set("MPIR_CVAR_CH4_SHM_POSIX_IQUEUE_NUM_CELLS", "1");
      set("MPIR_CVAR_CH4_SHM_POSIX_IQUEUE_CELL_SIZE", "4096");
      remark_ = "messages are slower, and MPI_COMM_TYPE_SHARED gives each rank a communicator of its own";
    }
  }

  void for_another_mpi() {
    if (lacks(any_mpi_need.of(launch_))) remark_ = "mpimedic knows no switch for this MPI";
  }

  // The free space is left out, so that the nodes' texts fold.
  void tell() const {
    if (changes_.empty() && remark_.empty()) return;
    write_note(Line("--fix found /dev/shm (%s) too %s for %d rank%s%s%s%s%s", size_text(shm_.size).c_str(),
                    shm_.size < need_ ? "small" : "full", launch_.size_on_node,
                    launch_.size_on_node == 1 ? "" : "s", changes_.empty() ? "" : ", and set",
                    changes_.c_str(), remark_.empty() ? "" : "; ", remark_.c_str()));
  }

 private:
  bool lacks(std::uint64_t bytes) {
    need_ = bytes;
    return shm_.free < bytes;
  }

  bool is_on_one_node() const {
    // With -pmi-port, or under a launcher that we do not know, the job may be larger than it seems.
    if (launch_.launcher.empty() && launch_.size == 1) return own_rank() < 0;
    return launch_.size == launch_.size_on_node && environment_value("PMI_PORT").empty();
  }

  bool set(const char* variable, const std::string& value) {
    if (is_users(variable) || setenv(variable, value.c_str(), 0) != 0) return false;
    changes_ += std::string(" ") + variable + '=' + value;
    return true;
  }

  // Whoever makes a segment tells the others its path, so ranks need not agree on this.
  void move(const char* variable) {
    if (const std::string directory = directory_with_room(need_); !directory.empty()) {
      set(variable, directory);
    } else if (!is_users(variable)) {
      remark_ = "set TMPDIR to a local directory with " + size_text(need_) + " free, since /tmp will not do";
    }
  }

  const Launch& launch_;
  Space shm_;
  std::uint64_t need_ = 0;
  std::string changes_;
  std::string remark_;
};

}  // namespace

void fix_shared_memory(const Launch& launch, const abi::LoadedLibraries& libraries) {
  const std::optional<Space> shm = space_in("/dev/shm");
  if (!shm) return;
  Remedy remedy(launch, *shm);
  const std::string version = pmpi::library_version();
  constexpr std::string_view open_mpi = "Open MPI v";
  if (version.starts_with(open_mpi)) {
    remedy.for_open_mpi(number_in(&version[open_mpi.size()], 0) < 5);
  } else if (version.starts_with("Intel(R) MPI")) {
    remedy.for_intel();
  } else if (version.starts_with("MPICH Version")) {
    remedy.for_mpich(libraries.has_file_named("libuct") || contains(version, "ch4:ucx"));
  } else {
    remedy.for_another_mpi();
  }
  if (record::is_first_on_node()) remedy.tell();
}

}  // namespace mpimedic::guard::start
