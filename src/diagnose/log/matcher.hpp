// Finds the rules' patterns in messages.
//
// A job repeats few messages with ever new numbers. So all that does not depend on the numbers is worked out
// once for each shape of message, and a flood costs a hash and a look-up for each line.
#pragma once

#include <unordered_map>

#include "diagnose/log/crash.hpp"
#include "diagnose/log/prefilter.hpp"
#include "diagnose/log/signal_line.hpp"

namespace mpimedic::diagnose::logs {

using Tests = std::vector<const LineTest*>;

struct Shape {
  Tests matches;     // whatever the numbers
  Tests by_numbers;  // may match, depending on them
  Tests if_wrapped;  // may match together with the lines around
  std::uint64_t count = 0;

  std::string rank_lead;
  SignalLeads signal_leads = 0;
  std::shared_ptr<const KnownFrame> frame;
  bool names_mpimedic = false;
  bool starts_ctest = false;
};

// Each run of blanks becomes one space. Newlines stay.
void collapse_blanks(std::string_view text, bool lower, std::string& result);

class Matcher {
 public:
  explicit Matcher(const RuleBook& book);

  // Lines in which it finds nothing are of no interest, except inside a backtrace.
  const Prefilter& prefilter() const { return prefilter_; }

  // Valid until the next call. The members below are about this message.
  const Shape& look_at(std::string_view message);
  // In lower case, with single spaces.
  std::string_view lower();
  bool matches(const LineTest& test);

  struct Span {
    std::size_t first;
    std::size_t last;
  };
  // For neighbouring messages, of which this one is at `own`: the tests that match across line breaks.
  std::vector<std::pair<const LineTest*, Span>> wrapped_matches(const Tests& tests,
                                                                const std::vector<std::string_view>& messages,
                                                                std::size_t own);

 private:
  Shape describe();
  void add_test(const LineTest& test, std::string_view lower_shape, Shape& shape);
  bool is_excluded(const LineTest& test);

  const RuleBook& book_;
  std::vector<Tests> tests_by_word_;
  Tests found_by_numbers_;  // their words may be in one line of a shape and not in another
  Prefilter prefilter_;
  std::unordered_map<std::uint64_t, Shape> shapes_;
  std::string_view message_;
  std::string lower_;
  bool has_lower_ = false;
};

}  // namespace mpimedic::diagnose::logs
