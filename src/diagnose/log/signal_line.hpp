// The lines in which handlers, launchers, shells and debuggers report a signal.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mpimedic::diagnose::logs {

// Names are those of docs/rules.md, and empty where the line does not say.
struct SignalLine {
  enum class Kind {
    none,
    death,        // a process got `signal`; its backtrace may follow
    detail,       // more about the process that is being reported
    subject,      // names the rank that the next report is about
    trace_start,  // frames follow
    trace_end,
  };
  Kind kind = Kind::none;
  std::string_view signal{};
  std::string_view code{};
  std::optional<std::uint64_t> address{};
  bool outermost_first = false;  // the order of the frames that follow
};

// The phrases that can start a report, as bits, for a message in lower case with single spaces. Numbers play
// no part in this, so the result holds for all lines of that shape.
using SignalLeads = std::uint64_t;
SignalLeads signal_leads(std::string_view lower);
SignalLine parse_signal_line(std::string_view lower, SignalLeads found);

// Every report holds one of these.
std::vector<std::string> signal_words();

}  // namespace mpimedic::diagnose::logs
