// The keeper's part in carrying records: takes them from the processes below it (record/keeper_socket.hpp),
// sends them on to `run`, and answers `run`'s questions.
#pragma once

#include <sys/types.h>

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "launch/link/uplink.hpp"
#include "launch/process/rank_record.hpp"
#include "launch/rank/allowance.hpp"
#include "record/keeper_socket.hpp"
#include "record/processes.hpp"

namespace mpimedic::launch {

// A process on this node that has written records, and what the last of them said of it.
struct KeptProcess {
  pid_t pid = 0;  // as the keeper sees it
  int rank = -1;
  record::LaunchId launch;
};

struct Question {
  std::string_view text;
  // The program that the keeper has started, which may be a wrapper or a whole script, or else the rank that
  // has started the keeper. In that case the keeper is no ancestor of the rank.
  pid_t program = 0;
  // Those that still run. A script's keeper has all ranks of its node that have no keeper of their own.
  std::vector<KeptProcess> processes;
  // Sends a whole line, such as record::OutputLine makes under the run's id.
  std::function<void(std::string_view line)> answer;
};

// It runs in the keeper's only thread, so signals and other records wait for it. It may take 2 s.
using QuestionHandler = std::function<void(const Question&)>;

// A new socket for a Forwarder, which this process's children will find. Records may be sent to it at once.
Descriptor listen_as_keeper();

class Forwarder final : public Service {
 public:
  Forwarder(Descriptor listener, pid_t program, QuestionHandler handler);

  // A whole line of the keeper's own. It follows all that the processes have sent by now.
  void send(std::string_view line);

  // Last of all. Waits until `run` has everything, or is late.
  record::Delivery finish();

  void add_awaited(std::vector<pollfd>& events) const override;
  Clock::time_point due() const override;
  void advance() override;

 private:
  struct Connection {
    Descriptor socket;
    pid_t peer = 0;
    Clock::time_point opened_at;
    std::optional<std::uint64_t> awaits{};  // the delivery of so much of the stream
  };

  bool can_accept() const;
  void accept_connections();
  void read_connections();
  bool read_from(Connection& connection);
  void note_process(pid_t pid, std::string_view body);
  void add_allowance(pid_t pid, const RankRecord& record);
  void forget_ended_processes();
  void take_last_stacks();
  void answer(std::string_view question, const std::function<bool(const KeptProcess&)>& is_meant);
  void write_errors();
  std::optional<record::Delivery> delivery_of(std::uint64_t amount) const;

  Descriptor listener_;
  pid_t program_;
  QuestionHandler handler_;
  std::deque<std::string> errors_;  // lines for standard error, whose reader may be slow
  bool has_written_errors_ = false;
  Uplink uplink_;
  std::list<Connection> connections_;  // the oldest first, which keeps each process's records in order
  Clock::time_point accept_again_at_;
  std::map<record::ProcessId, KeptProcess> processes_;
  std::map<pid_t, AllowanceMeter> allowances_;
  std::set<pid_t> dying_;
  std::size_t processes_after_pruning_ = 0;
};

}  // namespace mpimedic::launch
