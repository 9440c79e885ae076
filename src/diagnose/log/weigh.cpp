#include "diagnose/log/weigh.hpp"

#include <algorithm>

#include "diagnose/ascii.hpp"
#include "diagnose/log/conditions.hpp"
#include "diagnose/printable.hpp"

namespace mpimedic::diagnose::logs {
namespace {

constexpr double certain_score = 90;
constexpr double likely_score = 60;
constexpr double explaining_score = 40;
constexpr double least_score = 20;
constexpr double lateness_cost = 10;
constexpr double safe_lead = 15;
// By Confidence. What mpimedic saw in the running job goes before what its log suggests.
constexpr std::array<double, 3> own_standings{300, 200, 50};

constexpr std::size_t most_findings = 5;
constexpr std::size_t most_evidence = 6;
constexpr std::size_t longest_text = 300;

struct Support {
  const Clue* clue;
  Grounds grounds;
};

struct Candidate {
  std::string id;
  std::vector<Support> supports{};  // the strongest first
  double score = 0;
  double standing = 0;  // the score, as changed by the other causes
  Confidence confidence = Confidence::possible;
  bool symptom = false;
  const OwnFinding* own = nullptr;

  Position start() const { return own != nullptr ? own->quote.position : supports.front().grounds.start; }
  void limit(Confidence best) { confidence = std::max(confidence, best); }
};
using Candidates = std::vector<Candidate>;

// A helper of the job script may fail without harm to the program that comes after it.
bool is_outlived(const Candidate& candidate, Conditions& conditions) {
  const std::optional<Grounds>& work = conditions.sign_grounds(sign::at_work);
  return work && conditions.sign_grounds(sign::finished) &&
         std::ranges::all_of(candidate.supports, [&work](const Support& support) {
           return support.grounds.start.file == work->start.file && support.grounds.start < work->start;
         });
}

Candidate assess(const std::string& id, const Cause& cause, Conditions& conditions) {
  Candidate candidate{id};
  double against = 0;
  for (const Clue& clue : cause.clues) {
    std::optional<Grounds> grounds = conditions.grounds(clue.condition);
    if (grounds && clue.weight > 0) candidate.supports.push_back({&clue, std::move(*grounds)});
    if (grounds && clue.weight < 0) against -= clue.weight;
  }
  if (candidate.supports.empty()) return candidate;
  std::ranges::stable_sort(candidate.supports, {},
                           [](const Support& support) { return -support.clue->weight; });
  const double strongest = candidate.supports.front().clue->weight;
  double score = strongest;
  for (std::size_t i = 1; i < candidate.supports.size(); ++i) {
    score += (100 - score) * candidate.supports[i].clue->weight / 200;
  }
  candidate.standing = candidate.score = score - against;
  if (candidate.score >= likely_score) candidate.confidence = Confidence::likely;
  if (std::min(candidate.score, strongest) >= certain_score) candidate.confidence = Confidence::certain;
  if (!cause.job_may_finish && is_outlived(candidate, conditions)) candidate.limit(Confidence::possible);
  return candidate;
}

void sort(Candidates& candidates) {
  std::ranges::stable_sort(candidates, {},
                           [](const Candidate& one) { return std::pair(-one.standing, one.start()); });
}

bool explains(const RuleBook& book, const Candidate& cause, const Candidate& symptom) {
  const auto found = book.causes.find(cause.id);
  return cause.score >= explaining_score && found != book.causes.end() &&
         std::ranges::count(found->second.explains, symptom.id) > 0;
}

void prefer_first_failure(const RuleBook& book, Candidates& candidates) {
  for (Candidate& late : candidates) {
    const auto came_before = [&](const Candidate& early) {
      return early.score >= likely_score && early.start().file == late.start().file &&
             early.start() < late.start() && !explains(book, late, early);
    };
    if (late.own == nullptr && std::ranges::any_of(candidates, came_before)) late.standing -= lateness_cost;
  }
}

// Of two causes that explain each other, the better one stays.
void explain_away(const RuleBook& book, Candidates& candidates) {
  for (const Candidate& cause : candidates) {
    for (Candidate& other : candidates) {
      if (&other == &cause || other.own != nullptr || !explains(book, cause, other)) continue;
      if (cause.symptom && explains(book, other, cause)) continue;
      other.symptom = true;
      other.confidence = Confidence::possible;
      other.standing = cause.score >= certain_score ? 0 : std::min(other.standing, cause.standing - 1);
    }
  }
  std::erase_if(candidates, [](const Candidate& one) { return one.standing <= 0; });
}

bool rests_on(const Candidate& candidate, const Position& position) {
  return std::ranges::any_of(candidate.supports, [&position](const Support& support) {
    return support.grounds.start == position ||
           std::ranges::count(support.grounds.quotes, position, &Quote::position) > 0;
  });
}

void weigh_rivals(Candidates& candidates) {
  for (auto better = candidates.begin(); better != candidates.end(); ++better) {
    for (auto worse = better + 1; worse != candidates.end(); ++worse) {
      if (worse->symptom || worse->own != nullptr) continue;
      const bool same_grounds = rests_on(*better, worse->start());
      const bool close = better->standing - worse->standing < safe_lead;
      worse->limit(same_grounds || better->own != nullptr ? Confidence::possible : Confidence::likely);
      if (close && better->own == nullptr)
        better->limit(same_grounds ? Confidence::possible : Confidence::likely);
    }
  }
}

void add_own(const OwnFinding& own, Candidates& candidates) {
  auto found = std::ranges::find(candidates, own.cause, &Candidate::id);
  Candidate& candidate = found != candidates.end() ? *found : candidates.emplace_back(Candidate{own.cause});
  const double standing = own_standings.at(static_cast<std::size_t>(own.confidence));
  if (standing <= candidate.standing) return;
  candidate.standing = candidate.score = standing;
  candidate.confidence = own.confidence;
  candidate.own = &own;
}

// Empty if a placeholder has no value.
std::string filled(std::string_view text, const Captures& captures) {
  std::string result;
  while (!text.empty()) {
    std::string_view rest = text;
    const std::string_view name = take(rest, "{") ? take_while(rest, is_word) : std::string_view();
    if (name.empty() || !take(rest, "}")) {
      result += text.front();
      text.remove_prefix(1);
      continue;
    }
    const auto value = captures.find(name);
    if (value == captures.end()) return {};
    result += printable(value->second, 120);
    text = rest;
  }
  return result;
}

Evidence evidence_of(const Quote& quote, const LogFacts& facts) {
  return {facts.files[quote.position.file], quote.position.line,
          printable(trimmed(quote.text), longest_text)};
}

// The weightiest first.
std::vector<Evidence> evidence_of(const Candidate& candidate, const LogFacts& facts) {
  std::set<Position> chosen;
  std::vector<Evidence> evidence;
  const auto add = [&](const Quote& quote) {
    if (evidence.size() < most_evidence && chosen.insert(quote.position).second)
      evidence.push_back(evidence_of(quote, facts));
  };
  if (candidate.own != nullptr) add(candidate.own->quote);
  for (const Support& support : candidate.supports) std::ranges::for_each(support.grounds.quotes, add);
  for (const Support& support : candidate.supports) std::ranges::for_each(support.grounds.context, add);

  return evidence;
}

Finding finding_of(const Candidate& candidate, const Rules& rules, const LogFacts& facts,
                   const Setup& setup) {
  Finding finding{candidate.id, candidate.confidence,          "",
                  {},           evidence_of(candidate, facts), rules.fixes(candidate.id, setup)};
  RankBits ranks;
  if (candidate.own != nullptr) {
    finding.summary = printable(candidate.own->summary, 2 * longest_text);
    ranks = candidate.own->ranks;
  } else {
    const Support& strongest = candidate.supports.front();
    finding.summary = filled(strongest.clue->summary, strongest.grounds.captures);
    finding.confirm = rules.for_gpu(strongest.clue->confirm, setup);
    ranks = strongest.grounds.ranks;
  }
  ranks.add_to(finding.ranks);
  if (finding.summary.empty()) finding.summary = rules.summary(candidate.id);
  if (finding.confirm.empty()) finding.confirm = rules.confirm(candidate.id, setup);
  if (finding.confidence == Confidence::certain) finding.confirm.clear();
  return finding;
}

std::vector<Harmless> harmless_lines(const RuleBook& book, Conditions& conditions, const LogFacts& facts,
                                     const Candidates& candidates) {
  std::map<Position, Harmless> lines;
  for (const HarmlessRule& rule : book.harmless) {
    const std::optional<Grounds> grounds = conditions.grounds(rule.condition);
    if (!grounds || grounds->quotes.empty()) continue;
    const Quote& quote = grounds->quotes.front();
    if (!candidates.empty() && rests_on(candidates.front(), quote.position)) continue;
    lines.emplace(quote.position, Harmless{evidence_of(quote, facts), rule.note});
  }
  std::vector<Harmless> harmless;
  harmless.reserve(lines.size());
  for (auto& [position, line] : lines) harmless.push_back(std::move(line));
  return harmless;
}

}  // namespace

Diagnosis weigh(const Rules& rules, const LogFacts& facts, const Setup& known) {
  const RuleBook& book = rules.book();
  Conditions conditions(book, facts, known);
  Candidates candidates;
  for (const auto& [id, cause] : book.causes) {
    Candidate candidate = assess(id, cause, conditions);
    if (candidate.score >= least_score) candidates.push_back(std::move(candidate));
  }
  for (const OwnFinding& own : facts.own_findings) add_own(own, candidates);
  prefer_first_failure(book, candidates);
  sort(candidates);
  explain_away(book, candidates);
  sort(candidates);
  weigh_rivals(candidates);
  if (candidates.size() > most_findings) candidates.resize(most_findings);

  Diagnosis diagnosis;
  diagnosis.setup = conditions.setup();
  diagnosis.failed = diagnosis.setup.signs.contains(sign::failed);
  diagnosis.harmless = harmless_lines(book, conditions, facts, candidates);
  for (const Candidate& candidate : candidates) {
    diagnosis.findings.push_back(finding_of(candidate, rules, facts, diagnosis.setup));
  }
  if (!diagnosis.findings.empty()) diagnosis.findings.front().harmless = diagnosis.harmless;
  return diagnosis;
}

}  // namespace mpimedic::diagnose::logs
