#include "diagnose/rules/rule_book.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "diagnose/ascii.hpp"
#include "diagnose/rules/entry.hpp"
#include "record/text.hpp"

namespace mpimedic::diagnose {
namespace {

constexpr int format_version = 1;
constexpr int longest_sign_chain = 100;
constexpr std::string_view condition_keys = "match unless near within crash with without";

// The values of the crash keys that have a fixed set, in the order of CrashKey.
constexpr std::array<std::string_view, 3> crash_values{
    "segv bus ill fpe abrt kill term int xcpu xfsz usr1 usr2 pipe trap sys hup quit none",
    "maperr accerr adrerr adraln objerr intdiv sent other none", "null low stack high none"};

Names split(std::string_view text, char separator) {
  Names names;
  do {
    names.emplace_back(trimmed(take_while(text, [separator](char c) { return c != separator; })));
  } while (take(text, {&separator, 1}));
  return names;
}

std::string id_of(const Entry& entry, std::string_view key) {
  entry.require(key);
  std::string id = entry.text(key);
  if (!std::ranges::all_of(id, [](char c) { return (is_word(c) && c == to_lower(c)) || c == '-'; })) {
    entry.fail(key, "use only lower-case letters, digits, - and _");
  }
  return id;
}

std::string version_of(const Entry& entry, std::string_view key) {
  std::string version = entry.text(key);
  const auto is_number = [](const std::string& part) {
    return !part.empty() && std::ranges::all_of(part, is_digit);
  };
  if (!version.empty() && !std::ranges::all_of(split(version, '.'), is_number)) {
    entry.fail(key, "give a version such as \"4.1\"");
  }
  return version;
}

void check_values(const Entry& entry, std::string_view key, const CrashTest::Field& field) {
  const auto index = static_cast<std::size_t>(field.key);
  if (index >= crash_values.size() || !entry.file().site) return;
  const Names values = split(crash_values.at(index), ' ');
  for (const Pattern& pattern : field.patterns) {
    if (std::ranges::none_of(values, [&pattern](const std::string& value) { return pattern.is(value); })) {
      entry.fail(key, fmt::format("'{}' matches none of: {}", pattern.source(), crash_values.at(index)));
    }
  }
}

class Builder {
 public:
  void add(const RuleFile& file) {
    const Entry root(file);
    root.require("version");
    if (root.number("version", 0, 1'000'000) != format_version) {
      root.fail("version", fmt::format("this mpimedic reads version {}", format_version));
    }
    root.allow_only("version mpi scheduler gpu gpu_words setup frames sign harmless cause");
    add_names(root.table("mpi"), book_.mpi_names);
    add_names(root.table("scheduler"), book_.scheduler_names);
    add_names(root.table("gpu"), book_.gpu_names);
    if (const std::optional<Entry> words = root.table("gpu_words")) add_gpu_words(*words);
    for (const Entry& entry : root.tables("setup")) add_setup(entry);
    for (const Entry& entry : root.tables("frames")) add_frames(entry);
    for (const Entry& entry : root.tables("sign")) add_sign(entry);
    for (const Entry& entry : root.tables("harmless")) add_harmless(entry);
    for (const Entry& entry : root.tables("cause")) add_cause(entry);
  }

  RuleBook finish() {
    for (const Reference& reference : references_) {
      if (const std::string problem = problem_with(reference); !problem.empty()) {
        reference.entry.fail(reference.key, problem);
      }
    }
    for (const auto& [id, entry] : sign_entries_) check_chain(id, entry, 0);
    return std::move(book_);
  }

 private:
  // Each is compiled at every start.
  static constexpr int most_site_patterns = 5000;

  Patterns patterns_of(const Entry& entry, std::string_view key) {
    Patterns patterns;
    for (const std::string& source : entry.texts(key)) {
      if (entry.file().site && ++site_patterns_ > most_site_patterns)
        entry.fail(key, fmt::format("a site's rules may have {} patterns at most", most_site_patterns),
                   patterns.size());
      patterns.emplace_back(source);
      // The tests check the built-in patterns, to spare every start that time.
      if (const std::string error = entry.file().site ? patterns.back().error() : ""; !error.empty()) {
        entry.fail(key, "bad pattern: " + error, patterns.size() - 1);
      }
    }
    return patterns;
  }

  CrashTest crash_test_of(const Entry& entry) {
    CrashTest test{{}, entry.flag("aligned"), entry.flag("recursive")};
    std::string keys = "aligned recursive";
    for (std::size_t index = 0; index < crash_key_names.size(); ++index) {
      for (const bool negated : {false, true}) {
        const std::string key = fmt::format("{}{}", negated ? "not_" : "", crash_key_names.at(index));
        keys += ' ' + key;
        if (!entry.has(key)) continue;
        test.fields.push_back({static_cast<CrashKey>(index), negated, patterns_of(entry, key)});
        check_values(entry, key, test.fields.back());
      }
    }
    entry.allow_only(keys);
    return test;
  }

  // A name that any file may define.
  enum class Kind { sign, cause, summary, mpi, gpu, gpu_word, scheduler };
  struct Reference {
    Kind kind;
    std::string name;
    Entry entry;
    std::string key;
  };

  Names refer(Kind kind, Names names, const Entry& entry, std::string_view key) {
    for (const std::string& name : names) references_.push_back({kind, name, entry, std::string(key)});
    return names;
  }

  bool is_sign(std::string_view name) const {
    if (take(name, sign::mpi_prefix)) return book_.mpi_names.contains(name);
    if (take(name, sign::scheduler_prefix)) return book_.scheduler_names.contains(name);
    if (take(name, sign::gpu_prefix)) return book_.gpu_names.contains(name);
    return std::ranges::count(sign::built_in, name) > 0 || record::is_listed(name, sign::of_live_jobs) ||
           book_.signs.contains(name);
  }

  std::string problem_with(const Reference& reference) const {
    const std::string& name = reference.name;
    const auto unless = [&name](bool fine, std::string_view problem) {
      return fine ? "" : fmt::format("{} '{}'", problem, name);
    };
    switch (reference.kind) {
      case Kind::sign: return unless(is_sign(name), "no rule defines the sign");
      case Kind::cause: return unless(book_.causes.contains(name), "no rule defines the cause");
      case Kind::summary:
        return unless(!book_.causes.at(name).summary.empty(), "no rule gives a summary for");
      case Kind::mpi: return unless(book_.mpi_names.contains(name), "no [mpi] table has");
      case Kind::gpu: return unless(book_.gpu_names.contains(name), "no [gpu] table has");
      case Kind::gpu_word: return unless(book_.gpu_words.contains(name), "no [gpu_words] table has");
      case Kind::scheduler: break;
    }
    return unless(book_.scheduler_names.contains(name), "no [scheduler] table has");
  }

  void check_chain(const std::string& id, const Entry& entry, int length) {
    if (!book_.signs.contains(id) || checked_signs_.contains(id)) return;
    if (length == longest_sign_chain) entry.fail("id", fmt::format("the sign '{}' depends on itself", id));
    for (const ConditionId condition : book_.signs.at(id)) {
      const SignTest& test = book_.conditions[condition].signs;
      for (const std::string& name : test.without) check_chain(name, entry, length + 1);
      for (const Names& names : test.with) {
        for (const std::string& name : names) check_chain(name, entry, length + 1);
      }
    }
    checked_signs_.insert(id);
  }

  SignTest sign_test_of(const Entry& entry) {
    SignTest test;
    for (const std::string& text : entry.texts("with")) {
      test.with.push_back(refer(Kind::sign, split(text, '|'), entry, "with"));
    }
    for (const std::string& text : entry.texts("without")) {
      const Names names = refer(Kind::sign, split(text, '|'), entry, "without");
      test.without.insert(test.without.end(), names.begin(), names.end());
    }
    return test;
  }

  // For the newest condition. `item` is the pattern's place in its list.
  void add_test(const Entry& entry, std::string_view key, Pattern pattern, std::size_t item) {
    if (entry.file().site && pattern.found_in(""))
      entry.fail(key, fmt::format("'{}' needs no text, so every line would match it", pattern.source()),
                 item);
    const bool near = key == "near";
    const bool by_numbers =
        pattern.reads_digits() ||
        (!near && std::ranges::any_of(book_.conditions.back().unless, &Pattern::reads_digits));
    book_.tests.push_back({std::move(pattern), book_.conditions.size() - 1, near, by_numbers});
  }

  ConditionId add_condition(const Entry& entry, std::string_view other_keys) {
    entry.allow_only(fmt::format("{} {}", other_keys, condition_keys));
    if (entry.has("match") && entry.has("crash")) entry.fail("crash", "give match or crash, not both");
    if (!entry.has("crash") && !entry.has("with")) entry.require("match");
    if (entry.has("unless") || entry.has("near")) entry.require("match");
    if (entry.has("within")) entry.require("near");

    Condition& condition = book_.conditions.emplace_back();
    condition.has_match = entry.has("match");
    condition.has_near = entry.has("near");
    condition.within = entry.number("within", 0, 1'000'000).value_or(condition.within);
    condition.unless = patterns_of(entry, "unless");
    condition.signs = sign_test_of(entry);
    if (const std::optional<Entry> crash = entry.table("crash")) condition.crash = crash_test_of(*crash);
    for (const std::string_view key : {"match", "near"}) {
      std::size_t item = 0;
      for (Pattern& pattern : patterns_of(entry, key)) add_test(entry, key, std::move(pattern), item++);
    }
    return book_.conditions.size() - 1;
  }

  static void add_names(const std::optional<Entry>& table,
                        std::map<std::string, std::string, std::less<>>& names) {
    if (!table) return;
    for (const std::string& id : table->keys()) names.try_emplace(id, table->text(id));
  }

  void add_gpu_words(const Entry& words) {
    for (const std::string& word : words.keys()) {
      const std::optional<Entry> by_gpu = words.table(word);
      if (by_gpu) refer(Kind::gpu, by_gpu->keys(), words, word);
      add_names(by_gpu, book_.gpu_words[word]);
    }
  }

  std::string text_with_gpu_words(const Entry& entry, std::string_view key) {
    std::string text = entry.text(key);
    refer(Kind::gpu_word, gpu_words_in(text), entry, key);
    return text;
  }

  void add_setup(const Entry& entry) {
    entry.allow_only("mpi scheduler gpu match version weight");
    entry.require("match");
    if (std::ranges::count(std::array{entry.has("mpi"), entry.has("scheduler"), entry.has("gpu")}, true) != 1)
      entry.fail("mpi", "give either mpi, scheduler or gpu");
    SetupRule rule{0,
                   entry.text("mpi"),
                   entry.text("scheduler"),
                   entry.text("gpu"),
                   version_of(entry, "version"),
                   entry.number("weight", 1, 100).value_or(50)};
    refer(Kind::mpi, entry.texts("mpi"), entry, "mpi");
    refer(Kind::scheduler, entry.texts("scheduler"), entry, "scheduler");
    refer(Kind::gpu, entry.texts("gpu"), entry, "gpu");
    std::size_t item = 0;
    for (Pattern& pattern : patterns_of(entry, "match")) {
      book_.conditions.emplace_back().has_match = true;
      rule.test = book_.tests.size();
      add_test(entry, "match", std::move(pattern), item++);
      book_.setups.push_back(rule);
    }
  }

  void add_frames(const Entry& entry) {
    entry.allow_only("class function file owner");
    if (!entry.has("file")) entry.require("function");
    book_.frames.push_back(
        {id_of(entry, "class"), patterns_of(entry, "function"), patterns_of(entry, "file"), owner_in(entry)});
  }

  static Owner owner_in(const Entry& entry) {
    constexpr std::array<std::string_view, 5> names{"program", "system", "mpi", "guard", "gpu"};
    const auto* const found = std::ranges::find(names, entry.text("owner"));
    if (found == names.end() && entry.has("owner"))
      entry.fail("owner", "give program, system, mpi, guard or gpu");
    return static_cast<Owner>(found - names.begin());
  }

  void add_sign(const Entry& entry) {
    const ConditionId condition = add_condition(entry, "id");
    const std::string id = id_of(entry, "id");
    book_.signs[id].push_back(condition);
    sign_entries_.try_emplace(id, entry);
  }

  void add_harmless(const Entry& entry) {
    const ConditionId condition = add_condition(entry, "note");
    entry.require("note");
    if (!entry.has("crash")) entry.require("match");
    book_.harmless.push_back({condition, entry.text("note")});
  }

  Clue clue_of(const Entry& entry) {
    const ConditionId condition = add_condition(entry, "weight summary confirm");
    book_.conditions[condition].is_clue = true;
    entry.require("weight");
    return {condition, entry.number("weight", -100, 100).value_or(0), entry.text("summary"),
            text_with_gpu_words(entry, "confirm")};
  }

  FixRule fix_of(const Entry& entry) {
    entry.allow_only("text mpi scheduler gpu from before with without rebuild variable");
    entry.require("text");
    if (entry.has("from") || entry.has("before")) entry.require("mpi");
    return {text_with_gpu_words(entry, "text"),
            refer(Kind::mpi, entry.texts("mpi"), entry, "mpi"),
            refer(Kind::scheduler, entry.texts("scheduler"), entry, "scheduler"),
            refer(Kind::gpu, entry.texts("gpu"), entry, "gpu"),
            version_of(entry, "from"),
            version_of(entry, "before"),
            sign_test_of(entry),
            entry.flag("rebuild").value_or(false),
            entry.file().site,
            patterns_of(entry, "variable")};
  }

  void add_cause(const Entry& entry) {
    entry.allow_only("id summary confirm explains job_may_finish clue fix");
    const std::string id = id_of(entry, "id");
    refer(Kind::summary, {id}, entry, "id");
    Cause& cause = book_.causes[id];
    if (std::string text = entry.text("summary"); cause.summary.empty()) cause.summary = std::move(text);
    if (std::string text = text_with_gpu_words(entry, "confirm"); cause.confirm.empty())
      cause.confirm = std::move(text);
    const Names explains = refer(Kind::cause, entry.texts("explains"), entry, "explains");
    cause.explains.insert(cause.explains.end(), explains.begin(), explains.end());
    cause.job_may_finish |= entry.flag("job_may_finish").value_or(false);
    for (const Entry& clue : entry.tables("clue")) cause.clues.push_back(clue_of(clue));
    for (const Entry& fix : entry.tables("fix")) cause.fixes.push_back(fix_of(fix));
  }

  RuleBook book_;
  int site_patterns_ = 0;
  std::vector<Reference> references_;
  std::map<std::string, Entry> sign_entries_;
  std::set<std::string> checked_signs_;
};

}  // namespace

Names gpu_words_in(std::string_view text) {
  constexpr std::string_view start = "{gpu:";
  Names words;
  for (std::size_t at = 0; (at = text.find(start, at)) != std::string_view::npos;) {
    at += start.size();
    if (const std::size_t end = text.find('}', at); end != std::string_view::npos)
      words.emplace_back(text.substr(at, end - at));
  }
  return words;
}

const PatternFilter& RuleBook::filter() const {
  if (!made_filter) {
    std::vector<std::string_view> expressions;
    expressions.reserve(tests.size());
    for (const LineTest& test : tests) expressions.emplace_back(test.pattern.source());
    made_filter = std::make_shared<PatternFilter>(expressions);
  }
  return *made_filter;
}

RuleBook parse_rule_book(const std::vector<RuleFile>& files) {
  Builder builder;
  for (const RuleFile& file : files) builder.add(file);
  return builder.finish();
}

}  // namespace mpimedic::diagnose
