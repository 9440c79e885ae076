#include "launch/rank/forwarder.hpp"

#include "launch/process/fallback.hpp"
#include "launch/rank/rank_output.hpp"
#include "launch/watch/stack_records.hpp"
#include "record/watchdog_question.hpp"
#include "record/writing.hpp"

namespace mpimedic::launch {
namespace {

using namespace std::chrono_literals;
using record::Delivery;

// The others wait in the socket's queue.
constexpr std::size_t most_connections = 256;
// For a process that was stopped between connecting and sending.
constexpr auto longest_connection = 5s;
constexpr std::size_t most_waiting_errors = 1 << 16;

bool is_writable(int fd, int patience_ms) {
  pollfd writable{fd, POLLOUT, 0};
  return poll(&writable, 1, patience_ms) > 0;
}

}  // namespace

Descriptor listen_as_keeper() {
  const std::string name = random_name();
  setenv(record::variable::keeper, name.c_str(), 1);
  return Descriptor(record::KeeperSocket(name).listen());
}

Forwarder::Forwarder(Descriptor listener, pid_t program, QuestionHandler handler)
    : listener_(std::move(listener)),
      program_(program),
      handler_(std::move(handler)),
      uplink_(Contact::inherited(), fallback_to([this](std::string line) {
                if (errors_.size() < most_waiting_errors) errors_.push_back(std::move(line));
              })) {}

void Forwarder::send(std::string_view line) {
  accept_connections();
  read_connections();
  if (const auto body = record::body_for_run(line)) uplink_.send(*body);
}

Delivery Forwarder::finish() {
  send({});
  listener_ = {};
  const bool is_confirmed = uplink_.finish();
  // With its signals blocked, nothing could end a process that waits for a reader who has stopped reading.
  constexpr int patience_ms = 800;
  while (!errors_.empty() && is_writable(STDERR_FILENO, patience_ms)) write_errors();
  if (is_confirmed) return Delivery::confirmed;
  if (has_written_errors_) record::wait_until_read(STDERR_FILENO);
  return record::standard_error_leads_to_run() ? Delivery::on_standard_error : Delivery::unconfirmed;
}

bool Forwarder::can_accept() const {
  return connections_.size() < most_connections && Clock::now() >= accept_again_at_;
}

void Forwarder::add_awaited(std::vector<pollfd>& events) const {
  uplink_.add_awaited(events);
  if (can_accept()) events.push_back({listener_.get(), POLLIN, 0});
  for (const Connection& connection : connections_) {
    if (!connection.awaits) events.push_back({connection.socket.get(), POLLIN, 0});
  }
  if (!errors_.empty()) events.push_back({STDERR_FILENO, POLLOUT, 0});
}

Service::Clock::time_point Forwarder::due() const {
  return std::min(uplink_.due(), can_accept() ? never : Clock::now() + 50ms);
}

void Forwarder::advance() {
  accept_connections();
  read_connections();
  uplink_.advance();
  if (!dying_.empty()) take_last_stacks();
  if (const std::optional<std::string> question = uplink_.take_question()) {
    answer(*question, [](const KeptProcess& /*any*/) { return true; });
    uplink_.finish_answer();
  }
  write_errors();
  bool has_waited = false;
  std::erase_if(connections_, [&](const Connection& connection) {
    if (!connection.awaits) return !can_accept() && Clock::now() - connection.opened_at > longest_connection;
    const std::optional<Delivery> delivery = delivery_of(*connection.awaits);
    if (!delivery) return Clock::now() - connection.opened_at > longest_connection;
    if (*delivery == Delivery::on_standard_error && !std::exchange(has_waited, true))
      record::wait_until_read(STDERR_FILENO);
    ::send(connection.socket.get(), &*delivery, 1, MSG_NOSIGNAL);
    return true;
  });
}

void Forwarder::accept_connections() {
  for (std::size_t count = 0; count < most_connections && can_accept(); ++count) {
    Descriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket && (errno == EMFILE || errno == ENFILE)) accept_again_at_ = Clock::now() + 10ms;
    if (!socket) return;
    if (const std::optional<pid_t> peer = record::peer_of_own_user(socket.get()))
      connections_.push_back({std::move(socket), *peer, Clock::now()});
  }
}

void Forwarder::read_connections() {
  for (auto connection = connections_.begin(); connection != connections_.end();)
    connection =
        connection->awaits || read_from(*connection) ? std::next(connection) : connections_.erase(connection);
}

// Returns whether the connection is still needed.
bool Forwarder::read_from(Connection& connection) {
  std::array<char, record::max_line> bytes;
  const ssize_t got = recv(connection.socket.get(), bytes.data(), bytes.size(), 0);
  if (got < 0) return errno == EAGAIN;
  const std::string_view message(bytes.data(), static_cast<std::size_t>(got));
  if (message == record::delivery_question) connection.awaits = uplink_.sent();
  if (const auto body = record::body_for_run(message)) {
    uplink_.send(*body);
    note_process(connection.peer, *body);
  }
  return connection.awaits.has_value();
}

void Forwarder::note_process(pid_t pid, std::string_view body) {
  const std::optional<RankRecord> record = parse_record(body);
  // Under --verify there may be millions of those.
  if (!record || pid == getpid() || record->is<event::Collective>()) return;
  add_allowance(pid, *record);
  if (const std::optional<record::ProcessStatus> status = record::process_status(pid))
    processes_[status->process] = {pid, record->rank, record::LaunchId::of(record->launch, record->is_child)};
  // It has stood still, and SIGTERM will end it once its records are delivered: the last chance for a stack.
  if (const auto wait = record->as<event::Wait>();
      wait && wait->why == record::Occasion::signal && wait->ms >= record::notable_wait_ms)
    dying_.insert(pid);
  if (processes_.size() > 2 * processes_after_pruning_ + 64) forget_ended_processes();
}

void Forwarder::add_allowance(pid_t pid, const RankRecord& record) {
  if (record.is<event::Attach>()) allowances_.insert_or_assign(pid, AllowanceMeter(pid));
  const auto meter =
      record.is<event::Usage>() ? allowances_.extract(pid) : decltype(allowances_)::node_type();
  if (!meter) return;
  const record::OutputLine line(environment_value(record::variable::run_id), record.rank,
                                record::LaunchId::of(record.launch, record.is_child), meter.mapped().read());
  if (const auto body = record::body_for_run(line.view())) uplink_.send(*body);
}

void Forwarder::forget_ended_processes() {
  std::erase_if(allowances_, [](const auto& entry) { return !record::process_status(entry.first); });
  std::erase_if(processes_, [](const auto& entry) { return !record::is_running(entry.first); });
  processes_after_pruning_ = processes_.size();
}

void Forwarder::take_last_stacks() {
  const std::set<pid_t> dying = std::exchange(dying_, {});
  std::set<std::uint64_t> launches;
  for (const auto& [id, process] : processes_) {
    if (dying.contains(process.pid)) launches.insert(process.launch.launch.value_or(0));
  }
  for (const std::uint64_t launch : launches) {
    answer(record::question_line(StacksQuestion{launch, true}),
           [&](const KeptProcess& process) { return dying.contains(process.pid); });
  }
}

void Forwarder::answer(std::string_view question, const std::function<bool(const KeptProcess&)>& is_meant) {
  forget_ended_processes();
  Question asked{question, program_, {}, [this](std::string_view line) { send(line); }};
  for (const auto& [id, process] : processes_) {
    if (is_meant(process)) asked.processes.push_back(process);
  }
  try {
    if (handler_) handler_(asked);
  } catch (const std::exception& error) {
    // The rank would die with its keeper.
    send(record_line(event::Note{.text = std::string("mpimedic could not look at the ranks of one node: ") +
                                         error.what()}));
  }
}

// A line is one write, which a pipe takes whole once it takes anything.
void Forwarder::write_errors() {
  for (; !errors_.empty() && is_writable(STDERR_FILENO, 0); errors_.pop_front())
    has_written_errors_ = write_all(STDERR_FILENO, errors_.front());
}

std::optional<Delivery> Forwarder::delivery_of(std::uint64_t amount) const {
  if (uplink_.has_confirmed(amount) && !uplink_.is_lost()) return Delivery::confirmed;
  if (!uplink_.is_late() || !errors_.empty()) return std::nullopt;
  if (record::standard_error_leads_to_run()) return Delivery::on_standard_error;
  return uplink_.is_lost() ? Delivery::unreachable : Delivery::unconfirmed;
}

}  // namespace mpimedic::launch
