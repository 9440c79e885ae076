#include "diagnose/markdown.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "diagnose/ascii.hpp"
#include "diagnose/finding_text.hpp"
#include "diagnose/printable.hpp"

namespace mpimedic::diagnose {
namespace {

constexpr std::size_t most_sections = 3;

// Longer than any run of backticks in the text.
std::string fence_for(std::string_view text, std::size_t shortest) {
  std::size_t run = 0;
  for (const char c : text) {
    run = c == '`' ? run + 1 : 0;
    shortest = std::max(shortest, run + 1);
  }
  std::string fence(shortest, '`');
  return fence;
}

std::string code_block(const std::string& lines) {
  return fmt::format("{0}text\n{1}{0}\n\n", fence_for(lines, 3), lines);
}

std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : printable(text)) {
    if (holds("\\`*_[]<>&#|~@$", {&c, 1})) result += '\\';
    result += c;
  }
  return result;
}

// The rules' own texts mark commands with backticks, and those stay.
std::string prose(std::string_view text) {
  if (std::ranges::count(text, '`') % 2 != 0) return escaped(text);
  std::string result;
  for (bool code = false; !text.empty(); code = !code, take(text, "`")) {
    const std::string_view part = take_while(text, [](char c) { return c != '`'; });
    result += code ? '`' + printable(part) + '`' : escaped(part);
  }
  return result;
}

std::string section(const Finding& finding, std::string_view heading, bool first, const UserNames& users) {
  const auto quote = [&users](const Evidence& line) {
    return users.masked(printable(evidence_text(line, SIZE_MAX))) + '\n';
  };
  std::string text =
      fmt::format("{} {} ({}){}{}\n\n{}\n\n", heading, escaped(finding.cause), name_of(finding.confidence),
                  finding.ranks.empty() ? "" : ", ", finding.ranks.phrase(),
                  "Summary: " + escaped(users.masked(finding.summary)));
  std::string lines;
  for (const auto& list :
       {suspect_lines(finding.suspects),
        stack_lines(finding.suspects.empty() ? std::span<const Stack>() : finding.stacks)}) {
    for (const std::string& line : list) lines += quote({{}, 0, line});
  }
  for (std::size_t i = 0; i < std::min<std::size_t>(finding.evidence.size(), first ? 8 : 2); ++i) {
    lines += quote(finding.evidence[i]);
  }
  if (!lines.empty()) text += code_block(lines);
  lines = finding.confirm.empty() ? "" : "- Confirm: " + prose(users.masked(finding.confirm)) + '\n';
  for (std::size_t i = 0; i < std::min<std::size_t>(finding.fixes.size(), first ? 6 : 2); ++i) {
    lines += "- Fix: " + prose(users.masked(finding.fixes[i].text)) + '\n';
  }
  if (!lines.empty()) text += lines + '\n';
  for (std::size_t i = 0; i < std::min<std::size_t>(finding.harmless.size(), 3); ++i) {
    text +=
        "Harmless: " + prose(finding.harmless[i].note) + "\n\n" + code_block(quote(finding.harmless[i].line));
  }
  return text;
}

}  // namespace

std::string findings_markdown(const MarkdownParts& parts, UserNames users) {
  users.learn(parts.details);
  for (const auto& findings : {parts.findings, parts.advice}) {
    for (const Finding& finding : findings) {
      users.learn(finding.summary);
      for (const Evidence& line : finding.evidence) users.learn(line.file + ' ' + line.text);
      for (const Harmless& harmless : finding.harmless) users.learn(harmless.line.text);
    }
  }
  std::string text;
  for (std::size_t i = 0; i < std::min(parts.findings.size(), most_sections); ++i)
    text += section(parts.findings[i], i == 0 ? "##" : "### Or:", i == 0, users);
  for (const Finding& advice : parts.advice) text += section(advice, "## Advice:", true, users);
  if (!parts.details.empty()) text += "## The job\n\n" + code_block(users.masked(parts.details));
  return text + escaped(parts.footer) + '\n';
}

}  // namespace mpimedic::diagnose
