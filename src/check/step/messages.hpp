// The way of messages from the scout or the probe to the step, and from there to `check`.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "launch/process/rank_record.hpp"
#include "record/probe_protocol.hpp"

namespace mpimedic::check {

using record::Message;

// Reads the lines of the scout or the probe.
class MessageReader {
 public:
  explicit MessageReader(int socket) : socket_(socket) {}

  // What one read completes. Nothing, and `is_open` false, at the end.
  std::vector<Message> read();
  bool is_open() const { return is_open_; }

 private:
  int socket_;
  std::string pending_;
  bool is_open_ = true;
};

// Writes messages to standard error, as records.
class Reporter {
 public:
  explicit Reporter(std::string run_id) : run_id_(std::move(run_id)) {}

  const std::string& run_id() const { return run_id_; }
  int rank() const { return rank_; }
  void send(const Message& message) const;

 private:
  std::string run_id_;
  int rank_ = own_rank();

  static int own_rank();
};

// Puts the pieces of each rank's messages together. The guard's `setup` record becomes a message too.
class Assembler {
 public:
  std::optional<Message> add(const launch::RankRecord& record);

 private:
  std::map<int, std::string> pieces_;
};

std::map<std::string, std::string> variables_in(const record::probe::Place& place);

}  // namespace mpimedic::check
