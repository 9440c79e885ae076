#include "diagnose/log/signal_line.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "diagnose/ascii.hpp"

namespace mpimedic::diagnose::logs {
namespace {

using Kind = SignalLine::Kind;

struct Signal {
  int number;
  std::string_view name;
  std::array<std::string_view, 3> phrases;
};

constexpr std::array signals{
    Signal{11, "segv", {"segmentation", "segfault", "segv"}},
    Signal{7, "bus", {"bus error", "bus "}},
    Signal{4, "ill", {"illegal", "ill "}},
    Signal{8, "fpe", {"floating", "numerical", "fpe"}},
    Signal{6, "abrt", {"abort", "child aborted", "subprocess aborted"}},
    Signal{9, "kill", {"killed"}},
    Signal{15, "term", {"terminate", "software termination"}},
    Signal{2, "int", {"interrupt"}},
    Signal{24, "xcpu", {"cpu time limit"}},
    Signal{25, "xfsz", {"file size limit"}},
    Signal{10, "usr1", {"user defined signal 1"}},
    Signal{12, "usr2", {"user defined signal 2"}},
    Signal{13, "pipe", {"broken pipe"}},
    Signal{5, "trap", {"trace/breakpoint"}},
    Signal{31, "sys", {"bad system call"}},
    Signal{1, "hup", {"hangup"}},
    Signal{3, "quit", {"quit "}},
};

struct Code {
  std::string_view phrase;
  std::string_view name;
};

constexpr std::array codes{
    Code{"not mapped", "maperr"},
    Code{"segv_maperr", "maperr"},
    Code{"not within mapped", "maperr"},
    Code{" permissions", "accerr"},
    Code{"segv_accerr", "accerr"},
    Code{"physical address", "adrerr"},
    Code{"bus_adrerr", "adrerr"},
    Code{"address alignment", "adraln"},
    Code{"bus_adraln", "adraln"},
    Code{"object-specific", "objerr"},
    Code{"integer divide", "intdiv"},
    Code{"code: (-", "sent"},
    Code{"tkill", "sent"},
    Code{"user function", "sent"},
    Code{"kill(", "sent"},
    Code{"sent by the kernel", "other"},
};

// What must follow a lead for the line to be a report.
enum class Form {
  designation,  // a signal's number or name
  name,         // its name, or its number and then its name
  after_colon,  // the same, after the next colon
  shell,        // a process id and a name
  alone,        // the lead is the name, and little follows
  wrapped,      // the lead is the name, and the line has no more than the number in front
  status,       // 128 and a signal's number
  hydra_status,
  detail,  // from here on, no number is read
  subject,
  trace_start,
  reversed_trace_start,
  trace_end,
};

struct Lead {
  std::string_view phrase;
  Form form;
  bool at_start = false;
};

constexpr std::array signal_leads{
    Lead{"process received signal ***", Form::trace_start},
    Lead{"==== backtrace", Form::trace_start},
    Lead{"backtrace for this error", Form::trace_start},
    Lead{"stack walkback for rank", Form::reversed_trace_start},
    Lead{"stack trace (most recent call last)", Form::reversed_trace_start},
    Lead{"*** end of error message", Form::trace_end},
    Lead{"signal code:", Form::detail},
    Lead{"failing at address", Form::detail},
    Lead{"region at address", Form::detail},
    Lead{"siginfo: si_signo", Form::detail},
    Lead{"running at ", Form::subject},
    Lead{"caught signal", Form::designation},
    Lead{"received signal", Form::designation},
    Lead{"with signal", Form::designation},
    Lead{"ed on signal", Form::designation},
    Lead{"by signal", Form::designation},
    Lead{"from signal", Form::designation},
    Lead{"due to signal", Form::designation},
    Lead{"action of signal", Form::designation},
    Lead{"fatal signal", Form::designation},
    Lead{"(signal ", Form::designation},
    Lead{"died with <signals.", Form::name},
    Lead{"exit string:", Form::name},
    Lead{"exit signal ", Form::name},
    Lead{"exit signals:", Form::name},
    Lead{"signal termination:", Form::designation},
    Lead{"flux-job: task(s)", Form::name},
    Lead{"fatal python error:", Form::name},
    Lead{"caught error:", Form::name},
    Lead{"***exception:", Form::name},
    Lead{"sanitizer:", Form::name},
    Lead{"signal", Form::name, true},
    Lead{"forrtl: severe (", Form::after_colon},
    Lead{"forrtl: error (", Form::after_colon},
    Lead{": task ", Form::after_colon},
    Lead{": tasks ", Form::after_colon},
    Lead{": line ", Form::shell},
    Lead{"segmentation fault", Form::alone},
    Lead{"segfault", Form::alone},
    Lead{"sigsegv", Form::alone},
    Lead{"sigbus", Form::alone},
    Lead{"sigill", Form::alone},
    Lead{"bus error", Form::alone},
    Lead{"illegal instruction", Form::alone},
    Lead{"floating point exception", Form::alone},
    Lead{"aborted (core", Form::alone},
    Lead{"killed", Form::alone, true},
    Lead{"(killed)", Form::wrapped},
    Lead{"(aborted)", Form::wrapped},
    Lead{"(segmentation fault)", Form::wrapped},
    Lead{"(bus error)", Form::wrapped},
    Lead{"(illegal instruction)", Form::wrapped},
    Lead{"(floating point exception)", Form::wrapped},
    Lead{"noticed that process", Form::subject},
    Lead{"= exit code:", Form::hydra_status},
    Lead{"exit codes:", Form::status},
    Lead{"exit code", Form::status},
    Lead{"exit status", Form::status},
};
static_assert(signal_leads.size() <= 8 * sizeof(SignalShape::leads));

void skip_punctuation(std::string_view& text) {
  take_while(text,
             [](char c) { return c == ' ' || c == ':' || c == '(' || c == ')' || c == '\'' || c == '#'; });
}

std::string_view signal_numbered(int number) {
  for (const Signal& signal : signals) {
    if (signal.number == number) return signal.name;
  }
  return {};
}

std::string_view signal_named(std::string_view text) {
  if (text.starts_with("process ")) text.remove_prefix(std::min(text.find("sig"), text.size()));  // forrtl
  std::string_view rest = text;
  const std::string_view word = take(rest, "sig") ? take_while(rest, is_word) : std::string_view();
  for (const Signal& signal : signals) {
    if (word == signal.name || text == signal.name) return signal.name;
    for (const std::string_view phrase : signal.phrases) {
      if (!phrase.empty() && text.starts_with(phrase.front()) && text.starts_with(phrase)) return signal.name;
    }
  }
  return {};
}

// "11", "number 11 SEGV", "SIGSEGV", or Julia's "(11.2): Segmentation fault" and "11 (2): ..." with the code.
SignalLine designated(std::string_view text, bool needs_name) {
  skip_punctuation(text);
  take(text, "number ");
  const std::optional<int> number = take_number(text);
  std::optional<int> code;
  if (number && (take(text, ".") || take(text, " (")))
    code = take(text, "-") ? -take_number(text).value_or(0) : take_number(text);
  skip_punctuation(text);
  SignalLine line{Kind::death, signal_named(text)};
  if (line.signal.empty() && number && !needs_name) line.signal = signal_numbered(*number);
  if (code && *code <= 0) line.code = "sent";
  if (code > 0 && line.signal == "segv") line.code = code == 1 ? "maperr" : (code == 2 ? "accerr" : "other");
  if (code > 0 && line.signal == "bus") line.code = code == 1 ? "adraln" : (code == 2 ? "adrerr" : "other");
  return line;
}

SignalLine from_status(std::string_view text, bool hydra) {
  skip_punctuation(text);
  const int status = take_number(text).value_or(0);
  for (const int number : {4, 6, 7, 8, 9, 11, 15}) {
    // Hydra gives a signal's bare number, but programs use the smaller ones as exit codes.
    if (status == 128 + number || (hydra && status == number && number >= 9)) {
      return {Kind::death, signal_numbered(number)};
    }
  }
  return {};
}

// A shell's "Segmentation fault (core dumped)", but no sentence about such faults.
SignalLine from_name_alone(std::string_view before, std::string_view phrase, std::string_view after) {
  take_while(before, [](char c) { return c == '*' || c == '#' || c == ' '; });
  const bool placed = before.empty() || before.ends_with(": ") || before.ends_with("] ") ||
                      (before.size() > 1 && before.back() == ' ' && is_digit(before[before.size() - 2]));
  const bool ends = after.empty() || after == "." || after.starts_with(" (0x") || after.starts_with(" (@") ||
                    after.starts_with(": 1") || after.starts_with(": 4") || after.starts_with(" at ") ||
                    after.starts_with(" received");
  if (!(placed && ends) && !holds(after.substr(0, 14), "dumped")) return {};
  return {Kind::death, signal_named(phrase)};
}

SignalLine after_colon(std::string_view text, bool pid) {
  take_while(text, [](char c) { return is_digit(c) || c == '-' || c == ',' || c == ')'; });
  if (!take(text, ": ") || (pid && !take_number(text))) return {};
  return designated(text, true);
}

SignalLine read(const Lead& lead, std::string_view before, std::string_view after) {
  switch (lead.form) {
    case Form::designation: return designated(after, false);
    case Form::name: return designated(after, true);
    case Form::after_colon: return after_colon(after, false);
    case Form::shell: return after_colon(after, true);
    case Form::alone: return from_name_alone(before, lead.phrase, after);
    case Form::wrapped:
      return {before.size() <= 3 ? Kind::death : Kind::none, signal_named(lead.phrase.substr(1))};
    case Form::status: return from_status(after, false);
    case Form::hydra_status: return from_status(after, true);
    case Form::detail: return {Kind::detail};
    case Form::subject:
      return {holds(before, " pid ") || after.starts_with(" rank ") ? Kind::subject : Kind::none};
    case Form::trace_start: return {Kind::trace_start};
    case Form::reversed_trace_start: return {.kind = Kind::trace_start, .outermost_first = true};
    case Form::trace_end: break;
  }
  return {Kind::trace_end};
}

bool is_report(const SignalLine& line) {
  return line.kind != Kind::none && (line.kind != Kind::death || !line.signal.empty());
}

bool can_report(const Lead& lead, std::string_view lower) {
  const std::size_t at = lower.find(lead.phrase);
  if (at == npos || (lead.at_start && at != 0)) return false;
  const std::string_view after = lower.substr(at + lead.phrase.size());
  if (lead.form == Form::status) return std::ranges::count_if(after.substr(0, 6), is_digit) >= 3;
  return lead.form == Form::designation || lead.form == Form::hydra_status ||
         is_report(read(lead, lower.substr(0, at), after));
}

std::optional<std::uint64_t> address_after(std::string_view lead, std::string_view text) {
  const std::size_t at = lead.empty() ? std::string_view::npos : text.rfind(lead);
  if (at == std::string_view::npos) return std::nullopt;
  text.remove_prefix(at + lead.size());
  skip_punctuation(text);
  if (text.starts_with("nil")) return 0;
  std::uint64_t address = 0;
  if (!take(text, "0x") && lead != "segfault at") return std::nullopt;
  if (std::from_chars(text.data(), text.data() + text.size(), address, 16).ec != std::errc{})
    return std::nullopt;
  return address;
}

}  // namespace

SignalShape signal_shape(std::string_view lower) {
  SignalShape shape;
  for (std::size_t index = 0; index < signal_leads.size(); ++index) {
    if (can_report(signal_leads.at(index), lower)) shape.leads |= std::uint64_t{1} << index;
  }
  if (shape.leads == 0) return shape;
  for (const Code& code : codes) {
    if (shape.code.empty() && holds(lower, code.phrase)) shape.code = code.name;
  }
  if (shape.code.empty() && lower.starts_with("signal code:")) shape.code = "other";
  for (const std::string_view lead : {"address", "si_addr", "segfault at", "(@"}) {
    if (shape.address_lead.empty() && holds(lower, lead)) shape.address_lead = lead;
  }
  const Form first = signal_leads.at(static_cast<std::size_t>(std::countr_zero(shape.leads))).form;
  if (shape.address_lead.empty() && first >= Form::detail) shape.fixed = parse_signal_line(lower, shape);
  return shape;
}

SignalLine parse_signal_line(std::string_view lower, const SignalShape& shape) {
  for (std::uint64_t found = shape.leads; found != 0; found &= found - 1) {
    const Lead& lead = signal_leads.at(static_cast<std::size_t>(std::countr_zero(found)));
    const std::size_t at = lower.find(lead.phrase);
    if (at == std::string_view::npos) continue;
    SignalLine line = read(lead, lower.substr(0, at), lower.substr(at + lead.phrase.size()));
    if (!is_report(line)) continue;
    if (line.code.empty()) line.code = shape.code;
    line.address = address_after(shape.address_lead, lower);
    return line;
  }
  return {};
}

std::vector<std::string_view> signal_words() {
  std::vector<std::string_view> words;
  words.reserve(signal_leads.size());
  for (const Lead& lead : signal_leads) words.emplace_back(lead.phrase);
  return words;
}

}  // namespace mpimedic::diagnose::logs
