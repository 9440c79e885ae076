// Finds the rules' patterns in messages.
//
// A job repeats few messages with ever new numbers. So all that does not depend on the numbers is worked out
// once for each shape of message, and a flood costs a look-up for each line.
#pragma once

#include <memory>
#include <span>
#include <unordered_map>

#include "diagnose/log/crash.hpp"
#include "diagnose/log/signal_line.hpp"

namespace mpimedic::diagnose::logs {

using Tests = std::vector<const LineTest*>;

// What holds for all whole lines of one shape.
struct LineShape {
  bool has_words = false;  // of a pattern, a signal, a frame or an error
  bool had_news = false;   // when one was last examined; for the reader to set
  std::uint64_t count = 0;
};

// What holds for all messages of one shape.
struct MessageShape {
  Tests matches;     // whatever the numbers
  Tests by_numbers;  // may match, depending on them
  std::size_t rank_at = std::string_view::npos;
  SignalShape signal;
  std::shared_ptr<const KnownFrame> frame;
  bool is_like_error = false;
  bool names_mpimedic = false;
  bool starts_ctest = false;
};

// A match that goes on over line breaks.
struct WrappedMatch {
  const LineTest* test;
  std::size_t first;
  std::size_t last;
};

class Matcher {
 public:
  explicit Matcher(const RuleBook& book);

  // Counts the line. The result is valid until the next call.
  LineShape& glance_at(std::string_view line);

  // The result is valid until the next call. The two members below are about this message.
  const MessageShape& look_at(std::string_view message);
  // In lower case, with single spaces.
  std::string_view lower();
  bool matches(const LineTest& test);

  // By an `unless` of the test's condition.
  bool is_excluded(const LineTest& test, std::string_view lower) const;

  // `first` and `last` are indices of `messages`, which follow each other in the log.
  std::vector<WrappedMatch> wrapped_matches(std::span<const std::string_view> messages) const;

 private:
  template <class Shape>
  std::pair<Shape&, bool> find_or_add(std::unordered_map<std::size_t, Shape>& known, std::string_view text);
  void describe(MessageShape& shape);

  const RuleBook& book_;
  Pattern structure_;  // in the shape of each line that is read without a rule: signals, frames and errors
  // By the hash of the shape.
  std::unordered_map<std::size_t, LineShape> lines_;
  std::unordered_map<std::size_t, MessageShape> messages_;
  std::string shape_;
  std::string_view message_;
  std::optional<std::string> lower_;
};

}  // namespace mpimedic::diagnose::logs
