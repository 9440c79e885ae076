#include "guard/start/setup_key.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cinttypes>
#include <climits>
#include <map>
#include <set>

#include "abi/pmpi.hpp"
#include "guard/process/hash.hpp"
#include "guard/process/lifetime.hpp"
#include "guard/process/output.hpp"
#include "guard/start/system.hpp"
#include "record/gpu_software.hpp"
#include "record/mpi_variables.hpp"
#include "record/settings.hpp"

namespace mpimedic::guard::start {
namespace {

struct NotedSetup {
  Launch launch;
  std::set<std::string> facts;
  std::map<record::GpuVendor, std::set<std::string>> gpu_facts;
  std::vector<std::string> libraries;
  std::vector<std::string> named_files;
  std::optional<bool> direct;  // only if the user has chosen
  int ranks_on_node = 0;
  bool on_one_node = false, alone = false;
  std::atomic<bool> begun{false}, complete{false};
};

std::string real_path(const std::string& path) {
  std::array<char, PATH_MAX> target{};
  return realpath(path.c_str(), target.data()) != nullptr ? target.data() : path;
}

// A package's files have the same size and time on every node.
std::string stamp_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return path;
  return real_path(path) + ' ' + std::to_string(status.st_size) + ' ' + std::to_string(status.st_mtime);
}

// Those that Open MPI, UCX and MVAPICH read without being told.
std::vector<std::string> settings_files(const std::vector<std::string>& libraries) {
  std::vector<std::string> files = open_mpi_parameter_files(libraries);
  files.insert(files.end(), {std::string(environment_value("HOME")) + "/ucx.conf", "ucx.conf",
                             "/etc/ucx/ucx.conf", "/etc/mvapich2.conf"});
  for (const std::string& library : libraries) {
    if (file_name(library).starts_with("libucs.")) files.push_back(prefix_of(library) + "/etc/ucx/ucx.conf");
  }
  return files;
}

void note_variable(std::string_view variable, NotedSetup& setup) {
  const auto [name, value] = record::assignment_in(variable);
  if (name == "LD_PRELOAD") {
    for (const std::string_view library : record::split(value, " :")) {
      if (!library.empty() && !file_name(library).starts_with("libmpimedic"))
        setup.libraries.emplace_back(library);
    }
  }
  if (!record::is_mpi_setting(name)) return;
  setup.facts.emplace(variable);
  if (name == "UCX_CONFIG_DIR") setup.named_files.push_back(std::string(value) + "/ucx.conf");
  const bool names_settings = contains(name, "param_file") || contains(name, "envar_file") ||
                              contains(name, "rules_filename") || contains(name, "JSON_FILE") ||
                              contains(name, "TUNING_BIN") || name.ends_with("CONFIG_FILE");
  if (!names_settings) return;
  for (const std::string_view file : record::split(value, ",:")) {
    if (!file.empty()) setup.named_files.emplace_back(file);
  }
}

std::set<std::string> gpu_facts_of(record::GpuVendor vendor) {
  // Those that change how memory is made, copied or shared. NVIDIA's keys are older than the others, and
  // stay.
  constexpr record::ByVendor<std::string_view> settings{
      "", "HSA_XNACK HSA_ENABLE_SDMA HSA_ENABLE_IPC_MODE_LEGACY HSA_FORCE_FINE_GRAIN_PCIE",
      "ZE_FLAT_DEVICE_HIERARCHY NEOReadDebugKeys EnableImplicitScaling"};
  std::set<std::string> facts;
  if (vendor != record::GpuVendor::nvidia) facts.emplace(record::runtime_of(vendor));
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const auto [name, value] = record::assignment_in(*entry);
    // Hiding GPUs from a rank can break IPC.
    if (!value.empty() && record::is_listed(name, record::gpu_software[vendor].visibility))
      facts.emplace(name);
    if (record::is_listed(name, settings[vendor])) facts.emplace(*entry);
  }
  return facts;
}

std::string digest_of(const std::set<std::string>& facts) {
  Digest digest;
  for (const std::string& fact : facts) digest.add(fact);
  return Line("%016" PRIx64, digest.value()).c_str();
}

}  // namespace

void note_setup_before_init(const Launch& launch) {
  auto& setup = immortal<NotedSetup>();
  setup.launch = launch;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) note_variable(*entry, setup);
  for (const char* name : record::launcher_signs) {
    if (!environment_value(name).empty()) setup.facts.emplace(name);
  }
  for (const record::GpuVendor vendor : record::gpu_vendors) setup.gpu_facts[vendor] = gpu_facts_of(vendor);
  setup.direct = record::parse_switch(environment_value(record::variable::direct));
  setup.facts.insert("launcher " + launch.directory);
  setup.begun = true;
}

void note_setup_after_init() {
  auto& setup = immortal<NotedSetup>();
  int has_world = 0;
  pmpi::Initialized(&has_world);
  if (has_world == 0 || !setup.begun.exchange(false)) return;
  int size = 0;
  int threads = 0;
  pmpi::Comm_size(abi::predefined().comm_world, &size);
  pmpi::Query_thread(&threads);
  const bool described = setup.launch.size == size;
  setup.ranks_on_node = described ? std::max(setup.launch.size_on_node, 0) : 0;
  setup.on_one_node = described && setup.launch.size_on_node == size;
  setup.alone = described && setup.launch.size_on_node == 1;
  setup.facts.emplace(setup.on_one_node ? "one node" : setup.alone ? "alone on its node" : "several nodes");
  if (threads == abi::constants().thread_multiple) setup.facts.emplace("MPI_THREAD_MULTIPLE");
  setup.facts.insert(pmpi::library_version());
  std::ranges::copy(abi::LoadedLibraries().transports(), std::back_inserter(setup.libraries));
  setup.libraries.emplace_back(abi::find_library()->path);
  setup.complete = true;
}

NodeLayout layout_on_nodes() {
  const auto& setup = immortal<NotedSetup>();
  return {setup.ranks_on_node, setup.on_one_node};
}

std::optional<SetupKey> setup_key(const device::Backend& backend) {
  const auto& setup = immortal<NotedSetup>();
  if (!setup.complete) return std::nullopt;
  std::set<std::string> facts = setup.facts;
  for (const std::string& path : setup.libraries) facts.insert(stamp_of(path));
  for (const std::string& path : settings_files(setup.libraries)) facts.insert(read_file(path));
  for (const std::string& path : setup.named_files) facts.insert(read_file(path));
  facts.merge(std::set(setup.gpu_facts.at(backend.vendor())));
  facts.insert(stamp_of(backend.driver_file()));
  facts.insert(backend.visible_devices());
  std::vector<std::string> digests{digest_of(facts)};
  if (setup.direct) {
    facts.emplace(*setup.direct ? "--direct" : "--no-direct");
    digests.insert(digests.begin(), digest_of(facts));
  }
  return SetupKey{std::move(digests), setup.on_one_node, setup.alone};
}

}  // namespace mpimedic::guard::start
