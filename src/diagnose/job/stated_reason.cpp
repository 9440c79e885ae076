#include "diagnose/job/stated_reason.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "diagnose/ascii.hpp"
#include "diagnose/printable.hpp"
#include "record/failure_words.hpp"
#include "record/text.hpp"

namespace mpimedic::diagnose {
namespace {

using WrittenLines = std::span<const WrittenLine>;

constexpr std::uint64_t second_ns = 1'000'000'000;
constexpr std::uint64_t fresh_ns = 3 * second_ns / 2;
// Programs sleep to let their output through, and interpreters take their time to end.
constexpr std::uint64_t recent_ns = 30 * second_ns;
constexpr std::size_t longest_reason = 300;

std::uint64_t age_of(const WrittenLine& line, std::uint64_t now) { return now - std::min(now, line.time); }

bool is_fresh(const WrittenLine& line, std::uint64_t now) {
  return line.calls == 0 && age_of(line, now) <= fresh_ns;
}

// Whether it says more than that something is wrong, as "ERROR STOP 1" and "Aborting." do not.
bool has_substance(std::string_view text) {
  const std::string lower = lower_case(text);
  for (std::string_view rest = lower; !rest.empty();) {
    take_while(rest, [](char c) { return !is_letter(c); });
    const std::string_view word = take_while(rest, is_word);
    if (word.size() > 1 &&
        !record::is_listed(
            word,
            "error fatal stop stopping stopped abort aborting aborted termination terminating "
            "backtrace exit exiting failed failure message end of on in at the an rank proc process "
            "code status now job run program will due to with mpi_abort calling petsc foam"))
      return true;
  }
  return false;
}

// What programs and their runtimes add after the reason.
bool is_postscript(const WrittenLine& line) {
  return line.indent > 0 || !has_substance(line.text) || line.text.starts_with('#') ||
         record::starts_with_any(
             lower_case(line.text),
             {"last command", "last input", "for more information", "website at", "see ", "usage", "try ",
              "please", "hint", "note:", "from ", "file:", "what():", "could not print backtrace"});
}

struct PythonFrame {
  std::string_view file, line, function;

  bool is_of_library() const {
    return holds(file, "/lib/python") || holds(file, "-packages/") || file.starts_with('<') ||
           file.ends_with(".pyx") || file.ends_with(".pxi");
  }
};

// File "solver.py", line 10, in load_mesh
std::optional<PythonFrame> python_frame(std::string_view text) {
  constexpr std::string_view after_file = "\", line ";
  if (!take(text, "file \"") || !holds(text, after_file)) return std::nullopt;
  PythonFrame frame{text.substr(0, text.find(after_file)), {}, {}};
  text.remove_prefix(frame.file.size() + after_file.size());
  frame.line = take_while(text, is_digit);
  if (take(text, ", in ")) frame.function = text;
  return frame;
}

std::vector<std::string> texts_of(WrittenLines lines) {
  constexpr std::size_t most = 4;
  std::vector<std::string> texts;
  for (const WrittenLine& line : lines) {
    if (texts.size() < most && has_substance(line.text))
      texts.push_back(printable(line.text, longest_reason));
  }
  return texts;
}

std::optional<StatedReason> python_exception(WrittenLines lines, std::uint64_t now) {
  std::size_t last_frame = lines.size();
  while (last_frame > 0 && !python_frame(lines[last_frame - 1].text)) --last_frame;
  if (last_frame-- == 0) return std::nullopt;
  std::size_t raised = last_frame + 1;
  while (raised < lines.size() && lines[raised].indent > 0 && !lines[raised].text.starts_with("| ")) ++raised;
  if (raised == lines.size()) return std::nullopt;

  std::optional<PythonFrame> place;
  std::size_t start = last_frame + 1;
  for (; start > 0 && lines[start - 1].indent > 0; --start) {
    const std::optional<PythonFrame> frame = python_frame(lines[start - 1].text);
    if (frame && (!place || (place->is_of_library() && !frame->is_of_library()))) place = frame;
  }
  // Such an exception, in a destructor or a thread, does not end the program.
  if (!place || (start > 1 && record::starts_with_any(lines[start - 2].text,
                                                      {"Exception ignored", "Exception in thread"})))
    return std::nullopt;
  const WrittenLine& exception = lines[raised];
  // A program that catches it may print more. Python itself has only the rest of the message to add, and what
  // standard output has held back.
  const bool is_last = std::ranges::none_of(lines.subspan(raised + 1), [&](const WrittenLine& line) {
    return line.time > exception.time + fresh_ns ||
           record::has_phrase(line.text, {"continuing", "ignoring", "ignored", "retrying", "falling back"});
  });
  const std::string raised_at =
      printable(fmt::format("{}:{}{}", place->file, place->line,
                            place->function.empty() ? "" : fmt::format(" ({})", place->function)));
  return StatedReason{.text = fmt::format("{} at {}", printable(exception.text, longest_reason), raised_at),
                      .raised_at = raised_at,
                      .is_sure = is_last && exception.calls == 0 && age_of(exception, now) <= recent_ns,
                      .lines = texts_of(lines.subspan(last_frame, raised + 1 - last_frame))};
}

// "[0]PETSC ERROR:" on each line of a long message.
std::string_view label_of(const WrittenLine& line) {
  const std::size_t colon = line.text.find(':');
  return std::string_view(line.text).substr(0, colon != npos ? colon + 1 : 0);
}

std::size_t start_of_labelled_message(WrittenLines lines, std::size_t index) {
  constexpr std::size_t fewest_lines = 5;
  std::size_t start = index;
  while (start > 0 && label_of(lines[start - 1]) == label_of(lines[index])) --start;
  if (label_of(lines[index]).empty() || index - start + 1 < fewest_lines) return index;
  while (start < index && !has_substance(lines[start].text)) ++start;
  return start;
}

std::optional<StatedReason> error_message(WrittenLines lines, std::uint64_t now) {
  for (std::size_t index = lines.size(); index-- > 0;) {
    const WrittenLine& line = lines[index];
    if (!record::tells_of_failure(line.text) || line.text.starts_with("Could not print backtrace")) continue;
    const bool is_heading = line.text.starts_with("terminate called") || holds(line.text, "FOAM FATAL") ||
                            (line.text.ends_with(':') && !holds(line.text, "Backtrace"));
    const bool continues = is_heading && index + 1 < lines.size() && has_substance(lines[index + 1].text);
    if ((!continues && !has_substance(line.text)) || line.text.starts_with("Traceback (")) continue;

    const std::size_t first = start_of_labelled_message(lines, index);
    const std::string text =
        continues && first == index ? line.text + ' ' + lines[index + 1].text : lines[first].text;
    const WrittenLines after = lines.subspan(index + (continues ? 2 : 1));
    return StatedReason{.text = printable(text, longest_reason),
                        .is_sure = is_fresh(line, now) && std::ranges::all_of(after, is_postscript),
                        .lines = texts_of(lines.subspan(first))};
  }
  return std::nullopt;
}

// Those of unknown age were held back in a buffer, and so were written before the others.
std::vector<WrittenLine> recent_lines(const std::vector<WrittenLine>& lines, std::uint64_t now) {
  std::vector<WrittenLine> recent;
  for (const WrittenLine& line : lines) {
    if (line.time != 0 && age_of(line, now) > recent_ns) continue;
    recent.push_back({line.time, line.calls, line.indent, std::string(trimmed(line.text))});
    if (recent.back().text.empty()) recent.pop_back();
  }
  std::ranges::stable_partition(recent, [](const WrittenLine& line) { return line.time == 0; });
  return recent;
}

}  // namespace

std::optional<StatedReason> stated_reason(const std::vector<WrittenLine>& lines, std::uint64_t time) {
  const std::vector<WrittenLine> recent = recent_lines(lines, time);
  const std::optional<StatedReason> exception = python_exception(recent, time);
  const std::optional<StatedReason> message = error_message(recent, time);
  return exception && (exception->is_sure || !message || !message->is_sure) ? exception : message;
}

std::optional<std::string> last_fresh_line(const std::vector<WrittenLine>& lines, std::uint64_t time) {
  const std::vector<WrittenLine> recent = recent_lines(lines, time);
  const auto last = std::find_if(recent.rbegin(), recent.rend(), [](const WrittenLine& line) {
    return has_substance(line.text) && !line.text.starts_with('#') && !line.text.starts_with("at ");
  });
  if (last == recent.rend() || (last->time != 0 && !is_fresh(*last, time))) return std::nullopt;
  return printable(last->text, longest_reason);
}

}  // namespace mpimedic::diagnose
