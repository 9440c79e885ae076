// What a rank has said as it gave up, or as MPI failed it. record/events.hpp explains the members.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "record/events.hpp"

namespace mpimedic::diagnose {

struct WrittenLine {
  std::uint64_t time = 0;
  std::uint64_t calls = 0;
  int indent = 0;
  std::string text;
};

struct FailedAllocation {
  std::uint64_t bytes = 0;
  std::uint64_t time = 0;
  std::uint64_t calls = 0;
  bool tried_again = false;
};

struct Leak {
  record::MpiObject kind = record::MpiObject::communicator;
  std::uint64_t count = 0;
  std::string maker;
  bool fills_descriptors = false;
  std::string site;
};

// A message, as its sender or its receiver has described it.
struct MessageEnd {
  int rank = -1;  // in MPI_COMM_WORLD
  record::event::Envelope envelope;
  std::string call{};
  std::int64_t count = 0;
  std::string type{};
  std::optional<std::int64_t> bytes;
};

struct MpiError {
  std::string call;  // empty until the rank has told all of it
  std::string arguments;
  std::string error;
  std::vector<std::string> message;  // MPI's own
  std::string site;
  std::uint64_t time = 0;
  bool returned = false;
  int comm_size = 0, world_size = 0;
  std::vector<MessageEnd> receives;

  bool is_fatal() const { return !call.empty() && !returned; }
};

struct LastWords {
  int rank = -1;
  std::optional<record::Departure> how;
  std::uint64_t time = 0;   // when it began to leave, or MPI failed
  std::uint64_t heard = 0;  // when it last said so
  record::event::MemoryLimit memory;
  std::vector<WrittenLine> lines;
  std::optional<FailedAllocation> allocation;
  std::vector<Leak> leaks;
  MpiError error;
};

}  // namespace mpimedic::diagnose
