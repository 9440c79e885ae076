// What the rules can ask about a process's death.
#pragma once

#include <array>
#include <memory>

#include "diagnose/log/frame_line.hpp"
#include "diagnose/log/sighting.hpp"
#include "diagnose/rules/rule_book.hpp"

namespace mpimedic::diagnose::logs {

// Shared by all lines of one shape, so that it is classified once.
struct KnownFrame : FrameLine {
  explicit KnownFrame(FrameLine frame)
      : FrameLine(std::move(frame)), hash(std::hash<std::string>()(function.empty() ? file : function)) {}

  std::uint64_t hash;

  mutable bool classified = false;
  mutable std::string_view function_class{};
  mutable std::string_view file_class{};
};

// A line, as a part of Trace::text.
struct TracedLine {
  Position position;
  std::size_t begin;
  std::size_t size;
};

struct TracedFrame {
  std::shared_ptr<const KnownFrame> frame;
  std::shared_ptr<const KnownFrame> continuation;
  TracedLine line;
};

// The lines about one death, as they arrive.
struct Trace {
  std::string_view signal;
  std::string_view code;
  std::optional<std::uint64_t> address;
  Position start;
  std::string text;
  std::vector<TracedLine> reports;
  std::vector<TracedFrame> frames;  // the innermost first

  TracedLine keep(const SeenLine& line);
  Quote quote(const TracedLine& line) const { return {line.position, text.substr(line.begin, line.size)}; }
  // Keeps its memory for the next death.
  void clear();
};

struct Crash {
  // By CrashKey. The `stack` key has `stack` instead.
  std::array<std::string, crash_key_names.size() - 1> values;
  Names stack;
  bool aligned = false;
  bool recursive = false;
  Captures captures;

  Position start;
  std::vector<Quote> quotes;
  RankBits ranks;

  std::string& value(CrashKey key) { return values.at(static_cast<std::size_t>(key)); }
  const std::string& value(CrashKey key) const { return values.at(static_cast<std::size_t>(key)); }
  bool passes(const CrashTest& test) const;
};

inline constexpr std::string_view no_value = "none";

// By its signal, which no other process need have sent.
bool is_fault(const Crash& crash);

std::string_view address_kind(const std::optional<std::uint64_t>& address);
bool is_aligned(const std::optional<std::uint64_t>& address);

// Finds the frame that faulted, its owner and the MPI call above it.
Crash describe(const Trace& trace, const std::vector<FrameRule>& rules);

}  // namespace mpimedic::diagnose::logs
