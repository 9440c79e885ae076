#include "launch/process/relay.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>

#include "launch/process/destination.hpp"

namespace mpimedic::launch {
namespace {

// Text that only looks like the start of a record waits this long.
constexpr std::chrono::milliseconds guess_patience{50};
// Hydra writes a label and its line in two calls, and on a busy node may lose the CPU between them.
constexpr std::chrono::milliseconds label_patience{2000};
constexpr std::size_t block_size = std::size_t{64} << 10;

// The real terminal does the output processing, so this one must do none.
std::optional<Channel> open_terminal_like(int terminal) {
  termios modes{};
  if (tcgetattr(terminal, &modes) != 0) return std::nullopt;
  constexpr int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  Channel channel{Descriptor(posix_openpt(flags)), {}};
  std::array<char, PATH_MAX> name{};
  const int master = channel.reader.get();
  if (grantpt(master) != 0 || unlockpt(master) != 0 || ptsname_r(master, name.data(), name.size()) != 0) {
    return std::nullopt;
  }
  channel.writer = Descriptor(open(name.data(), flags));
  modes.c_oflag &= ~OPOST;
  if (tcsetattr(channel.writer.get(), TCSANOW, &modes) != 0) return std::nullopt;
  return channel;
}

bool are_same_modes(const termios& one, const termios& other) {
  return one.c_iflag == other.c_iflag && one.c_oflag == other.c_oflag && one.c_cflag == other.c_cflag &&
         one.c_lflag == other.c_lflag && std::ranges::equal(one.c_cc, other.c_cc);
}

}  // namespace

Relay::Relay(std::vector<int> job_fds, RecordFilter filter)
    : job_fds_(std::move(job_fds)),
      filter_(std::move(filter)),
      destination_(checked(fcntl(job_fds_.front(), F_DUPFD_CLOEXEC, 0), "copy a descriptor")) {
  std::optional<Channel> terminal = open_terminal_like(destination_.get());
  is_terminal_ = terminal.has_value();
  channel_ = terminal ? std::move(*terminal) : open_pipe();
  fcntl(channel_.reader.get(), F_SETFL, O_NONBLOCK);
  copy_window_size();
  if (is_terminal_) tcgetattr(channel_.reader.get(), &job_modes_);
}

void Relay::connect_job() const {
  for (const int fd : job_fds_) dup2(channel_.writer.get(), fd);
}

Relay::Events Relay::awaited() const {
  const pollfd closing{follows_reader_ && has_more() ? destination_.get() : -1, 0, 0};
  if (writing()) return {{{destination_.get(), POLLOUT, 0}, closing}};
  return {{{reading() ? channel_.reader.get() : -1, POLLIN, 0}, closing}};
}

int Relay::timeout_ms() const {
  if (writing() || !reading()) return -1;
  if (drain_budget_) return 0;
  if (!filter_.holds_a_guess()) return -1;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(release_time_ - Clock::now());
  return std::max(0, static_cast<int>(left.count()));
}

void Relay::advance(const Events& events) {
  const auto& [transfer, closing] = events;
  follow_terminal_modes();
  if (closing.revents != 0) {
    hang_up();
  } else if (writing()) {
    if (transfer.revents != 0) write_some();
  } else if (reading() && (transfer.revents != 0 || drain_budget_)) {
    read_some();
  } else if (filter_.holds_a_guess() && Clock::now() >= release_time_) {
    filter_.release(pending_);
  }
}

void Relay::drain() {
  const int pipe_size = fcntl(channel_.reader.get(), F_GETPIPE_SZ);
  drain_budget_ = pipe_size > 0 ? static_cast<std::size_t>(pipe_size) : 2 * block_size;
}

void Relay::resume() {
  drain_budget_.reset();
  postponed_ = false;
}

std::size_t Relay::unread() const {
  int count = 0;
  return ioctl(channel_.reader.get(), FIONREAD, &count) == 0 ? static_cast<std::size_t>(count) : 0;
}

int Relay::write_error() const {
  return write_error_ != 0 || filter_.passed() == 0 ? write_error_ : delayed_write_error(destination_.get());
}

bool Relay::copy_window_size() const {
  winsize size{};
  return is_terminal_ && ioctl(destination_.get(), TIOCGWINSZ, &size) == 0 &&
         ioctl(channel_.reader.get(), TIOCSWINSZ, &size) == 0;
}

// A full-screen program sets them through its output, but reads its keys from the real terminal.
void Relay::follow_terminal_modes() {
  termios wanted{};
  termios real{};
  if (!is_terminal_ || tcgetattr(channel_.reader.get(), &wanted) != 0 || are_same_modes(wanted, job_modes_) ||
      tcgetpgrp(destination_.get()) != getpgrp() || tcgetattr(destination_.get(), &real) != 0)
    return;
  job_modes_ = wanted;
  wanted.c_oflag = (wanted.c_oflag & ~OPOST) | (real.c_oflag & OPOST);
  tcsetattr(destination_.get(), TCSANOW, &wanted);
}

void Relay::read_some() {
  std::array<char, block_size> block;
  const ssize_t got = read(channel_.reader.get(), block.data(), block.size());
  const std::size_t length = got > 0 ? static_cast<std::size_t>(got) : 0;
  // A terminal reports its end as EIO.
  if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) {
    follow_terminal_modes();
    channel_.reader = {};
  }
  if (drain_budget_) drain_budget_ = length > 0 && length < *drain_budget_ ? *drain_budget_ - length : 0;

  filter_.feed({block.data(), length}, pending_);
  release_time_ = Clock::now() + (filter_.holds_a_label() ? label_patience : guess_patience);
  if (!reading()) filter_.release(pending_);
}

void Relay::write_some() {
  const std::size_t length = std::min(pending_.size() - written_, largest_prompt_write(destination_.get()));
  const ssize_t put = write(destination_.get(), pending_.data() + written_, length);
  if (put < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (put < 0 && follows_reader_ && has_lost_reader(destination_.get())) return hang_up();
  if (put < 0 && filter_.passed() > settled_) note_write_error(errno);
  written_ = put < 0 ? pending_.size() : written_ + static_cast<std::size_t>(put);
  if (written_ == pending_.size()) {
    pending_.clear();
    written_ = 0;
    settled_ = filter_.passed();
  }
}

// What the job has written by now would have lain unread in the destination, which is no error.
void Relay::hang_up() {
  channel_.reader = {};
  filter_.release(pending_);
  pending_.clear();
  written_ = 0;
}

// A pipe can fail the job's next write only in a way that kills. That suits an error which kills too, but a
// job may well outlive a full disk.
void Relay::note_write_error(int error) {
  if (write_error_ == 0) write_error_ = error;
  if (error == EPIPE || signal_of_write_error(error) != 0) channel_.reader = {};
}

}  // namespace mpimedic::launch
