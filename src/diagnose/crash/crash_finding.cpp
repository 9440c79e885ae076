#include "diagnose/crash/crash_finding.hpp"

#include <fmt/core.h>

#include <csignal>

#include "diagnose/crash/verdict.hpp"
#include "diagnose/wording.hpp"

namespace mpimedic::diagnose {
namespace {

std::string signal_text(const CrashFacts& facts) {
  const record::Incident& incident = facts.incident;
  std::string text = fmt::format("{} in process {}", signal_name(incident.signal), incident.process);
  if (incident.code <= 0)
    return incident.sender == incident.process ? text
                                               : text + fmt::format(", sent by process {}", incident.sender);
  if (incident.code != SI_KERNEL) text += fmt::format(", at address {:#x}", incident.address);
  const Mapping* mapping = facts.mapping_at(incident.address);
  if (mapping != nullptr && !mapping->path.empty()) text += " in " + mapping->path;
  if (!facts.instruction.empty()) text += "; the bytes there are";
  for (const std::uint8_t byte : facts.instruction) text += fmt::format(" {:02x}", byte);
  return text;
}

// The innermost frame, the one to blame, and the program's, without their directories.
std::string backtrace_text(const CrashFacts& facts) {
  constexpr int most_of_program = 5;
  std::string text;
  std::string last;
  int of_program = 0;
  for (const Frame& frame : facts.frames) {
    const bool is_program = frame.owner == Owner::program && frame.function != "_start";
    const bool is_culprit = facts.culprit() != nullptr && frame.owner != Owner::guard &&
                            frame.stack_pointer == facts.culprit()->stack_pointer;
    if ((!is_program && !is_culprit && !text.empty()) || frame.short_text() == last) continue;
    if (is_program && ++of_program > most_of_program) return text + " <- ...";
    last = frame.short_text();
    text += (text.empty() ? "" : " <- ") + last;
  }
  return text;
}

}  // namespace

Finding crash_finding(const CrashFacts& facts) {
  Verdict verdict = verdict_on(facts);
  Finding finding;
  finding.cause = verdict.cause;
  finding.confidence = verdict.confidence;
  finding.summary = std::move(verdict.summary);
  finding.ranks.insert(facts.incident.rank);
  finding.evidence.push_back({{}, 0, signal_text(facts)});
  if (!facts.frames.empty()) finding.evidence.push_back({{}, 0, backtrace_text(facts)});
  return finding;
}

std::string child_crash_text(int signal, std::string_view summary) {
  return fmt::format("a program that a rank had started got {}: {}", signal_name(signal), summary);
}

}  // namespace mpimedic::diagnose
