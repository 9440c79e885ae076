#include "diagnose/log/conditions.hpp"

#include "diagnose/rules/message_text.hpp"
#include "diagnose/rules/setup.hpp"

namespace mpimedic::diagnose::logs {
namespace {

Captures captures_of(const Sighting& sighting) {
  std::optional<Pattern::Match> match = sighting.test->pattern.find(collapse_blanks(sighting.message));
  return match ? std::move(match->captures) : Captures();
}

// Of a long line, the part that matched.
Quote quote_of(const Sighting& sighting) {
  constexpr std::size_t longest = 300;
  constexpr std::size_t lead = 100;
  if (sighting.quote.text.size() <= longest) return sighting.quote;
  std::string text = collapse_blanks(sighting.quote.text);
  const std::optional<Pattern::Match> match = sighting.test->pattern.find(text);
  if (match && match->end > longest && match->begin > lead) text = "..." + text.substr(match->begin - lead);
  return {sighting.quote.position, text};
}

Grounds line_grounds(const Observation& seen) {
  Grounds grounds{{quote_of(seen.match)}, {}, seen.match.quote.position, captures_of(seen.match), seen.ranks};
  if (seen.near.test != nullptr) {
    grounds.quotes.push_back(quote_of(seen.near));
    grounds.captures.merge(captures_of(seen.near));
  }
  return grounds;
}

// Programs catch the user signals to write a checkpoint, and go on.
bool is_death(const Crash& crash) { return !crash.value(CrashKey::signal).starts_with("usr"); }

}  // namespace

Conditions::Conditions(const RuleBook& book, const LogFacts& facts, const Setup& known)
    : book_(book), facts_(facts) {
  setup_ = complete_setup(book, known, [&facts](const LineTest& test) -> std::optional<Captures> {
    const Observation& seen = facts.observations[test.condition];
    if (!seen.holds) return std::nullopt;
    return captures_of(seen.match);
  });
  for (const Crash& crash : facts.crashes) {
    if (is_death(crash)) setup_.signs.insert({sign::crashed, sign::failed});
  }
  for (const auto& [name, conditions] : book.signs) {
    if (sign_grounds(name)) setup_.signs.insert(name);
  }
}

const std::optional<Grounds>& Conditions::sign_grounds(const std::string& name) {
  if (const auto known = signs_.find(name); known != signs_.end()) return known->second;
  std::optional<Grounds> found;
  if (has_sign(setup_, name)) {
    found.emplace();
  } else if (const auto sign = book_.signs.find(name); sign != book_.signs.end()) {
    for (auto id = sign->second.begin(); id != sign->second.end() && !found; ++id) found = grounds(*id);
  }
  return signs_[name] = std::move(found);
}

std::optional<Grounds> Conditions::crash_grounds(const CrashTest& test) const {
  std::optional<Grounds> grounds;
  for (const Crash& crash : facts_.crashes) {
    if (!crash.passes(test)) continue;
    if (!grounds) grounds = Grounds{crash.quotes, {}, crash.start, crash.captures, {}};
    grounds->ranks.insert(crash.ranks);
  }
  return grounds;
}

// A condition that has no lines of its own rests on those of its signs.
void Conditions::add_context(const SignTest& signs, Grounds& grounds) {
  const bool own_lines = !grounds.quotes.empty();
  for (const Names& names : signs.with) {
    for (const std::string& name : names) {
      const std::optional<Grounds>& sign = sign_grounds(name);
      if (!sign) continue;
      if (sign->quotes.empty() || (name == sign::failed && !grounds.quotes.empty())) break;
      std::vector<Quote>& quotes = own_lines ? grounds.context : grounds.quotes;
      quotes.insert(quotes.end(), sign->quotes.begin(), sign->quotes.end());
      grounds.captures.insert(sign->captures.begin(), sign->captures.end());
      if (!own_lines) grounds.start = std::max(grounds.start, sign->start);
      if (!own_lines) grounds.ranks.insert(sign->ranks);
      break;
    }
  }
}

std::optional<Grounds> Conditions::grounds(ConditionId id) {
  const Condition& condition = book_.conditions[id];
  const Observation& seen = facts_.observations[id];
  if (condition.has_match && !seen.holds) return std::nullopt;
  if (condition.crash && facts_.crashes.empty()) return std::nullopt;
  if (!condition.signs.passes([this](const std::string& name) { return sign_grounds(name).has_value(); })) {
    return std::nullopt;
  }
  std::optional<Grounds> grounds = condition.has_match ? line_grounds(seen) : Grounds();
  if (condition.crash) grounds = crash_grounds(*condition.crash);
  if (grounds) add_context(condition.signs, *grounds);
  return grounds;
}

}  // namespace mpimedic::diagnose::logs
