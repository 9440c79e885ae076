#include "diagnose/crash/verdict.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "diagnose/causes.hpp"
#include "diagnose/crash/stack_overflow.hpp"
#include "diagnose/wording.hpp"
#include "record/format.hpp"
#include "record/size_text.hpp"
#include "record/text.hpp"

namespace mpimedic::diagnose {
namespace {

using record::size_text;

using enum Confidence;
using Answer = std::optional<Verdict>;

// " at solver.c:42 (exchange)", or ", called at ..." after the name of something that the program called.
std::string at_program(const CrashFacts& facts, std::string_view lead) {
  return facts.in_program() != nullptr ? fmt::format("{} {}", lead, facts.in_program()->text()) : "";
}

// "MPI_Send, called at solver.c:42 (exchange)," or "the program at solver.c:42 (exchange)"
std::string actor(const CrashFacts& facts) {
  const std::string call = facts.mpi_call();
  if (call.empty()) return "the program" + at_program(facts, " at");
  return facts.in_program() != nullptr ? call + at_program(facts, ", called at") + ',' : call;
}

bool is_fault(const CrashFacts& facts, int signal) {
  return facts.incident.signal == signal && facts.incident.code > 0;
}

Answer sent_from_outside(const CrashFacts& facts) {
  const record::Incident& incident = facts.incident;
  if (incident.code > 0 || incident.sender == incident.process) return std::nullopt;
  return Verdict{cause::killed, certain,
                 fmt::format("another process sent {}", signal_name(incident.signal))};
}

Answer bus_error(const CrashFacts& facts) {
  const Mapping* mapping = facts.mapping_at(facts.incident.address);
  if (!is_fault(facts, SIGBUS) || facts.incident.code != BUS_ADRERR || !facts.mapped_file ||
      mapping == nullptr)
    return std::nullopt;
  const MappedFile& file = *facts.mapped_file;
  if (file.size && mapping->offset + (facts.incident.address - mapping->begin) >= *file.size) {
    const bool is_code = mapping->path == facts.executable || mapping->path.find(".so") != std::string::npos;
    return Verdict{
        cause::application_bug, is_code || !facts.mpi_call().empty() ? possible : likely,
        fmt::format("{} went past the end of the mapped file {}, which has {}: it was truncated, or mapped "
                    "too long",
                    actor(facts), mapping->path, size_text(*file.size))};
  }
  // A rank that has just died gives a little back.
  const bool is_full =
      file.capacity > 0 && file.available <= std::min<std::uint64_t>(file.capacity / 8, 1 << 20);
  const std::string directory = mapping->path.substr(0, mapping->path.rfind('/'));
  const bool is_shared_memory =
      file.in_memory && (mapping->path.starts_with("/dev/shm/") || !facts.mpi_call().empty());
  if (is_full) {
    return Verdict{is_shared_memory ? cause::shm_too_small : cause::disk_full, file.size ? certain : likely,
                   fmt::format("{} is full, at a size of {}: {} could not get a page of a file there",
                               mapping->path.starts_with("/dev/shm/") ? "/dev/shm" : directory,
                               size_text(file.capacity), actor(facts))};
  }
  if (is_shared_memory && !facts.mpi_call().empty()) {
    return Verdict{cause::shm_too_small, possible,
                   fmt::format("{} could not get a page of shared memory, though {} has room now",
                               actor(facts), directory)};
  }
  return Verdict{
      cause::application_bug, possible,
      fmt::format("{} could not get a page of the mapped file {}: it was truncated or replaced, is over a "
                  "quota, or its file system failed",
                  actor(facts), mapping->path)};
}

// ud2, ud1 and their like on Arm and POWER, which compilers emit for a trap.
bool is_trap(const std::vector<std::uint8_t>& bytes) {
  if (bytes.size() < 4) return false;
#if defined(__x86_64__)
  const std::size_t first = bytes[0] == 0x67 ? 1 : 0;
  return bytes[first] == 0x0f && (bytes[first + 1] == 0x0b || bytes[first + 1] == 0xb9);
#else
  return bytes[2] == 0 && bytes[3] == 0;
#endif
}

Answer illegal_instruction(const CrashFacts& facts) {
  if (facts.incident.signal != SIGILL) return std::nullopt;
  const std::string place = facts.frames.empty() ? "" : " at " + facts.frames.front().text();
  if (!is_fault(facts, SIGILL))
    return Verdict{cause::illegal_instruction, possible, actor(facts) + " raised SIGILL itself"};
  if (is_trap(facts.instruction)) {
    return Verdict{
        cause::application_bug, likely,
        fmt::format("the illegal instruction{} is a trap that the compiler put there, for __builtin_trap, a "
                    "missing return or other undefined behaviour",
                    place)};
  }
  const bool in_file = !facts.frames.empty() && !facts.frames.front().object.empty();
  return Verdict{cause::illegal_instruction, in_file ? likely : possible,
                 fmt::format("this node's processor does not have the instruction{}", place)};
}

// Where the driver cannot be asked, its memory still shows by having no access rights, or by its address.
std::optional<Confidence> is_gpu_memory(const CrashFacts& facts) {
  const bool mpi_had_some = !facts.mpi_call().empty() && !facts.incident.passed_gpus.empty();
  // A register may hold the address by chance.
  if (!facts.memory_vendor.empty()) return facts.lacks_address() && !mpi_had_some ? likely : certain;
  if (facts.lacks_address() && mpi_had_some && facts.incident.passed_gpus.has_any(record::GpuVendor::intel))
    return possible;
  if (facts.memory_kind != "?") return std::nullopt;
  const Mapping* mapping = facts.mapping_at(facts.incident.address);
  const bool reserved = mapping != nullptr && mapping->permissions.starts_with("---") &&
                        (mpi_had_some || mapping->end - mapping->begin >= (2 << 20));
  return reserved || std::ranges::any_of(facts.suspect_addresses(), is_intel_device_address)
             ? std::optional(possible)
             : std::nullopt;
}

bool mpi_claims_gpu(const CrashFacts& facts) {
  return facts.incident.claimed_gpus.has_any(facts.gpus().or_else(facts.loaded_gpus()));
}

Verdict mpi_touched_gpu_memory(const CrashFacts& facts, Confidence confidence, const std::string& what) {
  const Confidence guess = std::max(confidence, likely);
  if (!mpi_claims_gpu(facts)) {
    if (facts.library("libmpi_gtl") || facts.library("libmpi_ibm"))
      return {cause::gpu_support_disabled, guess, what + ", and this MPI's GPU support is switched off"};
    return {cause::gpu_buffer_host_mpi, confidence,
            what + ", which this MPI cannot handle as it is built and set up"};
  }
  const Frame* culprit = facts.culprit();
  if (culprit != nullptr && record::file_name(culprit->object).starts_with("libuc"))
    return {cause::ucx_no_gpu_transport, guess,
            what + ". This MPI claims GPU support, but UCX took it for host memory"};
  return {cause::gpu_unsupported_operation, guess,
          what + ". This MPI claims GPU support, but lacks it for this call or this kind of memory"};
}

Answer gpu_memory(const CrashFacts& facts) {
  const std::optional<Confidence> confidence = is_gpu_memory(facts);
  if (!confidence) return std::nullopt;
  const std::optional<record::GpuVendor> vendor = facts.memory_vendor.only();
  const std::string memory =
      vendor ? fmt::format("GPU memory ({})", facts.memory_kind) : "what looks like GPU memory";
  const std::string what = fmt::format("{} touched {} from the host", actor(facts), memory);
  if (vendor && facts.memory_kind == "managed" && record::migrates_by_signal(*vendor)) {
    return Verdict{
        facts.mpi_call().empty() ? cause::host_access_to_gpu_memory : cause::gpu_buffer_host_mpi, likely,
        fmt::format("{}. {} would have moved it there, but another handler has taken SIGSEGV from it", what,
                    record::runtime_of(*vendor))};
  }
  if (facts.mpi_call().empty())
    return Verdict{cause::host_access_to_gpu_memory, *confidence, what + ", outside MPI"};
  if (vendor && facts.incident.passed_gpus.empty()) {
    return Verdict{record::cause::usage, likely,
                   what + ". It was not a data buffer: counts, handles and statuses must be in host memory"};
  }
  return mpi_touched_gpu_memory(facts, *confidence, what);
}

// CUDA returns an error instead. Level Zero's driver aborts in the next call that waits, which may be MPI's.
Answer gpu_runtime_aborted(const CrashFacts& facts) {
  const Frame* culprit = facts.culprit();
  if (facts.incident.signal != SIGABRT || culprit == nullptr || culprit->owner != Owner::gpu_driver)
    return std::nullopt;
  const std::optional<record::GpuVendor> vendor = record::vendors_of_library(culprit->object).only();
  if (!vendor || vendor == record::GpuVendor::nvidia) return std::nullopt;
  return Verdict{
      record::cause::gpu_memory_fault, possible,
      fmt::format("{} aborted the process, as it does after a fault on the GPU; its message, if any, "
                  "is above",
                  record::runtime_of(*vendor))};
}

// An MPI that is loaded after MPI_Init, as by a Python module, escapes the check there.
Answer second_mpi(const CrashFacts& facts) {
  const auto open_mpi = facts.library("libmpi.so.40");
  const auto other =
      facts.library("libmpich.so") ? facts.library("libmpich.so") : facts.library("libmpi.so.12");
  if (!open_mpi || !other || facts.mpi_call().empty()) return std::nullopt;
  return Verdict{
      record::cause::mixed_libraries, likely,
      fmt::format("{} crashed in a process that has loaded both {} and {}", actor(facts), *open_mpi, *other)};
}

// Intel's memory may belong to OpenCL or to a context that is closed to the guard, and needs no mapping.
bool may_be_unseen_gpu_memory(const CrashFacts& facts, const Mapping* mapping) {
  const record::GpuVendors loaded = facts.loaded_gpus();
  return facts.library("libigdrcl") || loaded.has_any(record::GpuVendor::intel) ||
         (mapping != nullptr && loaded.has_any(record::GpuVendor::amd));
}

Answer bad_buffer(const CrashFacts& facts) {
  const record::MpiBuffer& buffer = facts.incident.buffer;
  if (!is_fault(facts, SIGSEGV) || facts.lacks_address() || buffer.call[0] == '\0' ||
      facts.mpi_call().empty())
    return std::nullopt;
  // The extent of a datatype cannot be asked for in a signal handler, so this allows for the largest basic
  // one.
  const std::uint64_t reach =
      buffer.elements > 0 ? buffer.elements * 32 + record::page_bytes : std::uint64_t{1} << 30;
  const std::uint64_t distance = std::max(facts.incident.address, buffer.address) - buffer.address;
  if (distance >= reach || (buffer.address == 0 && buffer.elements == 0 && distance >= null_pages))
    return std::nullopt;

  const Mapping* start = facts.mapping_at(buffer.address);
  const bool unreadable = start == nullptr || start->permissions[0] != 'r';
  const bool read_only = !unreadable && start->permissions[1] != 'w' && start->holds(facts.incident.address);
  const char* flaw = buffer.address < null_pages ? "is a null pointer"
                     : unreadable ? "points to no valid memory: it was freed, or never allocated"
                     : read_only  ? "is read-only memory"
                                  : "is shorter than its count and datatype say";
  const std::string whose = buffer.of_request ? fmt::format("the buffer of an earlier {}", buffer.call.data())
                                              : fmt::format("its argument {}", buffer.parameter.data());
  if (unreadable && buffer.address >= null_pages && may_be_unseen_gpu_memory(facts, start)) {
    return Verdict{
        record::cause::usage, possible,
        fmt::format("{} crashed because the CPU cannot read {}: it was freed or never allocated, or it "
                    "may be GPU memory that the guard does not see",
                    actor(facts), whose)};
  }
  // A null buffer is right for MPI_BOTTOM, and a request may be long over.
  const bool sure = (unreadable || read_only) && buffer.address >= null_pages && !buffer.of_request;
  return Verdict{record::cause::usage, sure ? certain : likely,
                 fmt::format("{} crashed because {} {}", actor(facts), whose, flaw)};
}

bool heap_is_damaged(const CrashFacts& facts) {
  return std::ranges::any_of(
      std::initializer_list<const char*>{"malloc", "free", "cfree", "realloc", "calloc", "_int_",
                                         "__libc_malloc", "__libc_free"},
      [&](const char* name) { return facts.passes_through(name); });
}

Answer inside_mpi(const CrashFacts& facts) {
  if (facts.mpi_call().empty()) return std::nullopt;
  const std::string what = fmt::format("{} died of {}", actor(facts), signal_name(facts.incident.signal));
  if (heap_is_damaged(facts))
    return Verdict{cause::application_bug, possible,
                   what + " in malloc or free: something has damaged the heap earlier"};
  if (facts.incident.signal == SIGABRT && !facts.incident.passed_gpus.empty())
    return mpi_touched_gpu_memory(facts, mpi_claims_gpu(facts) ? possible : likely,
                                  what + " after it was given GPU memory");
  if (facts.passes_through("ADIO")) return Verdict{cause::mpiio_romio_bug, possible, what + " inside ROMIO"};
  if (is_fault(facts, SIGSEGV))
    return Verdict{record::cause::usage, possible,
                   what + ": a bad handle, array or buffer does this, and so does a fault in MPI"};
  return Verdict{cause::mpi_internal_error, possible, what + "; its own message, if any, is above"};
}

// An abort is often the program's answer to a broken setup, such as a failed allocation.
Verdict aborted(const CrashFacts& facts) {
  const std::string place = at_program(facts, " at");
  if (facts.passes_through("__assert") || facts.passes_through("__GI___assert") ||
      facts.passes_through("std::__glibcxx_assert"))
    return {cause::application_bug, likely, "an assertion failed" + place};
  if (facts.passes_through("__stack_chk_fail") || facts.passes_through("__chk_fail"))
    return {cause::application_bug, likely, "an array was overrun" + place};
  if (heap_is_damaged(facts))
    return {cause::application_bug, likely, "malloc or free found a bad pointer or a damaged heap" + place};
  if (facts.passes_through("std::terminate"))
    return {cause::application_bug, possible, "an exception was not caught" + place};
  return {cause::application_bug, possible, "the program called abort" + place};
}

Verdict plain_bug(const CrashFacts& facts) {
  const record::Incident& incident = facts.incident;
  if (incident.signal == SIGABRT) return aborted(facts);
  if (incident.code <= 0)
    return {cause::application_bug, possible,
            fmt::format("{} raised {} itself", actor(facts), signal_name(incident.signal))};

  // In a library of others, or in a driver, the fault may as well be theirs.
  const Frame* frame = facts.culprit();
  if (frame != nullptr && frame->owner == Owner::unknown) frame = facts.in_program();
  const bool own_code = frame != nullptr && frame->owner == Owner::program &&
                        (frame->object == facts.executable || !frame->file.empty());
  const Mapping* mapping = facts.mapping_at(incident.address);
  const char* deed = "used an invalid address";
  if (incident.signal == SIGFPE) {
    deed = incident.code == FPE_INTDIV ? "divided an integer by zero" : "trapped on a floating-point error";
  } else if (incident.signal == SIGBUS) {
    deed = "got a bus error";
  } else if (incident.address < null_pages && incident.code != SI_KERNEL) {
    deed = incident.address == incident.registers.program_counter ? "called a null pointer"
                                                                  : "used a null pointer";
  } else if (mapping != nullptr && mapping->permissions.starts_with("r-")) {
    deed = "wrote to read-only memory";
  }
  const bool hardware = incident.signal == SIGBUS && incident.code != BUS_ADRALN;
  // Without its bounds, the overflow of a thread's stack looks the same.
  const bool stack_unknown =
      incident.thread != incident.process && incident.stack_top == 0 && incident.address >= null_pages;
  return {cause::application_bug, own_code && !hardware && !stack_unknown ? likely : possible,
          fmt::format("{} {}", actor(facts), deed)};
}

}  // namespace

Verdict verdict_on(const CrashFacts& facts) {
  for (const auto test : {sent_from_outside, stack_overflow, bus_error, illegal_instruction, gpu_memory,
                          gpu_runtime_aborted, second_mpi, bad_buffer, inside_mpi}) {
    if (Answer answer = test(facts)) return *answer;
  }
  return plain_bug(facts);
}

}  // namespace mpimedic::diagnose
