#include "diagnose/log/analysis.hpp"

#include <algorithm>
#include <utility>

#include "diagnose/ascii.hpp"
#include "diagnose/log/common_prefix.hpp"
#include "diagnose/log/crash_collector.hpp"
#include "diagnose/log/first_error.hpp"
#include "diagnose/log/json_text.hpp"
#include "diagnose/log/line_buffer.hpp"
#include "diagnose/log/matcher.hpp"
#include "diagnose/log/message_text.hpp"
#include "diagnose/log/script_text.hpp"
#include "diagnose/log/weigh.hpp"

namespace mpimedic::diagnose {

// What a condition is for.
enum class ConditionRole : std::uint8_t { setup, sign, harmless, failure, clue };

namespace {

constexpr std::size_t block_size = std::size_t{64} << 10;  // stays in the processor's cache
constexpr std::size_t wrap_reach = 3;
// The lines that are taken to have one common prefix, and how many of them tell it.
constexpr std::size_t stretch = 512, sampled_lines = 32;
constexpr std::size_t flood = 8;  // from this streak on, the prefilter would only cost time
constexpr std::size_t most_own_findings = 64;

// A message that keeps coming back has the same neighbours, so it is joined with them ever more rarely.
bool is_due_for_joining(std::uint64_t count) { return count <= 16 || (count & (count - 1)) == 0; }

// What mpimedic wrote quotes other lines and names causes that it rules out.
bool is_own(std::string_view lower) {
  return lower.starts_with("mpimedic:") || holds(lower, " mpimedic: ") || holds(lower, "mpimedic@");
}

std::vector<ConditionRole> roles_in(const RuleBook& book) {
  std::vector<ConditionRole> roles;
  roles.reserve(book.conditions.size());
  for (const Condition& condition : book.conditions)
    roles.push_back(condition.is_clue ? ConditionRole::clue : ConditionRole::setup);
  for (const auto& [id, conditions] : book.signs) {
    // A program's own heading may be a comment.
    if (id == "carried-on") continue;
    for (const ConditionId condition : conditions)
      roles[condition] = id == sign::failed ? ConditionRole::failure : ConditionRole::sign;
  }
  for (const HarmlessRule& rule : book.harmless) roles[rule.condition] = ConditionRole::harmless;
  return roles;
}

// Only what has happened counts for a cause.
bool is_evidence(logs::ScriptText script, ConditionRole role) {
  using enum logs::ScriptText;
  return script == none || role == ConditionRole::setup || (script == setting && role == ConditionRole::sign);
}

}  // namespace

using namespace logs;

class LogAnalysis::Reader {
 public:
  Reader(Rules rules, AnalysisOptions options)
      : rules_(std::move(rules)),
        options_(std::move(options)),
        matcher_(rules_.book()),
        crashes_(rules_.book().frames),
        roles_(roles_in(rules_.book())) {
    facts_.observations.resize(rules_.book().conditions.size());
    if (options_.failed) options_.setup.signs.insert(sign::failed);
  }

  void begin_file(std::string name) {
    end_file();
    facts_.files.push_back(std::move(name));
  }

  void feed(std::string_view bytes) {
    if (facts_.files.empty()) facts_.files.emplace_back();
    json_.feed(bytes, [this](std::string_view text) { add_text(text); });
  }

  Diagnosis finish() {
    end_file();
    facts_.crashes = crashes_.finish();
    // Any fault in the log is then that of a process which the job has outlived.
    if (options_.setup.signs.contains(sign::no_rank_crashed)) std::erase_if(facts_.crashes, is_fault);
    Diagnosis diagnosis = weigh(rules_, facts_, options_.setup);
    diagnosis.lines = lines_;
    if (diagnosis.findings.empty()) diagnosis.first_error = errors_.first(facts_.files);
    return diagnosis;
  }

 private:
  void add_text(std::string_view bytes) {
    for (; !bytes.empty(); bytes.remove_prefix(std::min(block_size, bytes.size()))) {
      buffer_.append(bytes.substr(0, block_size));
      if (buffer_.lines().size() < examined_ + stretch + wrap_reach) continue;
      while (buffer_.lines().size() >= examined_ + stretch + wrap_reach) examine_until(examined_ + stretch);
      buffer_.drop(examined_ - wrap_reach);
      examined_ = wrap_reach;
    }
  }

  void end_file() {
    json_.end_input([this](std::string_view text) { add_text(text); });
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
    const std::size_t start = examined_;
    bool has_learnt = false;
    for (; examined_ < end; ++examined_) {
      const LineBuffer::Line& line = buffer_.lines()[examined_];
      if (streak_ < flood && !crashes_.expects_frame(position_of(examined_))) {
        if (!next_word || *next_word < line.begin)
          next_word = matcher_.prefilter().find(buffer_.text().substr(0, buffer_.lines()[end - 1].end + 1),
                                                line.begin);
        if (*next_word > line.end) {
          streak_ = 0;
          continue;
        }
      }
      if (!std::exchange(has_learnt, true)) learn_prefix(start, end);
      examine(examined_);
    }
  }

  [[gnu::noinline]] void learn_prefix(std::size_t start, std::size_t end) {
    start -= std::min(start, wrap_reach);
    std::vector<std::string_view> sample;
    // An odd step, since ranks often take turns.
    for (std::size_t at = start; at < end; at += (end - start) / sampled_lines | 1)
      sample.push_back(buffer_.text(buffer_.lines()[at]));
    prefix_ = CommonPrefix(sample);
  }

  // The common prefix may have taken a part of the message, so the line is read with it and without it.
  void examine(std::size_t index) {
    const std::string_view text = buffer_.text(buffer_.lines()[index]);
    const Prefixed whole = strip_prefixes(text);
    const std::string_view rest = prefix_.strip(text);
    Prefixed bare = rest.size() < whole.message.size() ? strip_prefixes(rest) : whole;
    if (bare.rank < 0) bare.rank = whole.rank, bare.bare_label = whole.bare_label;
    if (bare.process == 0) bare.process = whole.process;
    const ScriptText script = std::max(script_text_in(bare.message), script_text_in(whole.message));
    shown_ = {};
    if (bare.message.size() < whole.message.size() && !bare.message.empty() && !holds(text, "mpimedic:") &&
        !holds(text, "mpimedic@"))
      examine(index, bare, script, &Reader::bare_message);
    examine(index, whole, script, &Reader::whole_message);
    const SeenLine line{position_of(index), text, bare, shown_.ranks};
    if (shown_.is_error && !shown_.is_harmless && script == ScriptText::none) {
      shown_.is_failure ? errors_.add_failure(line) : errors_.add(line);
    }
  }

  std::string_view whole_message(std::string_view text) const { return strip_prefixes(text).message; }
  std::string_view bare_message(std::string_view text) const {
    return strip_prefixes(prefix_.strip(text)).message;
  }
  using MessageOf = std::string_view (Reader::*)(std::string_view) const;

  void examine(std::size_t index, const Prefixed& prefixed, ScriptText script, MessageOf message_of) {
    SeenLine line{position_of(index), buffer_.text(buffer_.lines()[index]), prefixed, {}};
    const Shape& shape = matcher_.look_at(line.prefixed.message);
    streak_ =
        shape.has_words ? std::min(streak_ + 1, 2 * flood) : streak_ - std::min<std::size_t>(streak_, 2);
    under_ctest_ = under_ctest_ || shape.starts_ctest;
    if (under_ctest_ && line.prefixed.bare_label) line.prefixed.rank = -1;
    const int label = line.prefixed.rank;
    line.ranks = label >= 0 ? RankRange{label, label} : ranks_at(line.prefixed.message, shape.rank_at);
    if (shape.names_mpimedic && take_own(line)) return;
    if (shown_.ranks.first < 0) shown_.ranks = line.ranks;
    shown_.is_error = shown_.is_error || shape.is_like_error;

    const auto counts = [&](const LineTest& test) {
      return is_evidence(script, roles_[test.condition]) &&
             (message_of != &Reader::bare_message || !is_ruled_out_by_prefix(test, line));
    };
    for (const LineTest* test : shape.matches) {
      if (counts(*test)) record(*test, line);
    }
    for (const NumberTest& open : shape.by_numbers) {
      if (counts(*open.test) && is_wanted(*open.test, line) && matcher_.matches(open))
        record(*open.test, line);
    }
    if (script != ScriptText::none) return;
    if (!shape.if_wrapped.empty() && is_due_for_joining(shape.count))
      match_wrapped(shape.if_wrapped, index, message_of);
    if (!shown_.is_of_crash) shown_.is_of_crash = add_to_crash(shape, line);
  }

  // What rules a line out may stand in the part that was taken for a prefix.
  bool is_ruled_out_by_prefix(const LineTest& test, const SeenLine& line) const {
    const Patterns& unless = rules_.book().conditions[test.condition].unless;
    if (test.near || unless.empty() || !is_wanted(test, line)) return false;
    std::string lower;
    collapse_blanks(line.text, true, lower);
    return any_found_in(unless, lower);
  }

  bool add_to_crash(const Shape& shape, const SeenLine& line) {
    if (shape.frame) return crashes_.add(line, shape.frame), true;
    if (shape.signal.leads == 0) return false;
    const SignalLine signal =
        shape.signal.fixed ? *shape.signal.fixed : parse_signal_line(matcher_.lower(), shape.signal);
    crashes_.add(line, signal);
    if (signal.kind == SignalLine::Kind::death) shown_.is_error = shown_.is_failure = true;
    return signal.kind != SignalLine::Kind::none;
  }

  // Once a condition holds, only a clue's further ranks are news.
  bool is_wanted(const LineTest& test, const SeenLine& line) const {
    const Observation& seen = facts_.observations[test.condition];
    return !seen.holds || (rules_.book().conditions[test.condition].is_clue && !test.near &&
                           line.ranks.first >= 0 && !seen.ranks.contains(line.ranks.last));
  }

  void record(const LineTest& test, const SeenLine& line) {
    const ConditionRole role = roles_[test.condition];
    if (role == ConditionRole::harmless && !test.near) shown_.is_harmless = true;
    // Python's comes before its message.
    if (role == ConditionRole::failure && !line.prefixed.message.starts_with("Traceback"))
      shown_.is_error = shown_.is_failure = true;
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

  [[gnu::noinline]] void match_wrapped(Tests tests, std::size_t index, MessageOf message_of) {
    std::erase_if(tests, [this](const LineTest* test) { return facts_.observations[test->condition].holds; });
    if (tests.empty()) return;
    std::vector<std::size_t> indices;
    std::vector<std::string_view> messages;
    std::size_t own = 0;
    const std::size_t end = std::min(index + wrap_reach + 1, buffer_.lines().size());
    for (std::size_t at = index - std::min(index, wrap_reach); at < end; ++at) {
      const std::string_view message = (this->*message_of)(buffer_.text(buffer_.lines()[at]));
      if (at == index) own = messages.size();
      if (at != index &&
          (message.empty() || message.starts_with("mpimedic") || script_text_in(message) != ScriptText::none))
        continue;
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
      const Prefixed prefixed =
          strip_prefixes(message_of == &Reader::bare_message ? prefix_.strip(first) : first);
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
  std::vector<ConditionRole> roles_;  // by ConditionId
  ErrorTrail errors_;
  JsonText json_;
  LineBuffer buffer_;
  CommonPrefix prefix_;
  // What the readings of the current line have shown.
  struct {
    bool is_error, is_failure, is_harmless, is_of_crash;
    RankRange ranks;
  } shown_{};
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
