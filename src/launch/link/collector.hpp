// `run`'s end of the link: takes the records of all keepers, confirms them, and puts questions to the
// keepers.
//
// It uses datagrams, so it needs a few sockets however large the job is, and keeps nothing for a stranger.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "launch/link/contact.hpp"
#include "launch/link/streams.hpp"
#include "launch/system/service.hpp"

namespace mpimedic::launch {

class Collector final : public Service {
 public:
  enum class Reach : std::uint8_t { this_node, network };

  // The handler gets what `parse_record` takes.
  Collector(const std::string& run_id, Reach reach, Streams::Handler handler);

  // Nothing if it cannot listen.
  const std::optional<Contact>& contact() const { return contact_; }

  // For a record on standard error: whether it has not come this way already.
  bool is_new(const CopyMark& mark) { return streams_.add_copy(mark); }

  // Puts a question of one short line to every keeper that has been heard of, and does not wait. The answers
  // are records like any other. A keeper that has not yet got an earlier question gets only this one.
  void ask_all(std::string_view question);
  // Whether all answers have arrived, but those of keepers that have been killed or cannot be reached.
  bool is_answered() const;

  // Once the job has ended: takes what has arrived, and stops listening.
  void finish();

  void add_awaited(std::vector<pollfd>& events) const override;
  Clock::time_point due() const override;
  void advance() override;

 private:
  struct Keeper {
    int socket = -1;
    SocketAddress address;
    std::uint64_t received = 0;
    std::uint64_t heard = 0, answered = 0;  // numbers of questions
    bool has_ended = false;
  };

  std::size_t receive_some(int socket);
  void take(const Datagram& datagram, int socket, const SocketAddress& source);
  void send(const Keeper& keeper, const Datagram& datagram) const;
  bool owes_answer(const Keeper& keeper) const { return !keeper.has_ended && keeper.answered < questions_; }
  void ask_some(std::size_t most);

  Streams::Handler handler_;
  std::optional<Contact> contact_;
  std::vector<Descriptor> sockets_;
  Streams streams_;
  std::unordered_map<std::uint64_t, Keeper> keepers_;

  std::string question_;
  std::uint64_t questions_ = 0;
  std::vector<std::uint64_t> to_ask_;  // in this round
  Clock::time_point asked_at_, last_answer_at_, next_round_ = never;
};

}  // namespace mpimedic::launch
