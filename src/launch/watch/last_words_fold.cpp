#include "launch/watch/last_words_fold.hpp"

namespace mpimedic::launch {
namespace {

using diagnose::LastWords;
using record::Departure;

template <class Item>
void add_up_to(std::size_t most, std::vector<Item>& items, Item item) {
  if (items.size() < most) items.push_back(std::move(item));
}

diagnose::MessageEnd message_end(int rank, const event::Envelope& envelope, const event::Elements& elements,
                                 std::string_view call = {}) {
  return {rank, envelope, std::string(call), elements.count, std::string(elements.type), elements.bytes};
}

}  // namespace

void LastWordsFold::add(const RankRecord& record) {
  if (const auto leaving = record.as<event::Leaving>()) {
    add_leaving(record.rank, *leaving);
  } else if (const auto error = record.as<event::MpiError>()) {
    add_error(record.rank, *error);
  } else if (const auto sent = record.as<event::Sent>()) {
    add_up_to(1 << 16, sent_, message_end(record.rank, sent->message, sent->elements));
  } else if (record.is<event::Init>()) {
    // Another process has this rank now.
    latest_by_rank_.erase(record.rank);
  } else if (record.is<event::LastOutput, event::NoMemory, event::Leak, event::Arguments, event::MpiMessage,
                       event::Receive>()) {
    add_detail(record);
  }
}

LastWords& LastWordsFold::open_words_of(int rank) {
  const auto [latest, is_new] = latest_by_rank_.try_emplace(rank, all_.size());
  if (is_new) all_.emplace_back().rank = rank;
  return all_[latest->second];
}

void LastWordsFold::add_leaving(int rank, const event::Leaving& leaving) {
  LastWords& words = open_words_of(rank);
  // An error that MPI has returned is told only once.
  diagnose::MpiError error =
      leaving.how != Departure::success ? std::move(words.error) : diagnose::MpiError();
  words = {rank, leaving.how, leaving.since, leaving.time, leaving.memory, {}, {}, {}, std::move(error)};
}

void LastWordsFold::add_error(int rank, const event::MpiError& record) {
  LastWords& words = open_words_of(rank);
  diagnose::MpiError& error = words.error;
  error.call = record.call;
  error.error = record.error;
  error.site = record.text;
  error.time = record.time;
  error.returned = record.returned;
  error.comm_size = record.comm_size;
  error.world_size = record.world_size;
  if (error.is_fatal()) {
    has_fatal_error_ = true;
    words.time = words.heard = error.time;
    words.how.reset();
    words.lines.clear();
  }
  if (question_ || error.receives.empty()) return;
  const event::Envelope& envelope = error.receives.front().envelope;
  question_ = {record::SendsQuestion::short_id(envelope.comm), envelope.receiver};
}

void LastWordsFold::add_detail(const RankRecord& record) {
  LastWords& words = open_words_of(record.rank);
  const bool is_in_full = latest_by_rank_[record.rank] < most_in_full;
  if (const auto line = record.as<event::LastOutput>()) {
    add_up_to(is_in_full ? 64 : 0, words.lines,
              {line->time, line->calls, line->indent, std::string(line->text)});
  } else if (const auto failed = record.as<event::NoMemory>()) {
    words.allocation = {failed->bytes, failed->time, failed->calls, failed->tried_again};
    words.memory = failed->memory;
  } else if (const auto leak = record.as<event::Leak>()) {
    add_up_to(record::mpi_object_names.size(), words.leaks,
              {leak->kind, leak->count, std::string(leak->maker), leak->fills_descriptors,
               std::string(leak->text)});
  } else if (const auto arguments = record.as<event::Arguments>()) {
    words.error.arguments = arguments->text;
  } else if (const auto message = record.as<event::MpiMessage>()) {
    add_up_to(is_in_full ? 16 : 1, words.error.message, std::string(message->text));
  } else if (const auto receive = record.as<event::Receive>()) {
    add_up_to(is_in_full ? 128 : 0, words.error.receives,
              message_end(record.rank, receive->message, receive->elements, receive->call));
  }
}

}  // namespace mpimedic::launch
