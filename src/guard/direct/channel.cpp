#include "guard/direct/channel.hpp"

#include <sched.h>

#include <algorithm>

#include "guard/direct/node.hpp"

namespace mpimedic::guard::direct {
namespace {

const void* this_thread() {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local const char mark = 0;
  return &mark;
}

}  // namespace

// A thread that holds the channel itself is in a callback, and so past the posting.
bool Channel::clear_the_way() {
  if (holder_ == nullptr || holder_ == this_thread()) return true;
  if (outgoing_ || !own_board().withdraw(lane_, held_number_)) return false;
  holder_ = nullptr;
  return true;
}

void Channel::wait_for_the_way(std::unique_lock<std::mutex>& lock) {
  while (!clear_the_way()) {
    lock.unlock();
    sched_yield();
    lock.lock();
  }
}

bool Channel::allow_cancel(std::uint64_t number) {
  std::unique_lock lock(numbering);
  end();
  wait_for_the_way(lock);
  return outgoing_ ? last_claimed_ < number : own_board().withdraw(lane_, number);
}

Turn::Turn(SharedChannel channel) : channel_(std::move(channel)) {
  if (!channel_) return;
  std::unique_lock lock(numbering);
  channel_->wait_for_the_way(lock);
  // It may be one message seen twice: Open MPI's MPI_Sendrecv_replace calls PMPI_Sendrecv.
  if (channel_->posting_alone_ || std::ranges::count(channel_->posting_, this_thread()) > 0) channel_->end();
  channel_->posting_.push_back(this_thread());
  number_ = ++channel_->count_;
}

Turn& Turn::operator=(Turn&& other) noexcept {
  std::swap(channel_, other.channel_);
  std::swap(number_, other.number_);
  std::swap(posted_, other.posted_);
  return *this;
}

Turn::~Turn() {
  if (!channel_) return;
  const std::lock_guard lock(numbering);
  channel_->posting_.erase(std::ranges::find(channel_->posting_, this_thread()));
  if (channel_->held_number_ == number_) channel_->holder_ = nullptr;
  if (!posted_) channel_->end();
}

bool Turn::hold_locked() {
  if (channel_->ended_ || channel_->posting_.size() > 1 || channel_->count_ != number_) return false;
  channel_->holder_ = this_thread();
  channel_->held_number_ = number_;
  return true;
}

Slot* Turn::invite(const Offer& offer) {
  const std::lock_guard lock(numbering);
  return hold_locked() ? own_board().post(channel_->lane_, number_, offer) : nullptr;
}

bool Turn::hold() {
  const std::lock_guard lock(numbering);
  return hold_locked();
}

void Turn::note_claim() {
  const std::lock_guard lock(numbering);
  channel_->last_claimed_ = number_;
}

void Turn::let_go() {
  const std::lock_guard lock(numbering);
  if (channel_->held_number_ == number_) channel_->holder_ = nullptr;
}

}  // namespace mpimedic::guard::direct
