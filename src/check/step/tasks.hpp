// The step's two tasks, and its way to `check`.
#pragma once

#include <string>

#include "check/interruption.hpp"
#include "launch/system/program_search.hpp"
#include "record/probe_protocol.hpp"

namespace mpimedic::check {

using record::Message;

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

struct Step {
  Message task;
  launch::Command program;
  launch::ProgramSearch search;
  Reporter reporter;
  Waiter waiter{};

  std::chrono::milliseconds time_limit(const char* key) const {
    return std::chrono::milliseconds(task.number(key));
  }
};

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

// "was killed by SIGSEGV" or "exited with status 1", from a status of wait(2).
std::string ending_text(int status);

// Of this process, as far as the hard limit allows. The name is one of record::probe::limits.
void set_limit(std::string_view name, std::string_view value);

// Both return false if the rank has failed, and have said why.
bool scout(const Step& step);
bool run_probe(const Step& step);

}  // namespace mpimedic::check
