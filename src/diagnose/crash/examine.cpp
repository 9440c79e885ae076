#include "diagnose/crash/examine.hpp"

#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <csignal>
#include <filesystem>

#include "diagnose/stack/unwinder.hpp"
#include "record/cells.hpp"
#include "record/text.hpp"

namespace mpimedic::diagnose {
namespace {

std::optional<MappedFile> look_at_file(const Mapping* mapping) {
  if (mapping == nullptr || !mapping->path.starts_with('/')) return std::nullopt;
  MappedFile file;
  struct stat status {};
  if (stat(mapping->path.c_str(), &status) == 0) file.size = status.st_size;
  // The kernel's own files, such as "/memfd:name" and "/SYSV0000", lie in no directory.
  const std::filesystem::path directory = std::filesystem::path(mapping->path).parent_path();
  struct statfs system {};
  if ((file.size || (directory != "/" && directory != "/dev")) && statfs(directory.c_str(), &system) == 0) {
    file.in_memory = system.f_type == TMPFS_MAGIC;
    file.capacity = system.f_blocks * system.f_bsize;
    file.available = system.f_bavail * system.f_bsize;
  }
  return file;
}

// Only Intel's device memory has no mapping.
bool may_be_on_gpu(const CrashFacts& facts, std::uint64_t address) {
  const record::GpuVendors loaded = facts.loaded_gpus();
  if (facts.mapping_at(address) != nullptr) return !loaded.empty();
  return address >= null_pages && loaded.has_any(record::GpuVendor::intel);
}

// The driver takes locks, which the faulting thread may hold already.
void ask_drivers(DyingProcess& process, CrashFacts& facts) {
  const Frame* culprit = facts.culprit();
  const bool may_ask = (culprit == nullptr || culprit->owner != Owner::gpu_driver) &&
                       facts.incident.fate == record::Fate::fatal;
  for (const std::uint64_t address : facts.suspect_addresses()) {
    if (!may_be_on_gpu(facts, address)) continue;
    const std::string answer = may_ask ? process.memory_kind(address) : "?";
    const std::vector<std::string_view> words = record::split(answer, " ");
    facts.memory_kind = words.front();
    if (const auto vendor = record::named<record::GpuVendor>(words.back())) facts.memory_vendor = *vendor;
    if (answer != "host") return;
  }
}

}  // namespace

CrashFacts examine(DyingProcess& process, const Rules& rules) {
  CrashFacts facts;
  facts.incident = process.incident();
  Symbols symbols(rules);
  Unwinder unwinder(facts.incident.process, symbols);
  facts.executable = unwinder.executable();
  facts.mappings = unwinder.mappings();
  // We have inherited it.
  if (rlimit stack{}; getrlimit(RLIMIT_STACK, &stack) == 0 && stack.rlim_cur != RLIM_INFINITY)
    facts.stack_limit = stack.rlim_cur;
  if (facts.incident.signal == SIGBUS)
    facts.mapped_file = look_at_file(facts.mapping_at(facts.incident.address));
  if (facts.incident.signal == SIGILL)
    facts.instruction = process.read(facts.incident.registers.program_counter, 8);
  if (facts.incident.registers.count > 0) facts.frames = unwinder.frames(facts.incident.registers, process);
  ask_drivers(process, facts);
  return facts;
}

}  // namespace mpimedic::diagnose
