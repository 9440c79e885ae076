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
using record::Message;

// Cray installs one for each vendor, which loads only where that runtime is.
void load_cray_gtl(const Message& task) {
  const record::GpuVendors on_node = record::vendors_on_node();
  for (const std::string& name : task.all("vendor")) {
    const record::GpuVendor vendor = record::named<record::GpuVendor>(name).value();
    if (on_node.or_else(vendor).has_any(vendor) &&
        dlopen(record::gpu_software[vendor].cray_gtl, RTLD_LAZY | RTLD_GLOBAL) != nullptr)
      return;
  }
}

// The scout takes over at MPI_Init.
int stand_in(const Message& task) {
  for (const std::string& path : task.all("library")) {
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
Message try_file_system(const std::string& directory) {
  const int file = open((directory + "/lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  struct flock whole {};
  whole.l_type = F_WRLCK;
  Message locks(protocol::locks);
  if (file < 0) return locks;
  locks.add("fcntl", fcntl(file, F_SETLK, &whole) == 0 ? 0 : errno);
  whole.l_type = F_UNLCK;
  fcntl(file, F_SETLK, &whole);
  locks.add("flock", flock(file, LOCK_EX | LOCK_NB) == 0 ? 0 : errno);
  locks.add("write", posix_fallocate(file, 0, 8 * record::large_bytes));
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
  explicit Probe(const Message& task)
      : task_(task),
        channel_(static_cast<int>(task.number("channel"))),
        cells_(protocol::cells_in(task.text("cells"))) {}

  void run() {
    try {
      start_and_run_cells();
    } catch (const std::exception& error) {
      // The peers may be waiting for this rank, so there is no going on.
      channel_.say(Message(protocol::death)
                       .add("cell", cell_)
                       .add("result", name_of(record::Result::error))
                       .add("detail", error.what()));
      channel_.wait_for_the_end();
    }
  }

 private:
  void start_and_run_cells() {
    report_segments_to(channel_);
    load_mpi(task_.all("library"));
    const Gpu gpu(task_);
    channel_.say(gpu.facts());
    const Topology topology = start_mpi(gpu.vendor());

    std::size_t largest = record::large_bytes;
    for (const record::Cell& cell : cells_) largest = std::max(largest, cell.bytes);
    const Buffers buffers(gpu, largest);
    if (void* memory = buffers.in(record::Memory::device).send.address();
        memory != nullptr && device::cpu_can_read(reinterpret_cast<std::uintptr_t>(memory)))
      channel_.say(Message(protocol::cpu_reads));
    keep_freed_memory();
    if (task_.number("staged") == 0) set_fault_trap(buffers);
    // Compiling the kernel takes time.
    const bool has_managed = std::ranges::count(cells_, record::Memory::managed, &record::Cell::memory) > 0;
    const PageKernel kernel(gpu, has_managed ? buffers.in(record::Memory::managed) : BufferPair{});
    const std::vector<std::string> to_beat = task_.all("to_beat");
    CellRunner runner(topology, buffers, kernel, task_, runs_large_counts(),
                      [this] { channel_.say(Message(protocol::beat).add("cell", cell_)); });
    for (cell_ = 0; cell_ < std::ssize(cells_); ++cell_) {
      const Verdict verdict = runner.run(cells_[cell_], to_beat.empty() ? 0 : std::stoll(to_beat.at(cell_)));
      const bool failed = verdict.result > record::Result::ok;
      if (failed ? !verdict.detail.empty() : topology.world.rank == 0) report(verdict);
    }
    channel_.say(Message(protocol::done));
    mpi::Finalize();
  }

  bool runs_large_counts() const {
    return task_.number("large_counts") != 0 && dlsym(abi::find_library()->loaded, "PMPI_Send_c") != nullptr;
  }

  Topology start_mpi(record::GpuVendor vendor) {
    channel_.say(Message(protocol::library).add("version", pmpi::library_version()));
    if (int provided = 0; task_.number("threads") != 0) {
      mpi::Init_thread(nullptr, nullptr, abi::constants().thread_multiple, &provided);
    } else {
      mpi::Init(nullptr, nullptr);
    }
    const Topology topology = Topology::find();
    Message started(protocol::started);
    started.add("size", topology.world.size).add("cma", cross_memory_error(topology.node));
    started.add("large_counts", runs_large_counts());
    if (topology.world.rank == 0) describe_library(started, vendor);
    channel_.say(started);
    if (topology.world.rank == 0 && task_.number("locks") != 0)
      channel_.say(try_file_system(task_.text("directory")));
    return topology;
  }

  void report(const Verdict& verdict) const {
    Message outcome(protocol::outcome);
    outcome.add("cell", cell_).add("result", name_of(verdict.result)).add("detail", verdict.detail);
    for (const std::int64_t time : verdict.nanoseconds) outcome.add("nanoseconds", time);
    channel_.say(outcome.add("with_kernel", verdict.with_kernel).add("cut_short", verdict.is_cut_short));
  }

  const Message& task_;
  Channel channel_;
  std::vector<record::Cell> cells_;
  int cell_ = -1;
};

}  // namespace
}  // namespace mpimedic::probe

int main(int argc, char** argv) {
  using namespace mpimedic;
  const auto task = record::Message::of_words({argv + 1, argv + argc});
  if (task.kind() == record::probe::stand_in_task) return probe::stand_in(task);
  if (task.kind() != record::probe::cells_task) {
    std::fputs("This program is a part of `mpimedic check`, which starts it.\n", stderr);
    return 2;
  }
  umask(S_IRWXG | S_IRWXO);
  probe::Probe(task).run();
}
