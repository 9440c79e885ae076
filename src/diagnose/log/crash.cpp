#include "diagnose/log/crash.hpp"

#include <algorithm>
#include <span>

#include "diagnose/ascii.hpp"
#include "diagnose/stack/classifier.hpp"

namespace mpimedic::diagnose::logs {
namespace {

constexpr std::uint64_t null_page_end = 0x10000;
constexpr std::size_t deepest_handler = 12;
constexpr std::size_t longest_quote = 320;
constexpr std::size_t longest_trace = 100 * longest_quote;
constexpr std::ptrdiff_t recursion = 10;

void classify(const KnownFrame& frame, const std::vector<FrameRule>& rules) {
  if (frame.classified) return;
  frame.classified = true;
  if (const FrameRule* rule = rule_for_function(rules, frame.function)) frame.function_class = rule->name;
  if (const FrameRule* rule = rule_for_file(rules, frame.file)) frame.file_class = rule->name;
}

struct Level {
  std::string_view function;
  std::string_view file;
  std::string_view owner;
  bool in_process;
  const TracedLine* line;

  std::string label() const { return std::string(trimmed(std::string(function) + ' ' + std::string(file))); }
  bool is_system() const { return owner == frame_class::system; }
  bool is_handler() const { return owner == frame_class::handler || owner == frame_class::trampoline; }
};

Level level_of(const TracedFrame& traced, const std::vector<FrameRule>& rules) {
  const KnownFrame& frame = *traced.frame;
  const KnownFrame& placed = traced.continuation ? *traced.continuation : frame;
  classify(frame, rules);
  classify(placed, rules);
  Level level{frame.function, placed.file, frame.function_class, frame.in_process, &traced.line};
  if (level.owner.empty() || frame.interpreted) level.owner = placed.file_class;
  if (level.owner.empty()) {
    const bool known = !frame.interpreted && !(level.function.empty() && level.file.empty());
    level.owner = known ? frame_class::application : frame_class::unknown;
  }
  return level;
}

// The number of frames that belong to signal handlers.
std::size_t handler_depth(std::span<const Level> levels) {
  const std::size_t searched = std::min(levels.size(), deepest_handler);
  for (std::size_t depth = searched; depth > 0; --depth) {
    if (levels[depth - 1].owner == frame_class::trampoline) return depth;
  }
  if (levels.empty() || !levels.front().in_process) return 0;
  // Without symbols the trampoline is the first frame of libc, unless that is where the stack ends.
  for (std::size_t index = 0; index < std::min<std::size_t>(searched, 7); ++index) {
    if (!levels[index].is_system()) continue;
    const bool after_handler = index == 0 || levels[index - 1].is_handler();
    const bool goes_on = std::ranges::any_of(levels.subspan(index),
                                             [](const Level& level) {
                                               return !level.is_system() && level.function != "_start";
                                             }) &&
                         levels.size() > index + 3;
    if (levels[index].function.empty() && (after_handler || goes_on)) return index + 1;
    break;
  }
  // gfortran's handler has three frames, and often no names.
  std::size_t depth = 0;
  while (depth < std::min<std::size_t>(searched, 3) && levels[depth].label().empty()) ++depth;
  return depth;
}

std::string mpi_call_of(const Level& level) {
  return level.owner == frame_class::application ? "" : mpi_call_named(level.function);
}

struct Landmarks {
  const Level* top = nullptr;
  const Level* owner = nullptr;
  const Level* call = nullptr;
};

Landmarks landmarks_of(std::span<const Level> levels) {
  Landmarks found;
  for (const Level& level : levels) {
    if (level.is_handler()) continue;
    if (found.call != nullptr && level.owner == frame_class::application) break;
    if (found.top == nullptr) found.top = &level;
    if (found.owner == nullptr && !level.is_system()) found.owner = &level;
    if (!mpi_call_of(level).empty()) found.call = &level;
  }
  return found;
}

void describe_stack(std::span<const Level> levels, const Trace& trace, Crash& crash) {
  for (const Level& level : levels) {
    if (level.is_handler()) continue;
    crash.stack.push_back(level.label());
    if (!level.function.empty() &&
        std::ranges::count(levels, level.function, &Level::function) >= recursion) {
      crash.recursive = true;
    }
  }
  const auto [top, owner, call] = landmarks_of(levels);
  if (top != nullptr) crash.value(CrashKey::top) = top->label();
  if (owner != nullptr) {
    crash.value(CrashKey::owner) = owner->owner;
    crash.value(CrashKey::frame) = owner->label();
    const std::string_view file = owner->file.substr(owner->file.rfind('/') + 1);
    if (!owner->label().empty()) crash.captures["frame"] = owner->function.empty() ? file : owner->function;
  }
  if (call != nullptr) {
    crash.value(CrashKey::call) = lower_case(mpi_call_of(*call));
    crash.captures["call"] = mpi_call_of(*call);
  }
  const Level* last = nullptr;
  for (const Level* level : {top, owner, call}) {
    if (level != nullptr && level != last) crash.quotes.push_back(trace.quote(*level->line));
    if (level != nullptr) last = level;
  }
}

bool field_matches(const CrashTest::Field& field, const Crash& crash) {
  const auto has_part = [&field](const std::string& text) { return any_found_in(field.patterns, text); };
  if (field.key == CrashKey::stack) return std::ranges::any_of(crash.stack, has_part);
  const std::string& value = crash.value(field.key);
  if (field.key == CrashKey::frame || field.key == CrashKey::top) return has_part(value);
  return std::ranges::any_of(field.patterns, [&value](const Pattern& pattern) { return pattern.is(value); });
}

}  // namespace

TracedLine Trace::keep(const SeenLine& line) {
  const std::string_view kept = line.text.substr(0, text.size() < longest_trace ? longest_quote : 0);
  text += kept;
  return {line.position, text.size() - kept.size(), kept.size()};
}

void Trace::clear() {
  signal = code = {};
  address.reset();
  text.clear();
  reports.clear();
  frames.clear();
}

bool Crash::passes(const CrashTest& test) const {
  return test.aligned.value_or(aligned) == aligned && test.recursive.value_or(recursive) == recursive &&
         std::ranges::all_of(test.fields, [this](const CrashTest::Field& field) {
           return field_matches(field, *this) != field.negated;
         });
}

bool is_fault(const Crash& crash) {
  const std::string& signal = crash.value(CrashKey::signal);
  return signal == "segv" || signal == "bus" || signal == "ill" || signal == "fpe" || signal == "abrt";
}

std::string_view address_kind(const std::optional<std::uint64_t>& address) {
  if (!address) return no_value;
  if (*address < null_page_end) return "null";
  if (*address < std::uint64_t{1} << 32) return "low";
  // Linux puts the stack at random in the last 16 GiB of the address space.
  return *address >= 0x7ffb'f000'0000 && *address < 0x8000'0000'0000 ? "stack" : "high";
}

bool is_aligned(const std::optional<std::uint64_t>& address) {
  return address && *address >= null_page_end && *address % 256 == 0;
}

Crash describe(const Trace& trace, const std::vector<FrameRule>& rules) {
  Crash crash;
  crash.value(CrashKey::signal) = trace.signal.empty() ? no_value : trace.signal;
  crash.value(CrashKey::code) = trace.code.empty() ? no_value : trace.code;
  crash.value(CrashKey::address) = address_kind(trace.address);
  crash.value(CrashKey::owner) = no_value;
  crash.value(CrashKey::call) = no_value;
  crash.aligned = is_aligned(trace.address);
  crash.start = trace.start;
  for (const TracedLine& line : trace.reports) crash.quotes.push_back(trace.quote(line));

  std::vector<Level> levels;
  levels.reserve(trace.frames.size());
  for (const TracedFrame& frame : trace.frames) levels.push_back(level_of(frame, rules));
  describe_stack(std::span(levels).subspan(handler_depth(levels)), trace, crash);
  return crash;
}

}  // namespace mpimedic::diagnose::logs
