#include "guard/process/activity.hpp"

#include <cxxabi.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cinttypes>
#include <cstdlib>
#include <cstring>

#include "abi/gpu_claims.hpp"
#include "guard/process/call_site.hpp"
#include "guard/process/launch_key.hpp"
#include "guard/process/output.hpp"
#include "guard/process/own_command.hpp"
#include "guard/process/settings.hpp"
#include "record/cpu_set.hpp"
#include "record/format.hpp"
#include "record/gpu_software.hpp"
#include "record/limits.hpp"
#include "record/mpi_variables.hpp"

namespace mpimedic::guard::activity {
namespace {

using detail::used_gpu;
using record::GpuVendor;
using record::GpuVendors;

constinit std::atomic<bool> announced{false}, summarised{false};
constinit std::atomic<unsigned> claimed_vendors{0}, passed_vendors{0}, used_vendors{0};
constinit std::atomic<std::int64_t> staged_calls{0}, staged_bytes{0}, native_calls{0}, direct_calls{0};
// A byte for each vendor, with a bit for each kind.
constinit std::array<std::atomic<std::uint32_t>, call_count> native_kinds_seen{};

// By their ordinals. Two vendors' may share a place, and then the first counts.
constinit std::array<std::atomic<std::uint64_t>, 64> buffer_gpus{};
constinit std::atomic<const device::Backend*> buffer_backend{nullptr};

// A wrapper or the launcher's options may have changed them on the way from `run`.
void tell_settings() {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const auto [name, value] = record::assignment_in(*entry);
    if (record::is_reported(name)) write_record(event::Variable{std::string(name), value});
  }
  write_record(event::Limits{record::own_limits()});
}

Line library_version() {
  const std::string version = pmpi::library_version();
  const auto first_line = static_cast<int>(std::strcspn(version.data(), "\n,"));
  return Line("%.*s", first_line, version.data());
}

void report_site(const Call& call, device::MemoryKind kind) {
  static constinit std::array<std::atomic<std::uintptr_t>, 512> seen{};
  const CallSite site = CallSite::here();
  if (!site.first_time_in(seen, call.name, static_cast<int>(kind))) return;
  write_record(event::Site{.call = call.name, .memory = name_of(kind), .text = site.file_and_address()});
}

GpuVendors vendors_that(bool (device::Backend::*holds)() const) {
  if (!device::driver_loaded()) return {};
  return GpuVendors::where([holds](GpuVendor vendor) {
    const device::Backend* backend = device::attached_backend(vendor);
    return backend != nullptr && (backend->*holds)();
  });
}

event::GpuUse gpu_use() {
  if (!settings().under_run) return {};
  GpuVendors at_hand = used_gpus();
  if (at_hand.empty()) at_hand = record::vendors_on_node();
  if (at_hand.empty() && device::driver_loaded())
    at_hand = GpuVendors::where([](GpuVendor vendor) { return device::attached_backend(vendor) != nullptr; });
  return {.gpus = used_gpus(), .gpus_at_hand = at_hand, .other_gpu = device::has_library({"libigdrcl"})};
}

bool has_reader() { return std::getenv(record::variable::run_id) != nullptr; }

// A serial program has no MPI call at which to look. OpenMP shuts its runtime down in an exit handler, and
// only the destructors of the exiting thread come before all of those.
__attribute__((constructor)) void look_before_exit_handlers() {
  static const pid_t own = getpid();
  const auto look = [](void* /*unused*/) {
    if (!announced && getpid() == own) check_process_for_gpu_use();
  };
  if (has_reader()) ::abi::__cxa_thread_atexit(look, nullptr, &announced);
}

__attribute__((destructor)) void summarise_at_exit() {
  if (!announced) {
    if (!has_reader()) return;
    check_process_for_gpu_use();
    // A program may have released its context. But UCX starts ROCm in any process.
    if (const device::Backend* cuda = device::attached_backend(GpuVendor::nvidia);
        !used_gpu && cuda != nullptr && cuda->is_initialised()) {
      used_vendors = GpuVendors(GpuVendor::nvidia).bits();
      used_gpu = true;
    }
    if (!used_gpu) return;
    find_own_command();
  }
  summarise();
}

}  // namespace

GpuVendors claimed_gpus() { return GpuVendors::of_bits(claimed_vendors); }
GpuVendors passed_gpus() { return GpuVendors::of_bits(passed_vendors); }
GpuVendors used_gpus() { return GpuVendors::of_bits(used_vendors); }

void detail::note_first_gpu_use() {
  used_vendors |= vendors_that(&device::Backend::process_has_context).bits();
  used_gpu = true;
}

void announce_init() {
  if (!settings().under_run) return;
  write_record(event::Init{own_process_fields(), library_version()});
  if (own_rank() <= 0) tell_settings();
  // `run` notes here where this launch begins in the output of a script.
  if (std::getenv(record::variable::launcher) == nullptr) wait_until_run_has_records();
}

void announce() {
  if (announced.load(std::memory_order_relaxed) || announced.exchange(true)) return;
  // The counts are the parent's to report.
  pthread_atfork(nullptr, nullptr, [] { summarised = true; });

  const abi::Library& library = *abi::find_library();
  if (library.abi == nullptr) {
    write_note(Line("%s has none of the MPI ABIs that mpimedic knows; all calls pass through unguarded",
                    library.path));
    if (settings().under_run) {
      write_record(event::Attach{.abi = "unknown", .text = library.path});
    }
    return;
  }
  int size = 0;
  int has_world = 0;  // a program that uses sessions has not
  pmpi::Initialized(&has_world);
  if (has_world != 0) {
    int rank = 0;
    pmpi::Comm_rank(library.handles.comm_world, &rank);
    pmpi::Comm_size(library.handles.comm_world, &size);
    set_rank(rank);
  }
  correct_launch(size);
  if (has_world != 0) claimed_vendors = GpuVendors::where(pmpi::claims_gpu).bits();
  if (!settings().under_run) return;
  write_record(event::Attach{.size = size,
                             .abi = library.abi->name,
                             .claims_gpu = claimed_gpus(),
                             .use = gpu_use(),
                             .who = own_process_fields(),
                             .cpus = record::cpus_text(record::cpus_of(0)),
                             .text = library_version()});
}

void note_buffer_on(const device::Allocation& memory) {
  note_gpu_use();
  std::atomic<std::uint64_t>& gpu =
      buffer_gpus[static_cast<std::size_t>(memory.ordinal) % buffer_gpus.size()];
  if (gpu.load(std::memory_order_relaxed) != 0 || !settings().under_run) return;
  // 1 stands for one that cannot be told from others.
  gpu = std::max<std::uint64_t>(memory.backend->gpu_of(memory), 1);
  buffer_backend = memory.backend;
}

OwnGpus own_gpus() {
  if (!used_gpu) return {};
  if (const auto current = buffer_backend == nullptr ? device::current_device() : std::nullopt)
    note_buffer_on(*current);
  const device::Backend* backend = buffer_backend;
  if (backend == nullptr || std::ranges::any_of(buffer_gpus, [](std::uint64_t gpu) { return gpu == 1; }))
    return {};
  OwnGpus gpus{{}, static_cast<int>(std::ranges::count(backend->visible_devices(), '\n'))};
  std::ranges::copy_if(buffer_gpus, std::back_inserter(gpus.used),
                       [](std::uint64_t gpu) { return gpu != 0; });
  return gpus;
}

void count_staged_call() { staged_calls.fetch_add(1, std::memory_order_relaxed); }

void recount_as_direct() {
  staged_calls.fetch_sub(1, std::memory_order_relaxed);
  direct_calls.fetch_add(1, std::memory_order_relaxed);
}

void count_staged_bytes(std::int64_t bytes) { staged_bytes.fetch_add(bytes, std::memory_order_relaxed); }

void count_native_call(const Call& call, const device::Allocation& memory) {
  const device::MemoryKind kind = memory.kind;
  const GpuVendor vendor = memory.backend->vendor();
  native_calls.fetch_add(1, std::memory_order_relaxed);
  if (settings().call_sites) report_site(call, kind);
  const std::uint32_t bit = 1U << (8 * static_cast<int>(vendor) + static_cast<int>(kind));
  if ((native_kinds_seen[static_cast<std::size_t>(id_of(call))].fetch_or(bit) & bit) != 0) return;
  const bool is_readable = kind == device::MemoryKind::managed || device::cpu_can_read(memory.begin);
  if (!is_readable) passed_vendors |= GpuVendors(vendor).bits();
  if (settings().quiet && !settings().under_run) return;
  write_record(event::Native{.call = call.name,
                             .memory = name_of(kind),
                             .gpus = vendor,
                             .readable = is_readable,
                             .text = Line("%s passes %s memory to MPI", call.name, name_of(kind))});
  wait_until_output_is_read();
}

void check_process_for_gpu_use() {
  if (!used_gpu && device::driver_loaded() && device::process_has_context()) note_gpu_use();
}

void summarise() {
  if (summarised.exchange(true)) return;
  check_process_for_gpu_use();
  const std::uint64_t staged = staged_calls;
  const std::uint64_t bytes = staged_bytes;
  const std::uint64_t native = native_calls;
  const std::uint64_t direct = direct_calls;
  if (!settings().under_run && (settings().quiet || staged + native + direct == 0)) return;
  const GpuVendors drivers = used_gpu ? used_gpus() : vendors_that(&device::Backend::is_initialised);
  const Line directly = direct > 0 ? Line(", and copied them directly in %" PRIu64, direct) : Line();
  const Line text = native > 0
                        ? Line("passed GPU buffers to MPI in %" PRIu64 " calls%s", native, directly.c_str())
                        : Line("staged GPU buffers in %" PRIu64 " calls (%" PRIu64 " bytes)%s", staged, bytes,
                               directly.c_str());
  write_record(event::Summary{.mpi = announced,
                              .gpu = used_gpu,
                              .driver = drivers,
                              .staged_calls = staged,
                              .staged_bytes = bytes,
                              .native_calls = native,
                              .direct_calls = direct,
                              .use = gpu_use(),
                              .text = text});
  if (settings().under_run && !wait_until_run_has_records() && !settings().quiet &&
      staged + native + direct > 0)
    write_for_people(text);
}

}  // namespace mpimedic::guard::activity
