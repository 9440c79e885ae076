#include "device/rocm/hsa.hpp"

#include <algorithm>
#include <cstdio>
#include <functional>
#include <memory>
#include <string_view>

namespace mpimedic::device::rocm {
namespace {

template <class Visit>
int for_each_agent(const Visit& visit) {
  return for_each_handle([](auto callback, void* data) { return iterate_agents.try_call(callback, data); },
                         visit);
}

bool is_gpu(Agent agent) {
  DeviceType type = device_cpu;
  return agent_info.try_twice(agent, agent_device_type, &type) == success && type == device_gpu;
}

// It need not end in a null.
std::string text_of(Agent agent, AgentAttribute attribute) {
  std::array<char, 65> text{};
  agent_info.try_twice(agent, attribute, text.data());
  return text.data();
}

std::string name_of_agent(Agent agent) {
  const std::string product = text_of(agent, agent_product_name);
  return product.empty() ? text_of(agent, agent_name) : product;
}

// Not every GPU has a UUID, and the partitions of one differ only in their PCI function.
void describe(Gpu& gpu) {
  std::uint32_t domain = 0;
  std::uint32_t bdf = 0;
  agent_info.try_twice(gpu.agent, agent_pci_domain, &domain);
  agent_info(gpu.agent, agent_bdf, &bdf);
  gpu.name = name_of_agent(gpu.agent);
  gpu.bus = pci_address(domain, bdf >> 8 & 0xff, bdf >> 3 & 0x1f, bdf & 7);
  gpu.id = std::hash<std::string>{}(gpu.bus + text_of(gpu.agent, agent_uuid));
}

std::unique_ptr<std::deque<Gpu>> find_gpus() {
  std::vector<Agent> agents;
  const auto list = [&] {
    agents.clear();
    return for_each_agent([&](Agent agent) { return agents.push_back(agent), false; });
  };
  if (list() != success) iterate_agents.check(list());
  auto gpus = std::make_unique<std::deque<Gpu>>();
  Agent cpu = 0;
  for (const Agent agent : agents) {
    DeviceType type = device_cpu;
    agent_info(agent, agent_device_type, &type);
    if (type == device_cpu && cpu == 0) cpu = agent;
    if (type != device_gpu) continue;
    Gpu& gpu = gpus->emplace_back();
    gpu.ordinal = static_cast<int>(gpus->size()) - 1;
    gpu.driver = &hsa;
    gpu.agent = agent;
    describe(gpu);
  }
  for (Gpu& gpu : *gpus) gpu.cpu = cpu;
  initialise();
  return gpus;
}

}  // namespace

const char* name_of_status(int status) {
  const char* text = nullptr;
  return status_string.try_call(status, &text) == success ? text : nullptr;
}

bool hsa_is_running() {
  std::uint16_t version = 0;
  return system_info.try_twice(system_version_major, &version) == success;
}

std::string names_of_gpus() {
  std::string names;
  for_each_agent(
      [&](Agent agent) { return names += is_gpu(agent) ? name_of_agent(agent) + '\n' : "", false; });
  return names;
}

bool has_gpu() { return for_each_agent(is_gpu) == info_break; }

std::optional<bool> has_executable(const char* symbol, Agent gpu) {
  LoaderTable table{};
  if (extension_table.try_twice(extension_loader, 1, sizeof table, &table) != success ||
      table.iterate_executables == nullptr)
    return std::nullopt;
  bool is_in_doubt = false;
  const int result = for_each_handle(table.iterate_executables, [&](Executable executable) {
    if (executable == 0) return false;  // it has been destroyed
    std::uint64_t found = 0;
    const int status =
        symbol == nullptr ? success : executable_symbol.try_call(executable, symbol, &gpu, &found);
    is_in_doubt = is_in_doubt || (status != success && status != no_such_symbol);
    return status == success;
  });
  if (result == info_break) return true;
  return result == success && !is_in_doubt ? std::optional(false) : std::nullopt;
}

std::deque<Gpu>& all_gpus() {
  static std::deque<Gpu>& gpus = *find_gpus().release();
  return gpus;
}

Gpu* gpu_of_agent(Agent agent) {
  std::deque<Gpu>& gpus = all_gpus();
  const auto found = std::ranges::find(gpus, agent, &Gpu::agent);
  return found != gpus.end() ? &*found : nullptr;
}

}  // namespace mpimedic::device::rocm
