#include "level_zero.hpp"

#include <algorithm>
#include <cstdlib>

#include "../core/control_calls.hpp"
#include "migration.hpp"

namespace sim {
namespace {

Settings level_zero_settings() {
  Settings settings({kHostPageBytes, 64});
  settings.read_switch("CPU_ACCESS", settings.cpu_access);
  settings.read("HIGH_ADDRESSES", "0, or 1 without ZE_SIM_CPU_ACCESS", [&](std::string_view text) {
    settings.high_addresses = text == "1";
    return text == "0" || (settings.high_addresses && !settings.cpu_access);
  });
  settings.read_quirk(Quirk::repeats_ids);
  return settings;
}

// The mask does not reorder. Each device has one tile, so "1.0" names device 1 too.
bool is_in_mask(int device, const char* mask) {
  if (mask == nullptr || *mask == '\0' || std::string_view(mask) == "default") return true;
  const std::string name = std::to_string(device);
  return std::ranges::any_of(split_at_commas(mask),
                             [&](std::string_view entry) { return entry == name || entry == name + ".0"; });
}

}  // namespace

const Vendor& vendor() {
  static constexpr std::string_view calls[] = {ZE_SIM_CALLS(SIM_CALL_NAME) ZE_SIM_NEWER_CALLS(SIM_CALL_NAME)
                                                   ZE_SIM_EXTENSION_CALLS(SIM_CALL_NAME)};
  static constexpr Vendor intel{"ze-sim", "ZE_SIM_", calls, ZE_RESULT_ERROR_UNKNOWN};
  return intel;
}

SIM_DEFINE_CONTROL_CALLS(zeSim)

extern "C" int zeSimStarted() {
  const std::lock_guard lock(level_zero().mutex);
  return level_zero().started ? 1 : 0;
}

extern "C" uint64_t zeSimMigrationsToHost() {
  const std::lock_guard lock(level_zero().mutex);
  return level_zero().migrations_to_host;
}

LevelZero& level_zero() {
  // Never destroyed: exit handlers and other threads may still call.
  static auto* const state = new LevelZero;
  return *state;
}

State& core_state() { return level_zero(); }

int ze_result_from(int code) {
  switch (code) {
    case kInvalidValue:
    case kInvalidHandle:
    case kAlreadyRegistered: return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    case kOutOfMemory: return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    case kIllegalAddress: return ZE_RESULT_ERROR_DEVICE_LOST;
    case kNotSupported: return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    default: return code < ZE_RESULT_ERROR_DEVICE_LOST ? ZE_RESULT_ERROR_UNKNOWN : code;
  }
}

void Submissions::add(const Command& command) {
  Work work = command.submit ? command.submit() : Work();
  std::vector<SignalRef> awaited =
      command.follows_earlier ? std::exchange(unfinished_, {}) : std::vector<SignalRef>();
  if (barrier_) awaited.push_back(barrier_);
  awaited.insert(awaited.end(), command.awaited.begin(), command.awaited.end());
  std::vector sent{std::make_shared<Signal>()};
  if (unfinished_.size() == unfinished_.capacity())
    std::erase_if(unfinished_, [](const SignalRef& signal) { return signal->value == 0; });
  unfinished_.push_back(sent[0]);
  if (command.holds_up_later) barrier_ = sent[0];
  if (command.event) sent.push_back(command.event);
  Tasks::add(std::move(awaited), std::move(work), std::move(sent));
}

SignalRef Submissions::end() {
  std::erase_if(unfinished_, [](const SignalRef& signal) { return signal->value == 0; });
  if (unfinished_.empty()) return std::make_shared<Signal>(Signal{0});
  if (unfinished_.size() > 1) add({.follows_earlier = true});
  return unfinished_.back();
}

LevelZero::LevelZero() : State(level_zero_settings()) {
  settings.read("IPC", "descriptor or opaque", [&](std::string_view text) {
    has_opaque_handles = text == "opaque";
    return has_opaque_handles || text == "descriptor";
  });
}

size_t LevelZero::live_streams() {
  return queues.size() +
         std::ranges::count_if(lists, [](const auto& entry) { return entry.second.is_immediate; });
}

void LevelZero::start() {
  if (started) return;
  require(settings.valid, ZE_RESULT_ERROR_UNINITIALIZED, "a ZE_SIM_ variable is malformed");
  for (int device = 0; device < settings.devices; ++device) {
    if (is_in_mask(device, std::getenv("ZE_AFFINITY_MASK"))) devices.push_back(device);
  }
  require(!devices.empty(), ZE_RESULT_ERROR_UNINITIALIZED, "there is no device, or none is visible");
  if (!settings.cpu_access) handle_faults();
  started = true;
}

int LevelZero::device_of(ze_device_handle_t handle) const {
  const auto found = std::ranges::find(devices, handle, handle_of);
  require(found != devices.end(), kNoSuch, "no such device");
  return *found;
}

int LevelZero::device_in(ze_context_handle_t context, ze_device_handle_t handle) {
  const int device = device_of(handle);
  require(contexts.at(context).devices.contains(device), ZE_RESULT_ERROR_DEVICE_LOST,
          "the context was made for other devices");
  return device;
}

Allocation* LevelZero::find(ze_context_handle_t context, Address address) {
  contexts.at(context);
  Allocation* found = memory.find(address);
  const bool is_foreign =
      found != nullptr && found->context != nullptr && found->context != owner_for(context);
  return is_foreign && settings.quirk == Quirk::own_context ? nullptr : found;
}

bool LevelZero::wait(const SignalRef& signal, uint64_t nanoseconds) {
  if (nanoseconds == 0) {
    tasks.poll(signal);
  } else {
    ++counters.waits;
    tasks.wait(
        signal, [&] { return signal->value <= 0; }, nanoseconds);
  }
  require(signal->value >= 0, ZE_RESULT_ERROR_DEVICE_LOST, "the work failed, or was dropped");
  return signal->value == 0;
}

}  // namespace sim
