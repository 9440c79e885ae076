#include "diagnose/log/frame_line.hpp"

#include <algorithm>

#include "diagnose/ascii.hpp"

namespace mpimedic::diagnose::logs {
namespace {

constexpr std::size_t longest_name = 300;

std::string_view take_token(std::string_view& text) {
  skip_blanks(text);
  const std::string_view token = take_while(text, [](char c) { return !is_blank(c); });
  skip_blanks(text);
  return token;
}

bool take_address(std::string_view& text) {
  if (!take(text, "0x")) return false;
  take_while(text, is_hex);
  take(text, ":");
  skip_blanks(text);
  return true;
}

std::size_t find_last(std::string_view text, std::string_view lower) { return lower_case(text).rfind(lower); }
bool ends_like(std::string_view text, std::string_view lower) {
  return text.size() >= lower.size() && starts_like(text.substr(text.size() - lower.size()), lower);
}

std::string name_or_empty(std::string_view name) {
  name = trimmed(name);
  if (name.size() > 1 && name.front() == '"') name = name.substr(1, name.find('"', 1) - 1);
  const bool unknown = name.starts_with("??") || name.starts_with(':') || name.starts_with("0x") ||
                       starts_like(name, "unknown") || starts_like(name, "(unknown") || name == "?";
  return unknown ? "" : std::string(name.substr(0, longest_name));
}

FrameLine frame_of(std::string_view function, std::string_view file) {
  if (file.size() > longest_name) file.remove_prefix(file.size() - longest_name);
  return {{.function = name_or_empty(function), .file = name_or_empty(file)}};
}

// glibc: "FILE(FUNCTION+0x1f) [0x7f00]", "FILE(+0x1f)[0x7f00]" or "FILE[0x7f00]". It may be cut short.
std::optional<FrameLine> glibc_frame(std::string_view text, bool certain) {
  take(text, "func:");
  const std::string_view file = take_while(text, [](char c) { return c != '(' && c != '[' && !is_blank(c); });
  std::string_view function;
  if (take(text, "(")) {
    function = take_while(text, [](char c) { return c != '+' && c != ')'; });
  } else if (!starts_like(holds(file, "/") ? trimmed(text) : text, "[0x") &&
             !(certain && text.empty() && file.starts_with('/'))) {
    return std::nullopt;
  }
  const std::string lower = lower_case(text);
  if (!holds(lower, "[0x") && !(certain && (holds(file, "/") || holds(lower, "+0x")))) return std::nullopt;
  FrameLine frame = frame_of(function, file);
  frame.in_process = true;
  return frame;
}

// UCX: "0x05f14c FUNCTION()  FILE:LINE"
std::optional<FrameLine> ucx_frame(std::string_view text) {
  if (!take_address(text)) return std::nullopt;
  const std::size_t end = text.rfind("()");
  if (end == npos) return std::nullopt;
  FrameLine frame = frame_of(text.substr(0, end), text.substr(end + 2));
  frame.in_process = true;
  return frame;
}

// macOS: "0   libsystem.dylib   0x7fff FUNCTION + 26"
std::optional<FrameLine> macos_frame(std::string_view text) {
  if (!take_number(text)) return std::nullopt;
  const std::string_view file = take_token(text);
  if (!take_address(text)) return std::nullopt;
  FrameLine frame = frame_of(take_token(text), file);
  frame.in_process = true;
  return frame;
}

// What follows "#3": gdb, gfortran, the sanitizers, OpenFOAM and backward-cpp.
std::optional<FrameLine> debugger_frame(std::string_view text) {
  if (starts_like(text, "<signal handler")) return frame_of(text, "");
  if (take(text, "object ") || take(text, "source ")) {
    const std::size_t in = find_last(text, ", in ");
    return frame_of(in == npos ? "" : text.substr(in + 5), text);
  }
  const bool has_address = take_address(text);
  if (has_address) take(text, "in ");
  const std::string lower = lower_case(text);
  std::size_t end = npos;
  std::string_view file;
  for (const std::string_view word : {" from ", " at ", " in \"", " in /", " in ~", " /"}) {
    end = lower.rfind(word);
    if (end == npos) continue;
    file = text.substr(end + word.rfind(' ') + 1);
    break;
  }
  if (!has_address && ((end == npos && !holds(text, " (")) || holds(lower, " line "))) return std::nullopt;
  std::string_view function = text.substr(0, end);
  if (const std::size_t open = function.find(text.starts_with('(') ? "(" : " ("); open != npos) {
    if (file.empty() && holds(lower.substr(open), "+0x")) file = function.substr(function.rfind('(') + 1);
    function = function.substr(0, open);
  }
  // A comment such as "#1 step (of 3)" must not start a backtrace.
  const bool has_place = holds(file, ".") && (holds(file, ":") || holds(file, "/"));
  FrameLine frame = frame_of(function, file);
  frame.needs_trace = !has_address && !has_place && !holds(text, "=0x") && !holds(file, "??");
  frame.in_process = holds(text, "???") || holds(file, "??:") || file.starts_with('"');
  return frame;
}

// Intel Fortran: "IMAGE  00000000004A2B3C  ROUTINE  LINE  SOURCE"
std::optional<FrameLine> forrtl_frame(std::string_view text) {
  const std::string_view image = take_token(text);
  const std::string_view counter = take_token(text);
  if (counter.size() != 16 || !counter.starts_with("000") || !std::ranges::all_of(counter, is_hex)) {
    return std::nullopt;
  }
  const std::string_view routine = take_token(text);
  const std::string_view line = take_token(text);
  if (!starts_like(line, "unknown") && (line.empty() || !std::ranges::all_of(line, is_digit)))
    return std::nullopt;
  FrameLine frame = frame_of(routine, image);
  frame.in_process = true;
  return frame;
}

// Julia: "FUNCTION at FILE:LINE [inlined]" or "FUNCTION at FILE (unknown line)"
std::optional<FrameLine> julia_frame(std::string_view text) {
  if (starts_like(text, "unknown function (ip:")) {
    const std::size_t at = find_last(text, ") at ");
    return frame_of("", at == npos ? "" : text.substr(at + 5));
  }
  const std::size_t at = find_last(text, " at ");
  if (at == npos || starts_like(text, "in expression")) return std::nullopt;
  std::string_view rest = text.substr(at + 4);
  const std::string_view file = take_token(rest);
  const bool native = starts_like(rest, "(unknown line)");
  const std::string_view function = text.substr(0, at);
  const bool one_name = !holds(function, " ") || starts_like(function, "macro expansion");
  if (!native && !(one_name && holds(file, ".") && holds(file, ":") && is_digit(file.back())))
    return std::nullopt;
  FrameLine frame = frame_of(function, file);
  frame.needs_trace = !native;
  return frame;
}

// The formats that are frames only inside a backtrace.
std::optional<FrameLine> inner_frame(std::string_view text) {
  if (take(text, "file \"")) {  // Python's faulthandler; an exception's traceback has a comma before "in"
    const std::size_t in = find_last(text, " in ");
    if (in == npos || in == 0 || !is_digit(text[in - 1])) return std::nullopt;
    FrameLine frame = frame_of(text.substr(in + 4), text.substr(0, text.find('"')));
    frame.interpreted = true;
    return frame;
  }
  if (take(text, "at ") || take(text, "by ") || take(text, "from ")) {
    if (take_address(text)) {  // valgrind
      const std::size_t open = std::min(text.rfind(" ("), text.size());
      return frame_of(text.substr(0, open), text.substr(open));
    }
    if (holds(trimmed(text), " ") || !holds(text, ".")) return std::nullopt;
    FrameLine frame = frame_of("", text);
    frame.continuation = true;
    return frame;
  }
  if (take(text, "@")) {  // glog and Abseil
    skip_blanks(text);
    if (!take_address(text)) return std::nullopt;
    return frame_of(text, "");
  }
  const std::size_t at = text.rfind('@');  // Cray ATP
  if (at == npos || at == 0 || holds(text, " ") || !is_hex(text.back())) return std::nullopt;
  return frame_of(text.substr(0, at), text.substr(at + 1));
}

// Removes the number, with its "#" or its brackets.
std::optional<int> take_frame_number(std::string_view& text) {
  // MVAPICH: "[host:mpi_rank_0][print_backtrace]   3: "
  if (text.size() > 1 && text[0] == '[' && text[1] != ' ' && !is_digit(text[1])) {
    const std::size_t end = text.substr(0, 100).find("] ");
    if (end == npos) return std::nullopt;
    text.remove_prefix(end + 1);
  }
  take_while(text, [](char c) { return c == '#' || c == '[' || is_blank(c); });
  const std::optional<int> number = take_number(text);
  if (!take(text, "]")) take(text, ":");
  if (text.empty() || !is_blank(text.front())) return std::nullopt;
  skip_blanks(text);
  return number;
}

std::optional<FrameLine> numbered_frame(std::string_view message) {
  std::string_view text = message;
  if (!take_frame_number(text)) return std::nullopt;
  if (message.starts_with('#')) return debugger_frame(text);
  if (std::optional<FrameLine> frame = ucx_frame(text)) return frame;
  if (std::optional<FrameLine> frame = macos_frame(text)) return frame;
  return glibc_frame(text, message.starts_with('[') || holds(text, ".so"));
}

}  // namespace

std::optional<FrameLine> parse_frame(std::string_view message) {
  std::optional<FrameLine> frame = numbered_frame(message);
  if (frame) {
    frame->numbered = true;
    return frame;
  }
  if (ends_like(message, "]")) frame = glibc_frame(message, false);
  if (!frame) frame = forrtl_frame(message);
  if (!frame) frame = julia_frame(message);
  if (frame) return frame;
  frame = inner_frame(message);
  if (frame) frame->needs_trace = true;
  return frame;
}

int frame_number(std::string_view message) { return take_frame_number(message).value_or(0); }

}  // namespace mpimedic::diagnose::logs
