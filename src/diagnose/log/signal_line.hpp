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

// Every report holds one of these.
std::vector<std::string_view> signal_words();

// What holds for all messages of one shape.
struct SignalShape {
  std::uint64_t leads = 0;  // bits for the words that may start a report
  std::string_view code{};
  std::string_view address_lead{};
  std::optional<SignalLine> fixed{};  // if the numbers do not matter
};

// For a message in lower case with single spaces.
SignalShape signal_shape(std::string_view lower);
SignalLine parse_signal_line(std::string_view lower, const SignalShape& shape);

}  // namespace mpimedic::diagnose::logs
