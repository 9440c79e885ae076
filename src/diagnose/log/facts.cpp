#include "diagnose/log/facts.hpp"

#include "diagnose/ascii.hpp"

namespace mpimedic::diagnose::logs {

void Observation::record(const Condition& condition, const LineTest& test, const SeenLine& line) {
  Sighting& seen = test.near ? near : match;
  if (!holds) {
    seen.quote.position = line.position;
    seen.quote.text = line.text;
    seen.message = line.prefixed.message;
    seen.ranks = line.ranks;
    seen.test = &test;
    holds = match.test != nullptr &&
            (!condition.has_near ||
             (near.test != nullptr && near.quote.position.within(static_cast<std::uint64_t>(condition.within),
                                                                 match.quote.position)));
    if (holds && condition.is_clue) ranks.insert(match.ranks.first >= 0 ? match.ranks : near.ranks);
  } else if (condition.is_clue && !test.near) {
    ranks.insert(line.ranks);
  }
}

std::optional<OwnFinding> parse_own_finding(const SeenLine& line) {
  constexpr std::string_view own_prefix = "mpimedic: ";
  const std::size_t at = lower_case(line.prefixed.message).find(own_prefix);
  if (at == std::string::npos) return std::nullopt;
  std::string_view text = line.prefixed.message.substr(at + own_prefix.size());
  const std::string_view cause = take_while(text, [](char c) { return is_word(c) || c == '-'; });
  if (cause.empty() || !take(text, " (")) return std::nullopt;

  for (std::size_t index = 0; index < confidence_names.size(); ++index) {
    if (!take(text, confidence_names.at(index))) continue;
    const std::size_t colon = text.find(": ");
    if (!take(text, ")") || colon == std::string_view::npos) break;
    OwnFinding finding{lower_case(cause),
                       static_cast<Confidence>(index),
                       std::string(text.substr(colon + 1)),
                       {},
                       {line.position, std::string(line.text)}};
    if (!take(text, ", ranks ")) take(text, ", rank ");
    while (const std::optional<int> first = take_number(text)) {
      finding.ranks.insert({*first, take(text, "-") ? take_number(text).value_or(*first) : *first});
      take(text, ",");
    }
    return finding;
  }
  return std::nullopt;
}

}  // namespace mpimedic::diagnose::logs
