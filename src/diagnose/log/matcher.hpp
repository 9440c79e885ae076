// Finds the rules' patterns in messages.
//
// A job repeats few messages with ever new numbers. So all that does not depend on the numbers is worked out
// once for each shape of message, and a flood costs a hash and a look-up for each line.
#pragma once

#include <memory>

#include "diagnose/log/crash.hpp"
#include "diagnose/log/message_text.hpp"
#include "diagnose/log/prefilter.hpp"
#include "diagnose/log/signal_line.hpp"

namespace mpimedic::diagnose::logs {

using Tests = std::vector<const LineTest*>;

struct NumberTest {
  const LineTest* test;
  std::vector<Clause> clauses;  // those that the shape leaves open
  // Once the shape is frequent: the part of the message that decides, and what stood there at the last miss.
  std::size_t begin = 0;
  std::size_t size = 0;
  mutable std::string missed{};
};

struct Shape {
  Tests matches;                       // whatever the numbers
  std::vector<NumberTest> by_numbers;  // may match, depending on them
  Tests if_wrapped;                    // may match together with the lines around
  std::uint64_t count = 0;

  bool has_words = false;  // of the prefilter
  std::size_t rank_at = std::string_view::npos;
  SignalShape signal;
  std::shared_ptr<const KnownFrame> frame;
  bool is_like_error = false;
  bool names_mpimedic = false;
  bool starts_ctest = false;
};

class Matcher {
 public:
  explicit Matcher(const RuleBook& book);

  // Lines in which it finds nothing are of no interest, except inside a backtrace.
  const Prefilter& prefilter() const { return prefilter_; }

  // `shape_padding` bytes after the message must be readable. The result is valid until the next call.
  // The members below are about this message.
  const Shape& look_at(std::string_view message);
  // In lower case, with single spaces.
  std::string_view lower();
  bool matches(const NumberTest& test) { return !missed_before(test) && matches_anew(test); }

  struct Span {
    std::size_t first;
    std::size_t last;
  };
  // For neighbouring messages, of which this one is at `own`: the tests that match across line breaks.
  std::vector<std::pair<const LineTest*, Span>> wrapped_matches(const Tests& tests,
                                                                const std::vector<std::string_view>& messages,
                                                                std::size_t own);

 private:
  // A phrase of a test's first clause, and the place of its key word.
  struct Trigger {
    const LineTest* test;
    std::string phrase;  // as a shape
    std::size_t offset;
    std::size_t size;
  };

  struct Slot {
    std::uint64_t hash = 0;
    std::unique_ptr<Shape> shape;
  };

  std::vector<std::string> index_words();
  Shape& add_shape(Slot& slot, std::uint64_t hash);
  void describe(Shape& shape);
  void narrow(std::vector<NumberTest>& tests);
  bool missed_before(const NumberTest& test) const {
    return !test.missed.empty() && message_.substr(test.begin, test.size) == test.missed;
  }
  bool matches_anew(const NumberTest& test);
  void add_test(const LineTest& test, const SearchedText& lower_shape, Shape& shape);
  bool confirms(const LineTest& test);
  bool is_excluded(const LineTest& test);

  const RuleBook& book_;
  std::size_t signal_words_ = 0;
  std::vector<std::vector<Trigger>> triggers_;  // by word
  std::vector<Trigger> found_by_numbers_;  // their words may be in one line of a shape and not in another
  Prefilter prefilter_;
  std::vector<Slot> slots_;
  std::size_t described_ = 0;
  std::vector<Prefilter::Place> places_;
  std::string_view message_;
  std::string lower_;
  bool has_lower_ = false;
};

}  // namespace mpimedic::diagnose::logs
