#include "launch/link/uplink.hpp"

#include <algorithm>
#include <cerrno>

namespace mpimedic::launch {
namespace {

using namespace std::chrono_literals;

// When `run` is late. A firewall that drops everything costs a job the first of these, at most once.
constexpr auto first_reply_patience = 250ms;
constexpr auto reply_patience = 1000ms;
// It is lost after this many times as long.
constexpr int lost_after_patiences = 10;
constexpr auto longest_finish = 3s;

constexpr auto shortest_repeat = 20ms;
constexpr auto longest_repeat = 10s;
// Thousands of keepers may send at once, and `run` has one buffer for all.
constexpr std::size_t unconfirmed_window = 2 * Datagram::most_payload;
constexpr std::size_t most_unconfirmed_bytes = std::size_t{64} << 20;

}  // namespace

Uplink::Uplink(const std::optional<Contact>& contact, Fallback fallback) : fallback_(std::move(fallback)) {
  if (!contact) return;
  key_ = contact->key;
  id_ = random_number();
  // A connected socket takes datagrams from that address alone.
  for (const SocketAddress& address : contact->routes()) {
    if (Descriptor route = address.open(connect)) routes_.push_back(std::move(route));
  }
  // `run` learns whom to ask, and we learn the way before any record has to wait for it.
  transmit(0, 0);
  set_timer();
}

void Uplink::send(std::string_view body) {
  if (routes_.empty() && sent() == 0) return fallback_(body, std::nullopt);
  count_silence();
  const bool was_waiting = is_waiting();
  buffer_.append(body).push_back('\n');
  // Less waits for the next `advance`, and whatever comes until then shares its datagram.
  if (sent() - transmitted_ >= Datagram::most_payload) {
    receive();
    transmit_news();
  }
  if (!was_waiting) set_timer();
  if (is_late()) copy_to_fallback();
  if (routes_.empty() || kept().size() > most_unconfirmed_bytes) {
    copy_to_fallback();
    forget_up_to(sent());
  }
}

Service::Clock::duration Uplink::patience() const {
  return has_answered_ ? Clock::duration(reply_patience) : first_reply_patience;
}

bool Uplink::is_late() const { return routes_.empty() || silence_ >= patience(); }
bool Uplink::is_lost() const { return routes_.empty() || silence_ >= lost_after_patiences * patience(); }

void Uplink::finish_answer() {
  finished_ = heard_;
  answer_end_ = sent();
  if (!has_confirmed(answer_end_)) return;
  answered_ = finished_;
  transmit(confirmed_, 0);
}

bool Uplink::finish() {
  const auto is_settled = [this] { return confirmed_ == sent() || is_late(); };
  serve(longest_finish, is_settled);
  copy_to_fallback();
  transmit(first_unconfirmed(), Datagram::most_payload, /*is_farewell=*/true);
  routes_.clear();
  return has_confirmed(sent());
}

void Uplink::add_awaited(std::vector<pollfd>& events) const {
  for (const Descriptor& route : routes_) events.push_back({route.get(), POLLIN, 0});
}

Service::Clock::time_point Uplink::due() const {
  if (!is_waiting()) return never;
  if (has_news()) return counted_at_;
  return is_late() ? repeat_at_ : std::min(repeat_at_, counted_at_ + patience() - silence_);
}

void Uplink::advance() {
  count_silence();
  receive();
  transmit_news();
  if (is_waiting() && Clock::now() >= repeat_at_) {
    // `run` drops whatever follows a lost datagram.
    transmitted_ = first_unconfirmed();
    transmit_next();
    transmit_news();
    set_timer();
  }
  if (is_late()) copy_to_fallback();
}

// Time in which this process was stopped or busy, and so repeated nothing, does not count.
void Uplink::count_silence() {
  const Clock::time_point now = Clock::now();
  if (is_waiting()) silence_ += std::max(std::min(now, repeat_at_), counted_at_) - counted_at_;
  counted_at_ = now;
}

void Uplink::receive() {
  constexpr int most_at_once = 64;
  std::array<char, Datagram::most_bytes + 1> bytes;
  for (std::size_t index = 0, count = 0; index < routes_.size() && count < most_at_once; ++count) {
    const ssize_t got = recv(routes_[index].get(), bytes.data(), bytes.size(), 0);
    // Nobody listens there, and whoever gets that port later is not `run`.
    if (got < 0 && errno == ECONNREFUSED) {
      routes_.erase(routes_.begin() + static_cast<std::ptrdiff_t>(index));
    } else if (got < 0) {
      ++index;
    } else if (const auto datagram =
                   unseal({bytes.data(), static_cast<std::size_t>(got)}, Direction::to_keeper, key_);
               datagram && datagram->keeper == id_) {
      std::swap(routes_.front(), routes_[std::exchange(index, 0)]);
      routes_.resize(1);
      take(*datagram);
    }
  }
}

void Uplink::take(const Datagram& datagram) {
  if (!has_answered_ || (datagram.offset > confirmed_ && datagram.offset <= sent())) {
    has_answered_ = true;
    confirmed_ = std::min(datagram.offset, sent());
    // A fallback needs whole lines.
    if (confirmed_ > oldest_)
      forget_up_to(oldest_ + (kept().substr(0, confirmed_ - oldest_).rfind('\n') + 1));
    last_silence_ = std::exchange(silence_, {});
    set_timer();
  }
  if (datagram.question > heard_) {
    heard_ = datagram.question;
    question_ = datagram.payload;
  }
  const bool has_just_answered = finished_ > answered_ && confirmed_ >= answer_end_;
  if (has_just_answered) answered_ = finished_;
  if (has_just_answered || datagram.question != 0) transmit(first_unconfirmed(), 0);
}

void Uplink::transmit(std::uint64_t offset, std::size_t length, bool is_farewell) {
  if (routes_.empty()) return;
  const std::string payload(length > 0 ? kept().substr(offset - oldest_, length) : "");
  const std::string sealed =
      seal({id_, offset, oldest_, heard_, answered_, is_farewell, payload}, Direction::to_run, key_);
  std::erase_if(routes_, [&](const Descriptor& route) {
    return ::send(route.get(), sealed.data(), sealed.size(), 0) < 0 && errno == ECONNREFUSED;
  });
}

bool Uplink::has_news() const {
  return transmitted_ < sent() &&
         transmitted_ + Datagram::most_payload <= first_unconfirmed() + unconfirmed_window;
}

void Uplink::transmit_news() {
  transmitted_ = std::max(transmitted_, first_unconfirmed());
  while (has_news()) transmit_next();
}

void Uplink::transmit_next() {
  const std::size_t length = std::min<std::uint64_t>(Datagram::most_payload, sent() - transmitted_);
  transmit(transmitted_, length);
  transmitted_ += length;
}

// The longer `run` is silent the less we say, and keepers that started together drift apart.
void Uplink::set_timer() {
  if (routes_.empty()) return;
  const auto usual = std::clamp<Clock::duration>(last_silence_, shortest_repeat, reply_patience / 4);
  const auto pause = std::clamp<Clock::duration>(silence_ / 3, usual, longest_repeat);
  repeat_at_ = Clock::now() + pause + pause * static_cast<int>(random_number() % 64) / 128;
}

void Uplink::copy_to_fallback() {
  for (copied_ = std::max(copied_, oldest_); copied_ < sent();) {
    const std::string_view rest = kept().substr(copied_ - oldest_);
    const std::string_view body = rest.substr(0, rest.find('\n'));
    copied_ += body.size() + 1;
    fallback_(body, CopyMark{id_, copied_});
  }
}

void Uplink::forget_up_to(std::uint64_t end) {
  forgotten_ += end - oldest_;
  oldest_ = end;
  if (forgotten_ > buffer_.size() / 2) buffer_.erase(0, std::exchange(forgotten_, 0));
}

}  // namespace mpimedic::launch
