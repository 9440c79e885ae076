// A set of CPUs, and its text: "0-3,8".
#pragma once

#include <sched.h>

#include <array>
#include <bitset>
#include <string>

#include "record/ranges.hpp"

namespace mpimedic::record {

using CpuSet = std::bitset<4096>;

// Those that a thread may run on; 0 is the calling one. None if it has ended.
inline CpuSet cpus_of(pid_t thread) {
  std::array<cpu_set_t, CpuSet().size() / CPU_SETSIZE> sets{};
  CpuSet cpus;
  if (sched_getaffinity(thread, sizeof sets, sets.data()) != 0) return cpus;
  for (std::size_t cpu = 0; cpu < cpus.size(); ++cpu) cpus[cpu] = CPU_ISSET_S(cpu, sizeof sets, sets.data());
  return cpus;
}

// Empty for a set so scattered that it would not fit a record.
inline std::string cpus_text(const CpuSet& cpus) {
  constexpr std::size_t longest = 400;
  std::string text;
  for (std::size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
    if (!cpus[first]) continue;
    while (last + 1 < cpus.size() && cpus[last + 1]) ++last;
    text +=
        (text.empty() ? "" : ",") + std::to_string(first) + (last > first ? '-' + std::to_string(last) : "");
  }
  return text.size() <= longest ? text : "";
}

// What is malformed is left out.
inline CpuSet parse_cpus(std::string_view text) {
  CpuSet cpus;
  for_each_range(text, [&](std::size_t first, std::size_t last) {
    for (std::size_t cpu = first; cpu <= last && cpu < cpus.size(); ++cpu) cpus.set(cpu);
  });
  return cpus;
}

}  // namespace mpimedic::record
