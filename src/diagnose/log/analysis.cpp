#include "diagnose/log/analysis.hpp"

#include <algorithm>

#include "diagnose/ascii.hpp"
#include "diagnose/log/crash_collector.hpp"
#include "diagnose/log/line_buffer.hpp"
#include "diagnose/log/matcher.hpp"
#include "diagnose/log/weigh.hpp"

namespace mpimedic::diagnose {
namespace {

constexpr std::size_t block_size = std::size_t{64} << 10;  // stays in the processor's cache
constexpr std::size_t wrap_reach = 3;
constexpr std::size_t flood = 8;  // from this streak on, the prefilter would only cost time
constexpr std::size_t most_own_findings = 64;

// A message that keeps coming back has the same neighbours, so it is joined with them ever more rarely.
bool is_due_for_joining(std::uint64_t count) { return count <= 16 || (count & (count - 1)) == 0; }

// What mpimedic wrote quotes other lines and names causes that it rules out.
bool is_own(std::string_view lower) {
  return lower.starts_with("mpimedic:") || holds(lower, " mpimedic: ") || holds(lower, "mpimedic@");
}

}  // namespace

using namespace logs;

class LogAnalysis::Reader {
 public:
  Reader(Rules rules, AnalysisOptions options)
      : rules_(std::move(rules)),
        options_(std::move(options)),
        matcher_(rules_.book()),
        crashes_(rules_.book().frames) {
    facts_.observations.resize(rules_.book().conditions.size());
    if (options_.failed) options_.setup.signs.insert(sign::failed);
  }

  void begin_file(std::string name) {
    end_file();
    facts_.files.push_back(std::move(name));
  }

  void feed(std::string_view bytes) {
    if (facts_.files.empty()) facts_.files.emplace_back();
    for (; !bytes.empty(); bytes.remove_prefix(std::min(block_size, bytes.size()))) {
      buffer_.append(bytes.substr(0, block_size));
      if (buffer_.lines().size() <= examined_ + wrap_reach) continue;
      examine_until(buffer_.lines().size() - wrap_reach);
      const std::size_t kept = std::min(examined_, wrap_reach);
      buffer_.drop(examined_ - kept);
      examined_ = kept;
    }
  }

  Diagnosis finish() {
    end_file();
    facts_.crashes = crashes_.finish();
    // Any fault in the log is then that of a process which the job has outlived.
    if (options_.setup.signs.contains(sign::no_rank_crashed)) std::erase_if(facts_.crashes, is_fault);
    Diagnosis diagnosis = weigh(rules_, facts_, options_.setup);
    diagnosis.lines = lines_;
    return diagnosis;
  }

 private:
  void end_file() {
    buffer_.end_input();
    examine_until(buffer_.lines().size());
    if (!buffer_.lines().empty()) lines_ += buffer_.lines().back().number;
    crashes_.end_file();
    buffer_ = {};
    examined_ = 0;
    under_ctest_ = false;
  }

  Position position_of(std::size_t index) const {
    return {facts_.files.size() - 1, buffer_.lines()[index].number};
  }

  // All that each line passes through is inlined here, and the rest is kept out.
  [[gnu::flatten]] void examine_until(std::size_t end) {
    std::optional<std::size_t> next_word;
    for (; examined_ < end; ++examined_) {
      const LineBuffer::Line& line = buffer_.lines()[examined_];
      if (streak_ < flood && !crashes_.expects_frame(position_of(examined_))) {
        if (!next_word || *next_word < line.begin)
          next_word = matcher_.prefilter().find(buffer_.text(), line.begin);
        if (*next_word > line.end) {
          streak_ = 0;
          continue;
        }
      }
      examine(examined_);
    }
  }

  void examine(std::size_t index) {
    const std::string_view text = buffer_.text(buffer_.lines()[index]);
    SeenLine line{position_of(index), text, strip_prefixes(text), {}};
    const Shape& shape = matcher_.look_at(line.prefixed.message);
    streak_ =
        shape.has_words ? std::min(streak_ + 1, 2 * flood) : streak_ - std::min<std::size_t>(streak_, 2);
    under_ctest_ = under_ctest_ || shape.starts_ctest;
    if (under_ctest_ && line.prefixed.bare_label) line.prefixed.rank = -1;
    const int label = line.prefixed.rank;
    line.ranks = label >= 0 ? RankRange{label, label} : ranks_at(line.prefixed.message, shape.rank_at);
    if (shape.names_mpimedic && take_own(line)) return;

    for (const LineTest* test : shape.matches) record(*test, line);
    for (const NumberTest& open : shape.by_numbers) {
      if (is_wanted(*open.test, line) && matcher_.matches(open)) record(*open.test, line);
    }
    if (!shape.if_wrapped.empty() && is_due_for_joining(shape.count)) match_wrapped(shape.if_wrapped, index);
    if (shape.frame) {
      crashes_.add(line, shape.frame);
    } else if (shape.signal.fixed) {
      crashes_.add(line, *shape.signal.fixed);
    } else if (shape.signal.leads != 0) {
      crashes_.add(line, parse_signal_line(matcher_.lower(), shape.signal));
    }
  }

  // Once a condition holds, only a clue's further ranks are news.
  bool is_wanted(const LineTest& test, const SeenLine& line) const {
    const Observation& seen = facts_.observations[test.condition];
    return !seen.holds || (rules_.book().conditions[test.condition].is_clue && !test.near &&
                           line.ranks.first >= 0 && !seen.ranks.contains(line.ranks.last));
  }

  void record(const LineTest& test, const SeenLine& line) {
    facts_.observations[test.condition].record(rules_.book().conditions[test.condition], test, line);
  }

  [[gnu::noinline]] bool take_own(const SeenLine& line) {
    if (options_.on_own_line) {
      options_.on_own_line(
          {facts_.files.back(), line.position.line, line.text, line.prefixed.message, line.prefixed.rank});
    }
    if (!is_own(matcher_.lower())) return false;
    if (std::optional<OwnFinding> own = parse_own_finding(line)) {
      std::vector<OwnFinding>& known = facts_.own_findings;
      const auto same = std::ranges::find_if(known, [&own](const OwnFinding& one) {
        return one.cause == own->cause && one.confidence == own->confidence;
      });
      if (same != known.end()) {
        same->ranks.insert(own->ranks);
      } else if (known.size() < most_own_findings) {
        known.push_back(std::move(*own));
      }
    }
    return true;
  }

  [[gnu::noinline]] void match_wrapped(Tests tests, std::size_t index) {
    std::erase_if(tests, [this](const LineTest* test) { return facts_.observations[test->condition].holds; });
    if (tests.empty()) return;
    std::vector<std::size_t> indices;
    std::vector<std::string_view> messages;
    std::size_t own = 0;
    const std::size_t end = std::min(index + wrap_reach + 1, buffer_.lines().size());
    for (std::size_t at = index - std::min(index, wrap_reach); at < end; ++at) {
      const std::string_view message = strip_prefixes(buffer_.text(buffer_.lines()[at])).message;
      if (at == index) own = messages.size();
      if (at != index && (message.empty() || message.starts_with("mpimedic"))) continue;
      indices.push_back(at);
      messages.push_back(message);
    }
    for (const auto& [test, span] : matcher_.wrapped_matches(tests, messages, own)) {
      const std::string_view first = buffer_.text(buffer_.lines()[indices[span.first]]);
      std::string text(trimmed(first));
      std::string message(messages[span.first]);
      for (std::size_t at = span.first + 1; at <= span.last; ++at) {
        (text += ' ') += messages[at];
        (message += '\n') += messages[at];
      }
      const Prefixed prefixed = strip_prefixes(first);
      const int label = under_ctest_ && prefixed.bare_label ? -1 : prefixed.rank;
      const RankRange ranks = label >= 0 ? RankRange{label, label} : ranks_at(text, rank_offset(text));
      record(*test, {position_of(indices[span.first]), text, {message}, ranks});
    }
  }

  Rules rules_;
  AnalysisOptions options_;
  Matcher matcher_;
  CrashCollector crashes_;
  LogFacts facts_;
  LineBuffer buffer_;
  std::size_t examined_ = 0;  // lines of the buffer
  std::uint64_t lines_ = 0;   // of the files that have ended
  std::size_t streak_ = 0;    // rises with each line that the prefilter lets through
  bool under_ctest_ = false;
};

LogAnalysis::LogAnalysis(const Rules& rules, AnalysisOptions options)
    : reader_(std::make_unique<Reader>(rules, std::move(options))) {}

LogAnalysis::~LogAnalysis() = default;

void LogAnalysis::begin_file(std::string name) { reader_->begin_file(std::move(name)); }

void LogAnalysis::feed(std::string_view bytes) { reader_->feed(bytes); }

Diagnosis LogAnalysis::finish() { return reader_->finish(); }

}  // namespace mpimedic::diagnose
