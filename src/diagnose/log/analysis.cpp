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
#include "diagnose/log/script_text.hpp"
#include "diagnose/log/weigh.hpp"
#include "diagnose/rules/message_text.hpp"

namespace mpimedic::diagnose {

// What a condition is for.
enum class ConditionRole : std::uint8_t { setup, sign, harmless, failure, clue };

namespace {

constexpr std::size_t block_size = std::size_t{64} << 10;  // stays in the processor's cache
// Wrapped text is sought for so many lines at once, and may start or end that far outside them.
constexpr std::size_t joined_lines = 16, wrap_reach = 3;
// The lines that are taken to have one common prefix, and how many of them tell it.
constexpr std::size_t stretch = 512, sampled_lines = 32;
constexpr std::size_t most_own_findings = 64;

// A line that keeps coming back has the same prefix and neighbours, so they are looked at ever more rarely.
bool is_due_for_a_look(std::uint64_t count) { return count <= 16 || (count & (count - 1)) == 0; }

// What mpimedic wrote quotes other lines and names causes that it rules out.
bool is_own(std::string_view lower) {
  return lower.starts_with("mpimedic:") || holds(lower, " mpimedic: ") || holds(lower, "mpimedic@");
}

// Looser than `is_own`, for a line whose prefix is not known yet.
bool may_be_own(std::string_view line) { return holds(line, "mpimedic:") || holds(line, "mpimedic@"); }

std::vector<ConditionRole> roles_in(const RuleBook& book) {
  std::vector<ConditionRole> roles;
  roles.reserve(book.conditions.size());
  for (const Condition& condition : book.conditions)
    roles.push_back(condition.is_clue ? ConditionRole::clue : ConditionRole::setup);
  for (const auto& [id, conditions] : book.signs) {
    // A program's own heading may be a comment.
    if (id == sign::at_work) continue;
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

  // A line is read with the log's common prefix and without it, since that may have taken a part of the
  // message.
  enum class Reading : std::uint8_t { whole, bare };

  struct Wrapped {
    const LineTest* test;
    Reading reading;
    std::size_t first;  // lines of the buffer
    std::size_t last;
  };

  void examine_until(std::size_t end) {
    const std::size_t start = examined_;
    std::size_t joined_until = start;
    bool has_learnt = false;
    for (; examined_ < end; ++examined_) {
      LineShape& shape = matcher_.glance_at(text_of(examined_));
      const bool is_due = is_due_for_a_look(shape.count);
      const bool joins = is_due && examined_ >= joined_until;
      const bool may_tell =
          (shape.has_words && (is_due || shape.had_news)) || crashes_.expects_frame(position_of(examined_));
      if ((joins || may_tell) && !std::exchange(has_learnt, true)) learn_prefix(start, end);
      if (joins) {
        joined_until = std::min(end, examined_ + joined_lines);
        find_wrapped(examined_, joined_until);
      }
      if (may_tell || std::ranges::any_of(wrapped_, [this](const Wrapped& one) { return is_here(one); })) {
        examine();
        shape.had_news = shown_.may_be_news;
      }
      if (examined_ + 1 == joined_until) wrapped_.clear();
    }
  }

  std::string_view text_of(std::size_t index) const { return buffer_.text(buffer_.lines()[index]); }
  bool is_here(const Wrapped& wrapped) const {
    return wrapped.first <= examined_ && examined_ <= wrapped.last;
  }

  Prefixed read(std::size_t index, Reading reading) const {
    return strip_prefixes(reading == Reading::bare ? prefix_.strip(text_of(index)) : text_of(index));
  }

  void learn_prefix(std::size_t start, std::size_t end) {
    start -= std::min(start, wrap_reach);
    std::vector<std::string_view> sample;
    // An odd step, since ranks often take turns.
    for (std::size_t at = start; at < end; at += (end - start) / sampled_lines | 1)
      sample.push_back(text_of(at));
    prefix_ = CommonPrefix(sample);
  }

  void examine() {
    const std::string_view text = text_of(examined_);
    const Prefixed whole = strip_prefixes(text);
    const std::string_view rest = prefix_.strip(text);
    Prefixed bare = rest.size() < whole.message.size() ? strip_prefixes(rest) : whole;
    if (bare.rank < 0) bare.rank = whole.rank, bare.bare_label = whole.bare_label;
    if (bare.process == 0) bare.process = whole.process;
    const ScriptText script = std::max(script_text_in(bare.message), script_text_in(whole.message));
    shown_ = {};
    if (bare.message.size() < whole.message.size() && !bare.message.empty() && !may_be_own(text))
      examine(bare, script, Reading::bare);
    examine(whole, script, Reading::whole);
    for (const Wrapped& wrapped : wrapped_) {
      if (is_here(wrapped)) record(wrapped);
    }
    const SeenLine line{position_of(examined_), text, bare, shown_.ranks};
    if (shown_.is_error && !shown_.is_harmless && script == ScriptText::none) {
      shown_.is_failure ? errors_.add_failure(line) : errors_.add(line);
    }
  }

  // ctest's labels are the numbers of its tests.
  int rank_label(const Prefixed& prefixed) const {
    return under_ctest_ && prefixed.bare_label ? -1 : prefixed.rank;
  }

  void examine(const Prefixed& prefixed, ScriptText script, Reading reading) {
    SeenLine line{position_of(examined_), text_of(examined_), prefixed, {}};
    const MessageShape& shape = matcher_.look_at(line.prefixed.message);
    under_ctest_ = under_ctest_ || shape.starts_ctest;
    const int label = line.prefixed.rank = rank_label(prefixed);
    line.ranks = label >= 0 ? RankRange{label, label} : ranks_at(line.prefixed.message, shape.rank_at);
    shown_.may_be_news = shown_.may_be_news || may_be_news(shape);
    if (shape.names_mpimedic && take_own(line)) return;
    if (shown_.ranks.first < 0) shown_.ranks = line.ranks;
    shown_.is_error = shown_.is_error || shape.is_like_error;

    const auto counts = [&](const LineTest& test) {
      return is_evidence(script, roles_[test.condition]) &&
             (reading == Reading::whole || !is_ruled_out_by_prefix(test, line));
    };
    for (const LineTest* test : shape.matches) {
      if (counts(*test)) record(*test, line);
    }
    for (const LineTest* test : shape.by_numbers) {
      if (is_wanted(*test, line) && matcher_.matches(*test) && counts(*test)) record(*test, line);
    }
    if (script == ScriptText::none && !shown_.is_of_crash) shown_.is_of_crash = add_to_crash(shape, line);
  }

  bool may_be_news(const MessageShape& shape) const {
    const auto is_open = [this](const LineTest* test) {
      return !facts_.observations[test->condition].holds || roles_[test->condition] == ConditionRole::clue ||
             roles_[test->condition] == ConditionRole::failure;
    };
    return shape.is_like_error || shape.names_mpimedic || shape.starts_ctest || shape.frame ||
           shape.signal.leads != 0 || std::ranges::any_of(shape.matches, is_open) ||
           std::ranges::any_of(shape.by_numbers, is_open);
  }

  // What rules a line out may stand in the part that was taken for a prefix.
  bool is_ruled_out_by_prefix(const LineTest& test, const SeenLine& line) const {
    return is_wanted(test, line) && matcher_.is_excluded(test, folded(line.text));
  }

  bool add_to_crash(const MessageShape& shape, const SeenLine& line) {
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

  bool take_own(const SeenLine& line) {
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

  // Of the lines that have one and tell what has happened.
  struct Messages {
    std::vector<std::size_t> indices;
    std::vector<std::string_view> texts;
  };

  Messages messages_in(std::size_t start, std::size_t end, Reading reading) const {
    Messages messages;
    for (std::size_t at = start; at < end; ++at) {
      const std::string_view message = read(at, reading).message;
      if (message.empty() || may_be_own(text_of(at)) || script_text_in(message) != ScriptText::none) continue;
      messages.indices.push_back(at);
      messages.texts.push_back(message);
    }
    return messages;
  }

  void find_wrapped(std::size_t start, std::size_t end) {
    start -= std::min(start, wrap_reach);
    end = std::min(end + wrap_reach, buffer_.lines().size());
    const auto search = [this](const Messages& messages, Reading reading) {
      for (const auto& [test, first, last] : matcher_.wrapped_matches(messages.texts)) {
        const Wrapped wrapped{test, reading, messages.indices[first], messages.indices[last]};
        if (wrapped.last - wrapped.first <= 2 * wrap_reach) wrapped_.push_back(wrapped);
      }
    };
    const Messages bare = messages_in(start, end, Reading::bare);
    const Messages whole = messages_in(start, end, Reading::whole);
    if (bare.texts != whole.texts) search(bare, Reading::bare);
    search(whole, Reading::whole);
  }

  void record(const Wrapped& wrapped) {
    const Prefixed first = read(wrapped.first, wrapped.reading);
    std::string text(trimmed(text_of(wrapped.first)));
    std::string message(first.message);
    for (const std::string_view more :
         messages_in(wrapped.first + 1, wrapped.last + 1, wrapped.reading).texts) {
      (text += ' ') += more;
      (message += '\n') += more;
    }
    const int label = rank_label(first);
    const RankRange ranks = label >= 0 ? RankRange{label, label} : ranks_at(text, rank_offset(text));
    record(*wrapped.test, {position_of(wrapped.first), text, {message}, ranks});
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
  std::vector<Wrapped> wrapped_;  // among the lines that were joined last
  // What the readings of the current line have shown.
  struct {
    bool is_error, is_failure, is_harmless, is_of_crash, may_be_news;
    RankRange ranks;
  } shown_{};
  std::size_t examined_ = 0;  // lines of the buffer
  std::uint64_t lines_ = 0;   // of the files that have ended
  bool under_ctest_ = false;
};

LogAnalysis::LogAnalysis(const Rules& rules, AnalysisOptions options)
    : reader_(std::make_unique<Reader>(rules, std::move(options))) {}

LogAnalysis::~LogAnalysis() = default;

void LogAnalysis::begin_file(std::string name) { reader_->begin_file(std::move(name)); }

void LogAnalysis::feed(std::string_view bytes) { reader_->feed(bytes); }

Diagnosis LogAnalysis::finish() { return reader_->finish(); }

}  // namespace mpimedic::diagnose
