#include "diagnose/crash/crash_facts.hpp"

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

const Mapping* CrashFacts::mapping_at(std::uint64_t address) const {
  return diagnose::mapping_at(mappings, address);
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
      culprit() != nullptr ? record::vendors_of_library(culprit()->object) : record::GpuVendors();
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

const Frame* CrashFacts::culprit() const {
  return first_that(frames, [](const Frame& frame) { return frame.owner != Owner::system; });
}

const Frame* CrashFacts::in_program() const { return program_frame(frames); }

bool CrashFacts::passes_through(std::string_view function) const {
  for (const Frame& frame : frames) {
    if (frame.function.starts_with(function)) return true;
    if (frame.owner == Owner::program) break;
  }
  return false;
}

std::string CrashFacts::mpi_call() const {
  const Frame* frame = culprit();
  if (frame == nullptr || frame->owner == Owner::program) return {};
  if (incident.call[0] != '\0') return incident.call.data();
  if (frame->owner != Owner::mpi) return {};
  // The guard has no wrapper for this one, or it is a thread of MPI's own.
  std::string outermost = "MPI";
  for (; frame != frames.data() + frames.size() && frame->owner != Owner::program; ++frame) {
    if (std::string call = mpi_call_named(frame->function); !call.empty()) outermost = std::move(call);
  }
  return outermost;
}

}  // namespace mpimedic::diagnose
