#include "guard/process/keeper.hpp"

#include <poll.h>
#include <sys/random.h>

#include <array>
#include <atomic>

#include "guard/process/own_command.hpp"

namespace mpimedic::guard {
namespace {

using record::KeeperSocket;

enum class KeeperSearch : std::uint8_t { open, inherited, starting, started, failed };

constinit std::atomic<KeeperSearch> keeper_search{KeeperSearch::open};
constinit record::FixedText<24> started_keeper;

std::string_view keeper_name() {
  return keeper_search == KeeperSearch::started ? started_keeper.view()
                                                : record::environment_value(record::variable::keeper);
}

// The socket takes records before the keeper has loaded, so this does not wait for it.
bool start_keeper() {
  alignas(16) static constinit std::array<std::byte, 64 << 10> stack{};
  std::uint64_t number = 0;
  if (record::link_contact().empty() || getrandom(&number, sizeof number, GRND_NONBLOCK) < 0) return false;
  record::write_value(started_keeper, number);
  record::FixedText<24> own_id;
  record::write_value(own_id, getpid());
  const int listener = KeeperSocket(started_keeper.view()).listen();
  if (listener < 0) return false;
  const bool has_started =
      OwnCommand{record::keep_command, own_id.bytes().data(), listener}.start_detached(stack);
  close(listener);
  return has_started;
}

// Once at most. A keeper that was there and has gone has ended with its job.
bool try_to_start_keeper() {
  if (auto expected = KeeperSearch::open;
      keeper_search.compare_exchange_strong(expected, KeeperSearch::starting))
    keeper_search = start_keeper() ? KeeperSearch::started : KeeperSearch::failed;
  for (int waited = 0; keeper_search == KeeperSearch::starting && waited < 1000; ++waited)
    poll(nullptr, 0, 1);
  return keeper_search == KeeperSearch::started;
}

template <class Use>
bool with_keeper(const Use& use) {
  const bool was_started = keeper_search == KeeperSearch::started;
  if (!use(KeeperSocket(keeper_name())))
    return !was_started && try_to_start_keeper() && use(KeeperSocket(keeper_name()));
  auto expected = KeeperSearch::open;
  keeper_search.compare_exchange_strong(expected, KeeperSearch::inherited);
  return true;
}

}  // namespace

bool send_to_keeper(std::string_view line) {
  return with_keeper([line](const KeeperSocket& keeper) { return keeper.send(line); });
}

record::Delivery await_delivery() {
  const int saved_errno = errno;
  const record::Delivery delivery = KeeperSocket(keeper_name()).await_delivery();
  errno = saved_errno;
  return delivery;
}

std::string_view find_keeper() {
  return with_keeper([](const KeeperSocket& keeper) { return keeper.send({}); }) ? keeper_name() : "";
}

}  // namespace mpimedic::guard
