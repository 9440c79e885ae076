#include "diagnose/finding_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "diagnose/causes.hpp"
#include "diagnose/printable.hpp"

namespace mpimedic::diagnose {
namespace {

constexpr std::size_t most_findings = 5;
constexpr std::size_t longest_quote = 300;

// How many items of each list are shown.
struct Room {
  std::size_t evidence;
  std::size_t fixes;
  std::size_t harmless;
};

Room room_for(std::size_t index) {
  if (index == 0) return {8, 6, 3};
  return index <= 2 ? Room{1, 2, 0} : Room{0, 1, 0};
}

class Lines {
 public:
  explicit Lines(std::string_view prefix) : prefix_(prefix) {}

  void add(std::string_view line) { text_ += fmt::format("{}{}\n", prefix_, printable(line)); }

  template <class Item, class Text>
  void add_list(std::string_view label, const std::vector<Item>& items, std::size_t room, Text text_of) {
    for (std::size_t i = 0; i < std::min(items.size(), room); ++i) {
      const bool cut = i + 1 == room && items.size() > room;
      add(fmt::format("  {:<10}{}{}", i == 0 ? label : "", text_of(items[i]),
                      cut ? fmt::format(" [and {} more]", items.size() - room) : ""));
    }
  }

  void add_all(std::string_view label, const std::vector<std::string>& texts) {
    add_list(label, texts, texts.size(), std::identity());
  }

  void add_harmless(const std::vector<Harmless>& lines, std::size_t room) {
    add_list("harmless:", lines, room, [](const Harmless& harmless) {
      return fmt::format("{} ({})", evidence_text(harmless.line, 80), harmless.note);
    });
  }

  std::string take() { return std::move(text_); }

 private:
  std::string_view prefix_;
  std::string text_;
};

// That of a crash is part of its evidence.
bool is_stack_quoted(const Finding& finding) {
  return finding.stacks.size() == 1 &&
         std::ranges::count(finding.evidence, stack_text(finding.stacks.front().frames), &Evidence::text) > 0;
}

}  // namespace

std::string finding_header(const Finding& finding) {
  // The ranks of a hang are the victims, and its summary starts with the suspects.
  const bool shows_ranks =
      !finding.ranks.empty() && (finding.cause != cause::hang || finding.suspects.empty());
  return fmt::format("{} ({}){}{}: {}", finding.cause, name_of(finding.confidence), shows_ranks ? ", " : "",
                     shows_ranks ? finding.ranks.phrase() : "", finding.summary);
}

std::string evidence_text(const Evidence& evidence, std::size_t longest) {
  std::string text = printable(evidence.text, longest);
  if (evidence.file.empty()) return text;
  if (evidence.line == 0) return fmt::format("{}: {}", evidence.file, text);
  return fmt::format("{}:{}: {}", evidence.file, evidence.line, text);
}

std::string findings_text(const std::vector<Finding>& findings, std::string_view prefix) {
  Lines lines(prefix);
  for (std::size_t index = 0; index < std::min(findings.size(), most_findings); ++index) {
    const Finding& finding = findings[index];
    const Room room = room_for(index);
    lines.add(finding_header(finding));
    if (!is_stack_quoted(finding)) {
      lines.add_all("suspect:", suspect_lines(finding.suspects));
      if (room.evidence > 0) lines.add_all("stacks:", stack_lines(finding.stacks));
    }
    lines.add_list("evidence:", finding.evidence, room.evidence,
                   [](const Evidence& evidence) { return evidence_text(evidence, longest_quote); });
    if (!finding.confirm.empty() && room.evidence > 0) lines.add("  confirm:  " + finding.confirm);
    lines.add_list("fix:", finding.fixes, room.fixes,
                   [](const Fix& fix) { return fix.verified ? fix.text + " (tried here)" : fix.text; });
    lines.add_harmless(finding.harmless, room.harmless);
  }
  if (findings.size() > most_findings) lines.add(fmt::format("and {} more", findings.size() - most_findings));
  return lines.take();
}

std::string advice_text(const std::vector<Finding>& advice, std::string_view prefix) {
  constexpr std::size_t most_fixes = 3;
  Lines lines(prefix);
  for (const Finding& one : std::span(advice).first(std::min(advice.size(), most_findings))) {
    lines.add(fmt::format("advice, {}: {}{}", one.cause,
                          one.launch > 0 ? fmt::format("in launch {}, ", one.launch) : "", one.summary));
    lines.add_list("evidence:", one.evidence, 2,
                   [](const Evidence& evidence) { return evidence_text(evidence, longest_quote); });
    lines.add_list("fix:", one.fixes, most_fixes, [](const Fix& fix) { return fix.text; });
  }
  return lines.take();
}

std::string stacks_text(const std::vector<Stack>& stacks) {
  Lines lines("");
  lines.add_all("stacks:", stack_lines(stacks));
  return lines.take();
}

std::string harmless_text(const std::vector<Harmless>& harmless, std::string_view prefix) {
  Lines lines(prefix);
  lines.add_harmless(harmless, 8);
  return lines.take();
}

}  // namespace mpimedic::diagnose
