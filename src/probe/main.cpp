// The MPI program that `check` launches. Its arguments are a task of record/probe_protocol.hpp.
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstdio>

#include "device/host_memory.hpp"
#include "probe/cell_runner.hpp"
#include "probe/channel.hpp"
#include "probe/fault_trap.hpp"
#include "probe/library_facts.hpp"
#include "probe/segments.hpp"
#include "record/gpu_software.hpp"
#include "record/probe_protocol.hpp"

namespace mpimedic::probe {
namespace {

namespace protocol = record::probe;

// Cray installs one for each vendor, which loads only where that runtime is.
void load_cray_gtl(const protocol::StandIn& task) {
  const record::GpuVendors on_node = record::vendors_on_node();
  for (const record::GpuVendor vendor : task.vendor) {
    if (on_node.or_else(vendor).has_any(vendor) &&
        dlopen(record::gpu_software[vendor].cray_gtl, RTLD_LAZY | RTLD_GLOBAL) != nullptr)
      return;
  }
}

// The scout takes over at MPI_Init.
int stand_in(const protocol::StandIn& task) {
  for (const std::string& path : task.library) {
    if (dlopen(path.c_str(), RTLD_LAZY | RTLD_GLOBAL) == nullptr) {
      std::fprintf(stderr, "%s\n", dlerror());
      continue;
    }
    // A program that is built for Cray's GPU support is linked to this as well.
    if (dlsym(RTLD_DEFAULT, "MPIR_Dup_fn") != nullptr) load_cray_gtl(task);
    mpi::Init(nullptr, nullptr);
  }
  return 1;
}

// MPI-IO and HDF5 take the two kinds of lock. Some MPIs report no error for a full disk.
protocol::Locks try_file_system(const std::string& directory) {
  const int file = open((directory + "/lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  struct flock whole {};
  whole.l_type = F_WRLCK;
  protocol::Locks locks;
  if (file < 0) return locks;
  locks.fcntl = fcntl(file, F_SETLK, &whole) == 0 ? 0 : errno;
  whole.l_type = F_UNLCK;
  fcntl(file, F_SETLK, &whole);
  locks.flock = flock(file, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
  locks.write = posix_fallocate(file, 0, 8 * record::large_bytes);
  unlink((directory + "/lock").c_str());
  close(file);
  return locks;
}

// Each exchange makes and drops several arrays of its size. Fresh pages for them would cost more than the
// rest.
void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 4 * record::huge_bytes);
  mallopt(M_TRIM_THRESHOLD, 32 * record::huge_bytes);
}

class Probe {
 public:
  explicit Probe(const protocol::Task& task)
      : task_(task), channel_(task.channel), cells_(protocol::cells_in(task.cells)) {}

  void run() {
    try {
      start_and_run_cells();
    } catch (const std::exception& error) {
      // The peers may be waiting for this rank, so there is no going on.
      channel_.say(protocol::Death{cell_, record::Result::error, error.what()});
      channel_.wait_for_the_end();
    }
  }

 private:
  void start_and_run_cells() {
    report_segments_to(channel_);
    load_mpi(task_.all(&protocol::ForRanks::library));
    const Gpu gpu(task_);
    channel_.say(gpu.facts());
    const Topology topology = start_mpi(gpu.vendor());

    std::size_t largest = record::large_bytes;
    for (const record::Cell& cell : cells_) largest = std::max(largest, cell.bytes);
    const Buffers buffers(gpu, largest);
    if (void* memory = buffers.in(record::Memory::device).send.address();
        memory != nullptr && device::cpu_can_read(reinterpret_cast<std::uintptr_t>(memory)))
      channel_.say(protocol::CpuReads{});
    keep_freed_memory();
    if (!task_.staged) set_fault_trap(buffers);
    // Compiling the kernel takes time.
    const bool has_managed = std::ranges::count(cells_, record::Memory::managed, &record::Cell::memory) > 0;
    const PageKernel kernel(gpu, has_managed ? buffers.in(record::Memory::managed) : BufferPair{});
    CellRunner runner(topology, buffers, kernel, task_, runs_large_counts(),
                      [this] { channel_.say(protocol::Beat{cell_}); });
    for (cell_ = 0; cell_ < std::ssize(cells_); ++cell_) {
      const Verdict verdict = runner.run(cells_[cell_], task_.to_beat.empty() ? 0 : task_.to_beat.at(cell_));
      const bool failed = verdict.result > record::Result::ok;
      if (failed ? !verdict.detail.empty() : topology.world.rank == 0) report(verdict);
    }
    channel_.say(protocol::Done{});
    mpi::Finalize();
  }

  bool runs_large_counts() const {
    return task_.large_counts && dlsym(abi::find_library()->loaded, "PMPI_Send_c") != nullptr;
  }

  Topology start_mpi(record::GpuVendor vendor) {
    channel_.say(protocol::Library{pmpi::library_version()});
    if (int provided = 0; task_.threads) {
      mpi::Init_thread(nullptr, nullptr, abi::constants().thread_multiple, &provided);
    } else {
      mpi::Init(nullptr, nullptr);
    }
    const Topology topology = Topology::find();
    protocol::Started started{.size = topology.world.size,
                              .large_counts = runs_large_counts(),
                              .cma = cross_memory_error(topology.node)};
    if (topology.world.rank == 0) describe_library(started, vendor);
    channel_.say(started);
    if (topology.world.rank == 0 && task_.locks) channel_.say(try_file_system(task_.directory));
    return topology;
  }

  void report(const Verdict& verdict) const {
    channel_.say(protocol::CellOutcome{.cell = cell_,
                                       .result = verdict.result,
                                       .detail = verdict.detail,
                                       .nanoseconds = verdict.nanoseconds,
                                       .with_kernel = verdict.with_kernel,
                                       .cut_short = verdict.is_cut_short});
  }

  const protocol::Task& task_;
  Channel channel_;
  std::vector<record::Cell> cells_;
  int cell_ = -1;
};

}  // namespace
}  // namespace mpimedic::probe

int main(int argc, char** argv) {
  using namespace mpimedic;
  const record::Message message(std::vector<std::string>(argv + 1, argv + argc));
  if (const auto candidates = message.as<record::probe::StandIn>()) return probe::stand_in(*candidates);
  const auto task = message.as<record::probe::Task>();
  if (!task) {
    std::fputs("This program is a part of `mpimedic check`, which starts it.\n", stderr);
    return 2;
  }
  umask(S_IRWXG | S_IRWXO);
  probe::Probe(*task).run();
}
