// A keeper's end of the link: sends records to `run` until they are confirmed, and takes its questions.
//
// While `run` is late, each record is also handed to a fallback. It is still sent, since `run` may only have
// been stopped.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "launch/link/contact.hpp"
#include "launch/link/streams.hpp"
#include "launch/system/service.hpp"

namespace mpimedic::launch {

class Uplink final : public Service {
 public:
  // Gets what `send` got. There is no mark if `run` cannot get it over the link too.
  using Fallback = std::function<void(std::string_view body, const std::optional<CopyMark>& mark)>;

  // Without a contact, everything goes to the fallback.
  Uplink(const std::optional<Contact>& contact, Fallback fallback);

  // `body` is what `parse_record` takes.
  void send(std::string_view body);

  // How much has been sent, and whether `run` has confirmed that much.
  std::uint64_t sent() const { return oldest_ + kept().size(); }
  bool has_confirmed(std::uint64_t amount) const { return has_answered_ && confirmed_ >= amount; }
  // Nobody should wait for it any longer. All that it has not confirmed is with the fallback.
  bool is_late() const;
  // For so long that it cannot be counted on.
  bool is_lost() const;

  // Each question once. Call `finish_answer` when the records that answer it have been sent.
  std::optional<std::string> take_question() { return std::exchange(question_, std::nullopt); }
  void finish_answer();

  // Last of all. Waits for `run` to confirm everything, unless it is late. Returns whether it has.
  bool finish();

  void add_awaited(std::vector<pollfd>& events) const override;
  Clock::time_point due() const override;
  void advance() override;

 private:
  std::string_view kept() const { return std::string_view(buffer_).substr(forgotten_); }
  bool is_waiting() const { return !routes_.empty() && !has_confirmed(sent()); }
  std::uint64_t first_unconfirmed() const { return std::max(confirmed_, oldest_); }
  bool has_news() const;
  Clock::duration patience() const;
  void count_silence();
  void receive();
  void take(const Datagram& datagram);
  void transmit(std::uint64_t offset, std::size_t length, bool is_farewell = false);
  void transmit_news();
  void transmit_next();
  void set_timer();
  void copy_to_fallback();
  void forget_up_to(std::uint64_t end);

  LinkKey key_{};
  Fallback fallback_;
  std::uint64_t id_ = 0;
  std::vector<Descriptor> routes_;  // until one has answered, all that may lead to `run`
  bool has_answered_ = false;

  std::string buffer_;
  std::size_t forgotten_ = 0;  // of buffer_
  // Offsets in the stream. The first and the last are at the start of a line.
  std::uint64_t oldest_ = 0, confirmed_ = 0, transmitted_ = 0, copied_ = 0;

  Clock::duration silence_{};       // while something was waiting for `run`
  Clock::duration last_silence_{};  // before its last confirmation, which shows how busy it is
  Clock::time_point counted_at_ = Clock::now(), repeat_at_ = never;

  std::optional<std::string> question_;
  std::uint64_t heard_ = 0, finished_ = 0, answered_ = 0;  // numbers of questions
  std::uint64_t answer_end_ = 0;
};

}  // namespace mpimedic::launch
