// What the rules can ask about a process's death.
#pragma once

#include <array>
#include <memory>

#include "diagnose/log/frame.hpp"
#include "diagnose/log/sighting.hpp"
#include "diagnose/rules/rule_book.hpp"

namespace mpimedic::diagnose::logs {

// Shared by all lines of one shape, so that it is classified once.
struct KnownFrame : Frame {
  explicit KnownFrame(Frame frame) : Frame(std::move(frame)) {}

  mutable bool classified = false;
  mutable std::string_view function_class{};
  mutable std::string_view file_class{};
};

struct TracedFrame {
  std::shared_ptr<const KnownFrame> frame;
  std::shared_ptr<const KnownFrame> continuation;
  Quote quote;
};

// The lines about one death, as they arrive.
struct Trace {
  std::string_view signal;
  std::string_view code;
  std::optional<std::uint64_t> address;
  Position start;
  std::vector<Quote> reports;
  std::vector<TracedFrame> frames;  // the innermost first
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

std::string_view address_kind(const std::optional<std::uint64_t>& address);
bool is_aligned(const std::optional<std::uint64_t>& address);

// Finds the frame that faulted, its owner and the MPI call above it.
Crash describe(const Trace& trace, const std::vector<FrameRule>& rules);

}  // namespace mpimedic::diagnose::logs
