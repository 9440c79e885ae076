#include "launch/rank/stack_fix.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>

#include "launch/rank/rank_output.hpp"
#include "launch/system/posix.hpp"
#include "record/settings.hpp"
#include "record/size_text.hpp"

namespace mpimedic::launch {
namespace {

using record::size_text;

constexpr std::uint64_t mebibyte = std::uint64_t{1} << 20;
constexpr std::uint64_t wanted_limit = 4096 * mebibyte;
constexpr std::uint64_t wanted_thread_stack = 256 * mebibyte;
constexpr std::uint64_t thread_stack_without_limit = 2 * mebibyte;

static_assert(StackConditions::unlimited == RLIM_INFINITY);

rlimit limits_of(int resource) {
  rlimit limits{};
  getrlimit(resource, &limits);
  return limits;
}

StackConditions own_conditions() {
  const rlimit stack = limits_of(RLIMIT_STACK);
  return {
      stack.rlim_cur, stack.rlim_max,
      static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE)),
      limits_of(RLIMIT_AS).rlim_cur != RLIM_INFINITY || limits_of(RLIMIT_DATA).rlim_cur != RLIM_INFINITY ||
          read_file("/proc/sys/vm/overcommit_memory").starts_with('2')};
}

std::uint64_t default_thread_stack(std::uint64_t limit) {
  return limit == StackConditions::unlimited ? thread_stack_without_limit : limit;
}

bool is_set(const char* variable) { return !environment_value(variable).empty(); }

// One rank speaks for its node, and without `run`, which would fold the lines, for the job.
void note(const std::string& text) {
  if (is_under_run() ? record::is_first_on_node() : rank_from_launcher().value_or(0) == 0) {
    write_record(event::Note{.text = "--fix " + text});
  }
}

// Intel's and LLVM's OpenMP ignore glibc's default.
bool set_openmp_stack(std::uint64_t bytes) {
  if (is_set("OMP_STACKSIZE") || is_set("KMP_STACKSIZE") || is_set("GOMP_STACKSIZE")) return false;
  return setenv("OMP_STACKSIZE", fmt::format("{}M", bytes / mebibyte).c_str(), 1) == 0;
}

}  // namespace

StackPlan plan_stack(const StackConditions& conditions) {
  // The kernel refuses a mapping larger than the memory, which a thread without the guard would ask for.
  const std::uint64_t wanted = std::min(wanted_limit, conditions.memory / 2 / mebibyte * mebibyte);
  const std::uint64_t thread_stack = default_thread_stack(conditions.soft_limit);
  return {std::max(conditions.soft_limit, std::min(wanted, conditions.hard_limit)),
          conditions.address_space_is_scarce ? thread_stack
                                             : std::max(thread_stack, std::min(wanted, wanted_thread_stack)),
          conditions.hard_limit < wanted};
}

void fix_stack() {
  const StackConditions before = own_conditions();
  // An outer `exec` has done it.
  if (environment_value(record::variable::fixed_stack_limit) == std::to_string(before.soft_limit)) return;

  const StackPlan plan = plan_stack(before);
  const rlimit raised{plan.limit, before.hard_limit};
  checked(setrlimit(RLIMIT_STACK, &raised), "raise the stack limit");
  setenv(record::variable::fixed_stack_limit, std::to_string(plan.limit).c_str(), 1);
  setenv(record::variable::thread_stack, std::to_string(plan.thread_stack).c_str(), 1);

  const char* hard_limit =
      "the hard limit (ulimit -H -s) allows no more; raise that where it is set, such as in "
      "the job script, limits.conf or `docker run --ulimit stack=-1`";
  if (plan.limit > before.soft_limit) {
    note(fmt::format("raised the ranks' stack limit from {} to {}{}{}", size_text(before.soft_limit),
                     size_text(plan.limit), plan.held_back_by_hard_limit ? "; " : "",
                     plan.held_back_by_hard_limit ? hard_limit : ""));
  } else if (plan.held_back_by_hard_limit) {
    note(fmt::format("cannot raise the ranks' stack limit above {}: {}", size_text(plan.limit), hard_limit));
  }
  if (const std::uint64_t old = default_thread_stack(before.soft_limit); plan.thread_stack > old) {
    const bool openmp = set_openmp_stack(plan.thread_stack);
    note(fmt::format(
        "raised the default stack of threads from {} to {}{}", size_text(old), size_text(plan.thread_stack),
        openmp ? fmt::format(", and set OMP_STACKSIZE={}", environment_value("OMP_STACKSIZE")) : ""));
  }
}

}  // namespace mpimedic::launch
