#include "launch/link/collector.hpp"

#include <algorithm>

namespace mpimedic::launch {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_listened_hosts = 8;
// The kernel gives less, if its limit is lower. What does not fit is sent again.
constexpr int receive_buffer_bytes = 8 << 20;
// So that neither a large job nor a flood holds up the job's output and signals.
constexpr std::size_t datagrams_at_once = 256;
constexpr std::size_t questions_at_once = 32;

// A question is repeated until it is answered.
constexpr auto time_between_rounds = 200ms;
constexpr auto time_to_hear = 1s;
constexpr auto time_to_answer = 30s;

}  // namespace

Collector::Collector(const std::string& run_id, Reach reach, Streams::Handler handler)
    : handler_(std::move(handler)) {
  std::vector<std::string> hosts = reach == Reach::network ? own_hosts() : std::vector<std::string>();
  hosts.resize(std::min(hosts.size(), most_listened_hosts));
  hosts.insert(hosts.begin(), loopback_host);

  Contact contact{run_id, new_link_key(), own_network(), {}};
  // One socket for each, so that a reply comes from the address that the keeper has written to.
  for (const std::string& host : hosts) {
    SocketAddress address = SocketAddress::parse(host, "0").value_or(SocketAddress{});
    Descriptor socket = address.open(bind);
    if (socklen_t size = address.size(); getsockname(socket.get(), address.get(), &size) != 0) {
      if (sockets_.empty()) return;
      continue;
    }
    setsockopt(socket.get(), SOL_SOCKET, SO_RCVBUF, &receive_buffer_bytes, sizeof receive_buffer_bytes);
    sockets_.push_back(std::move(socket));
    contact.addresses.push_back(address);
  }
  contact_ = std::move(contact);
}

void Collector::ask_all(std::string_view question) {
  question_ = question.substr(0, Datagram::most_payload);
  ++questions_;
  to_ask_.clear();
  asked_at_ = last_answer_at_ = next_round_ = Clock::now();
}

bool Collector::is_answered() const {
  if (next_round_ == never) return true;
  // Among many answers, a keeper's first word may be lost for a while.
  const Clock::time_point now = Clock::now();
  const bool all_have_heard =
      to_ask_.empty() && now - asked_at_ > time_to_hear && now - last_answer_at_ > 2 * time_between_rounds;
  return std::ranges::none_of(keepers_, [&](const auto& entry) {
    return owes_answer(entry.second) && (entry.second.heard == questions_ || !all_have_heard);
  });
}

void Collector::finish() {
  constexpr int most_rounds = 64;
  for (const Descriptor& socket : sockets_) {
    for (int round = 0; round < most_rounds && receive_some(socket.get()) == datagrams_at_once;) ++round;
  }
  sockets_.clear();
  keepers_.clear();
  to_ask_.clear();
  next_round_ = never;
}

void Collector::add_awaited(std::vector<pollfd>& events) const {
  for (const Descriptor& socket : sockets_) events.push_back({socket.get(), POLLIN, 0});
}

Service::Clock::time_point Collector::due() const { return to_ask_.empty() ? next_round_ : asked_at_; }

void Collector::advance() {
  bool is_behind = false;
  for (const Descriptor& socket : sockets_) is_behind |= receive_some(socket.get()) == datagrams_at_once;
  // Answers are asked for no faster than they can be read.
  ask_some(is_behind ? 1 : questions_at_once);
}

std::size_t Collector::receive_some(int socket) {
  std::array<char, Datagram::most_bytes + 1> bytes;
  for (std::size_t count = 0; count < datagrams_at_once; ++count) {
    SocketAddress source;
    socklen_t size = sizeof source.storage;
    const ssize_t got = recvfrom(socket, bytes.data(), bytes.size(), 0, source.get(), &size);
    if (got < 0 || !contact_) return count;
    const std::string_view sealed(bytes.data(), static_cast<std::size_t>(got));
    if (const auto datagram = unseal(sealed, Direction::to_run, contact_->key))
      take(*datagram, socket, source);
  }
  return datagrams_at_once;
}

void Collector::take(const Datagram& datagram, int socket, const SocketAddress& source) {
  // One that starts later is not asked.
  const auto [entry, is_new] = keepers_.try_emplace(datagram.keeper);
  Keeper& keeper = entry->second;
  if (is_new) keeper.answered = questions_;
  keeper.socket = socket;
  keeper.address = source;
  if (datagram.question > keeper.heard || datagram.answered > keeper.answered) last_answer_at_ = Clock::now();
  keeper.heard = std::max(keeper.heard, datagram.question);
  keeper.answered = std::max(keeper.answered, datagram.answered);
  keeper.has_ended = keeper.has_ended || datagram.is_farewell;
  keeper.received = streams_.add(datagram, handler_);
  if (!datagram.is_farewell) send(keeper, {.keeper = datagram.keeper, .offset = keeper.received});
}

void Collector::send(const Keeper& keeper, const Datagram& datagram) const {
  if (!contact_) return;
  const std::string sealed = seal(datagram, Direction::to_keeper, contact_->key);
  sendto(keeper.socket, sealed.data(), sealed.size(), 0, keeper.address.get(), keeper.address.size());
}

void Collector::ask_some(std::size_t most) {
  if (to_ask_.empty() && Clock::now() >= next_round_) {
    for (const auto& [id, keeper] : keepers_) {
      if (owes_answer(keeper) && Clock::now() - asked_at_ < time_to_answer) to_ask_.push_back(id);
    }
    if (to_ask_.empty() || is_answered()) next_round_ = never;
  }
  if (!to_ask_.empty() && next_round_ != never) next_round_ = Clock::now() + time_between_rounds;
  for (std::size_t count = 0; count < most && !to_ask_.empty(); ++count, to_ask_.pop_back()) {
    const Keeper& keeper = keepers_[to_ask_.back()];
    if (owes_answer(keeper))
      send(keeper, {.keeper = to_ask_.back(),
                    .offset = keeper.received,
                    .question = questions_,
                    .payload = question_});
  }
}

}  // namespace mpimedic::launch
