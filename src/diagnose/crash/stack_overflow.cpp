// The stack pointer decides, and not the faulting address, which can be anywhere in a large frame.
#include "diagnose/crash/stack_overflow.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "diagnose/causes.hpp"
#include "record/size_text.hpp"

namespace mpimedic::diagnose {
namespace {

using record::size_text;

// How far from the stack pointer, or from the stack's end, a push or a probe may land.
constexpr std::uint64_t slack = 68 << 10;

struct StackExtent {
  std::uint64_t top = 0;
  std::uint64_t end = 0;  // the lowest address that it could reach
  bool is_main = false;
  bool at_limit = true;  // or else the kernel refused to grow it
};

std::optional<StackExtent> stack_of(const CrashFacts& facts) {
  const record::Incident& incident = facts.incident;
  if (incident.stack_top != 0)
    return StackExtent{incident.stack_top, incident.stack_top - incident.stack_size};
  if (incident.thread != incident.process) return std::nullopt;
  const auto mapping = std::ranges::find(facts.mappings, "[stack]", &Mapping::path);
  if (mapping == facts.mappings.end()) return std::nullopt;
  const std::uint64_t lowest = std::min(facts.stack_pointer(), incident.address);
  const std::uint64_t limit = std::min(facts.stack_limit.value_or(mapping->end), mapping->end);
  const bool within_limit = lowest >= mapping->end - limit && facts.mapping_at(incident.address) == nullptr;
  return StackExtent{mapping->end, within_limit ? mapping->begin : mapping->end - limit, true, !within_limit};
}

// A coroutine or a signal handler also runs outside the thread's stack. A frame pointer may even lead back
// from there, through the C library's code that switched stacks.
bool was_called_from(const StackExtent& stack, const CrashFacts& facts) {
  const Frame* callee = nullptr;
  for (const Frame& frame : facts.frames) {
    if (frame.interrupted || frame.interpreted) return false;
    if (frame.stack_pointer >= stack.end && frame.stack_pointer < stack.top)
      return callee != nullptr && callee->owner != Owner::system;
    callee = &frame;
  }
  return false;
}

bool has_overflowed(const StackExtent& stack, const CrashFacts& facts) {
  const std::uint64_t pointer = facts.stack_pointer();
  const std::uint64_t address = facts.incident.address;
  const bool in_frame = address + slack >= pointer && address < stack.end + (stack.is_main ? 0 : slack);
  const bool at_the_end = pointer + slack >= stack.end && pointer < stack.end + slack;
  return in_frame && (at_the_end || (pointer < stack.end && was_called_from(stack, facts)));
}

// The frame that takes most of the stack, if one stands out.
const Frame* largest_frame(const CrashFacts& facts, std::uint64_t used) {
  const Frame* largest = nullptr;
  std::uint64_t most = used / 4;
  for (std::size_t i = 0; i + 1 < facts.frames.size(); ++i) {
    const std::uint64_t own = facts.frames[i].stack_pointer;
    const std::uint64_t callers = facts.frames[i + 1].stack_pointer;
    if (own == 0 || facts.frames[i + 1].interpreted || callers <= own || callers - own <= most) continue;
    most = callers - own;
    largest = &facts.frames[i];
  }
  return largest;
}

const Frame* recurring_frame(const CrashFacts& facts) {
  constexpr std::ptrdiff_t often = 16;
  for (const Frame& frame : facts.frames) {
    const auto is_same = [&](const Frame& other) {
      return other.offset == frame.offset && other.object == frame.object && other.function == frame.function;
    };
    if (std::ranges::count_if(facts.frames, is_same) >= often) return &frame;
  }
  return nullptr;
}

}  // namespace

std::optional<Verdict> stack_overflow(const CrashFacts& facts) {
  if (facts.incident.signal != SIGSEGV || facts.incident.code <= 0) return std::nullopt;
  const std::optional<StackExtent> stack = stack_of(facts);
  if (!stack || !has_overflowed(*stack, facts)) return std::nullopt;

  const std::uint64_t size = stack->top - stack->end;
  const std::uint64_t used = stack->top - facts.stack_pointer();
  const Frame* recurring = recurring_frame(facts);
  const Frame* frame = recurring != nullptr ? recurring : largest_frame(facts, used);
  if (frame == nullptr) frame = facts.in_program() != nullptr ? facts.in_program() : facts.culprit();

  std::string text = fmt::format("{} overflowed", stack->is_main ? "the stack" : "a thread's stack");
  if (frame != nullptr) text += " in " + frame->text();
  // Code that probes each page of a frame, like a recursion, stops at the end and does not show its need.
  text += used > size + slack ? fmt::format(": it needs at least {}, and ", size_text(used))
                              : fmt::format(": it needs more than {}, and ", size_text(size));
  if (!stack->is_main) {
    text += fmt::format("the thread has {} (OMP_STACKSIZE, or ulimit -s as the default)", size_text(size));
  } else if (stack->at_limit) {
    text += fmt::format("the limit is {} (ulimit -s {})", size_text(size), size >> 10);
  } else {
    text += "the kernel would not grow it further (ulimit -v, or no memory)";
  }
  if (recurring != nullptr)
    text += ". That routine is recursive, and no limit helps if the recursion has no end";
  return Verdict{cause::stack_overflow, Confidence::certain, text};
}

}  // namespace mpimedic::diagnose
