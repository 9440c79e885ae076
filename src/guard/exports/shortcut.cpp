#include "guard/exports/shortcut.hpp"

#include <algorithm>

#include "guard/datatype/plan.hpp"

namespace mpimedic::guard {
namespace {

// Types become known as GPU buffers are looked for, so without a driver there are only the ABI's own.
bool is_predefined(Word argument) {
  const Handle type = abi::to_handle(argument);
  const auto& known = abi::predefined();
  const bool predefined = type == known.double_type || type == known.byte_type || type == known.int_type ||
                          type == known.float_type || type == known.long_type || is_known_predefined(type);
  if (predefined && activity::has_used_gpu())
    detail::plain_type(argument).store(argument, std::memory_order_relaxed);
  return predefined;
}

Verdict judge_buffers(const Call& call, const Shortcut& shortcut, std::span<const Word> arguments) {
  const auto all = [&](const auto& is_host) {
    return std::ranges::all_of(std::span(shortcut.buffers).first(shortcut.buffer_count), [&](auto at) {
      return is_predefined(arguments[at.type]) && is_host(arguments[at.pointer]);
    });
  };
  const bool evident = all(detail::is_evidently_host);
  if (evident && call.at.dest != none && call.at.source == none) return Verdict::pass_then_look;
  if (!device::driver_loaded()) return Verdict::pass;
  activity::check_thread_for_gpu_use();
  const auto is_host = [](Word buffer) {
    return detail::is_evidently_host(buffer) || device::driver_says_host(buffer);
  };
  return evident || all(is_host) ? Verdict::pass : Verdict::serve;
}

}  // namespace

Verdict judge(const Call& call, const Shortcut& shortcut, std::span<const Word> arguments) {
  using enum Shortcut::When;
  if (!nothing_is_due() || abi::find_library()->abi == nullptr) return Verdict::serve;
  if (shortcut.when == buffers_are_on_host) return judge_buffers(call, shortcut, arguments);
  activity::check_thread_for_gpu_use();
  return shortcut.when == always || !requests::any() ? Verdict::pass : Verdict::serve;
}

void look_for_gpu_use() {
  if (device::driver_loaded()) activity::check_thread_for_gpu_use();
}

}  // namespace mpimedic::guard
