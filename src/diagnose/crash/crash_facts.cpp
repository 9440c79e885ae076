#include "diagnose/crash/crash_facts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <span>

#include "record/gpu_software.hpp"
#include "record/text.hpp"

namespace mpimedic::diagnose {
namespace {

template <class Range, class Test>
const Range::value_type* first_that(const Range& range, const Test& test) {
  const auto found = std::ranges::find_if(range, test);
  return found != range.end() ? &*found : nullptr;
}

}  // namespace

Owner owner_of(std::string_view path) {
  const std::string_view name = record::file_name(path);
  if (name.empty()) return Owner::unknown;
  if (name.starts_with("libmpimedic")) return Owner::guard;
  if (record::starts_with_any(name, {"libcuda.so", "libnvidia-", "libamdhip64", "libhsa-runtime", "libze_"}))
    return Owner::gpu_driver;
  if (record::starts_with_any(
          name, {"libmpi.", "libmpi_",     "libmpich",    "libmpifort", "libmpicxx", "mca_",
                 "libmca_", "libopen-pal", "libopen-rte", "libpmi",     "libucp.",   "libucs.",
                 "libuct",  "libucm.",     "libucc",      "libfabric",  "libpsm",    "libibverbs",
                 "libmlx",  "libpami",     "libhcoll",    "libcxi",     "libxpmem",  "libhwloc"}) ||
      name.ends_with("-fi.so")) {
    return Owner::mpi;
  }
  if (record::starts_with_any(name, {"libc.so", "libc-2", "libm.so", "libm-2", "libpthread", "ld-", "[vdso",
                                     "libgcc_s", "libstdc++", "libc++", "libgfortran", "libgomp", "libomp",
                                     "libiomp", "libifcore", "libintlc", "libirc", "libnvf", "libevent"})) {
    return Owner::system;
  }
  return Owner::program;
}

std::string StackFrame::text() const {
  if (!place.line.empty()) return place.text();
  if (file.empty()) return "an address outside any program or library";
  if (!place.function.empty()) return fmt::format("{} ({})", place.function, record::file_name(file));
  return fmt::format("{}+{:#x}", record::file_name(file), offset);
}

const Mapping* CrashFacts::mapping_at(std::uint64_t address) const {
  return first_that(mappings, [&](const Mapping& mapping) { return mapping.holds(address); });
}

std::optional<std::string> CrashFacts::library(std::string_view prefix) const {
  const Mapping* found = first_that(
      mappings, [&](const Mapping& mapping) { return record::file_name(mapping.path).starts_with(prefix); });
  return found != nullptr ? std::optional(found->path) : std::nullopt;
}

record::GpuVendors CrashFacts::loaded_gpus() const {
  return record::GpuVendors::where(
      [this](record::GpuVendor vendor) { return library(record::gpu_software[vendor].driver).has_value(); });
}

record::GpuVendors CrashFacts::gpus() const {
  const record::GpuVendors of_culprit =
      culprit() != nullptr ? record::vendors_of_library(culprit()->file) : record::GpuVendors();
  return memory_vendor.or_else(of_culprit).or_else(incident.passed_gpus).or_else(incident.used_gpus);
}

bool CrashFacts::lacks_address() const {
  return (incident.signal == SIGSEGV || incident.signal == SIGBUS) && incident.code == SI_KERNEL;
}

std::vector<std::uint64_t> CrashFacts::suspect_addresses() const {
  if (incident.signal == SIGSEGV && incident.code > 0 && !lacks_address()) return {incident.address};
  std::vector<std::uint64_t> addresses;
  if (lacks_address()) {
    std::ranges::copy_if(std::span(incident.registers.values).first(incident.registers.count),
                         std::back_inserter(addresses), is_intel_device_address);
  }
  return addresses;
}

const StackFrame* CrashFacts::culprit() const {
  return first_that(frames, [](const StackFrame& frame) { return frame.owner() != Owner::system; });
}

const StackFrame* CrashFacts::in_program() const {
  const auto is_program = [](const StackFrame& frame) { return frame.owner() == Owner::program; };
  const StackFrame* own = first_that(
      frames, [&](const StackFrame& frame) { return is_program(frame) && !frame.place.in_system_header(); });
  return own != nullptr ? own : first_that(frames, is_program);
}

bool CrashFacts::passes_through(std::string_view function) const {
  for (const StackFrame& frame : frames) {
    if (frame.place.function.starts_with(function)) return true;
    if (frame.owner() == Owner::program) break;
  }
  return false;
}

std::string CrashFacts::mpi_call() const {
  const StackFrame* frame = culprit();
  if (frame == nullptr || frame->owner() == Owner::program) return {};
  if (incident.call[0] != '\0') return incident.call.data();
  if (frame->owner() != Owner::mpi) return {};
  // The guard has no wrapper for this one, or it is a thread of MPI's own.
  std::string outermost = "MPI";
  for (; frame != frames.data() + frames.size() && frame->owner() != Owner::program; ++frame) {
    const std::string& name = frame->place.function;
    if (name.starts_with("MPI_") || name.starts_with("PMPI_")) outermost = name.substr(name.find('M'));
  }
  return outermost;
}

}  // namespace mpimedic::diagnose
