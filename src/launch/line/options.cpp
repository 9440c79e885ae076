#include "launch/line/options.hpp"

#include <fmt/core.h>

namespace mpimedic::launch {

std::vector<SpeltOption> spelt_options(const GuardOptions& options) {
  std::vector<SpeltOption> spelt;
  const auto add = [&spelt](const OptionName& name, const auto& value, auto spell) {
    if (value) spelt.push_back({name, std::string(spell(*value))});
  };
  const auto as_switch = [](bool on) { return on ? "1" : "0"; };
  const auto as_bytes = [](std::size_t bytes) { return std::to_string(bytes); };
  const auto as_seconds = [](std::int64_t ms) { return fmt::format("{}.{:03}", ms / 1000, ms % 1000); };
  add(option::gpu, options.gpu, [](record::GpuMode mode) { return name_of(mode); });
  add(option::pinned_limit, options.pinned_limit, as_bytes);
  add(option::direct, options.direct, as_switch);
  add(option::wait_for_gpu, options.wait_for_gpu, as_switch);
  add(option::no_window_locks, options.no_window_locks, as_switch);
  add(option::quiet, options.quiet, as_switch);
  add(option::hang_after, options.hang_after_ms, as_seconds);
  add(option::kill_on_hang, options.kill_on_hang, as_switch);
  add(option::verify, options.verify, as_switch);
  add(option::fix, options.fix, as_switch);
  add(option::no_start_checks, options.no_start_checks, as_switch);
  return spelt;
}

}  // namespace mpimedic::launch
