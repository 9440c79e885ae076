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

// The innermost frame, the one to blame, and the program's.
std::vector<Frame> backtrace_of(const CrashFacts& facts) {
  constexpr std::size_t most = 32;
  std::vector<Frame> frames;
  for (const Frame& frame : facts.frames) {
    const bool is_program = frame.owner == Owner::program && frame.function != "_start";
    const bool is_culprit = facts.culprit() != nullptr && frame.owner != Owner::guard &&
                            frame.stack_pointer == facts.culprit()->stack_pointer;
    if (frames.empty() ||
        ((is_program || is_culprit) && frames.size() < most && frame.text() != frames.back().text()))
      frames.push_back(frame);
  }
  return frames;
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
  if (facts.frames.empty()) return finding;
  finding.stacks.push_back({finding.ranks, backtrace_of(facts)});
  finding.evidence.push_back({{}, 0, stack_text(finding.stacks.front().frames)});
  return finding;
}

std::string child_crash_text(int signal, std::string_view summary) {
  return fmt::format("a program that a rank had started got {}: {}", signal_name(signal), summary);
}

}  // namespace mpimedic::diagnose
