#include "guard/direct/numbered_requests.hpp"

#include <array>

#include "guard/process/home.hpp"
#include "guard/process/immortal.hpp"
#include "guard/process/recycler.hpp"

namespace mpimedic::guard::direct {
namespace {

// All under `numbering`, since a session may allow threads where the world does not.
using NumberedRequests = RecyclingMap<Handle, NumberedRequest>;

// A repeat mostly has the handle and the channel of an earlier one, and then it needs no lock. That is safe
// since repeats come from one thread at a time, and other threads write only `request`.
struct RecentRepeat {
  std::atomic<Handle> request{0};  // 0 while unused; otherwise this hides the map's entry
  std::atomic<std::uint64_t> number{0};
  SharedChannel channel;

  NumberedRequest numbered() const { return {channel, number.load(std::memory_order_relaxed)}; }
};

RecentRepeat& place_of_repeat(Handle request) {
  auto& recent_repeats = immortal<std::array<RecentRepeat, 256>>();
  return recent_repeats[home_in(recent_repeats, request)];
}

bool drop_repeat(Handle request) {
  RecentRepeat& recent = place_of_repeat(request);
  if (recent.request != request) return false;
  recent.request = 0;
  return true;
}

[[gnu::noinline]] void take_place(RecentRepeat& recent, Handle request, const SharedChannel& channel) {
  const std::lock_guard lock(numbering);
  if (const Handle other = recent.request; other != 0 && other != request)
    immortal<NumberedRequests>()[other] = recent.numbered();
  recent.channel = channel;
  recent.request.store(request, std::memory_order_relaxed);
}

std::optional<NumberedRequest> find_request(Handle request) {
  const std::lock_guard lock(numbering);
  if (const RecentRepeat& recent = place_of_repeat(request); request != 0 && recent.request == request)
    return recent.numbered();
  const NumberedRequests& requests = immortal<NumberedRequests>();
  const auto found = requests.find(request);
  return found != requests.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace

void file_request(Handle request, NumberedRequest numbered) {
  const std::lock_guard lock(numbering);
  drop_repeat(request);
  immortal<NumberedRequests>()[request] = std::move(numbered);
}

void file_repeat(Handle request, const SharedChannel& channel, std::uint64_t number) {
  if (request == 0) return;
  RecentRepeat& recent = place_of_repeat(request);
  if (recent.request != request || recent.channel != channel) take_place(recent, request, channel);
  recent.number.store(number, std::memory_order_relaxed);
}

std::optional<NumberedRequest> forget_request(Handle request) {
  const std::lock_guard lock(numbering);
  const bool is_repeat = drop_repeat(request);
  const auto entry = immortal<NumberedRequests>().extract(request);
  return entry.empty() || is_repeat ? std::nullopt : std::optional(std::move(entry.mapped()));
}

bool allow_cancel(Handle request) {
  const std::optional<NumberedRequest> cancelled = find_request(request);
  return !cancelled || cancelled->number == 0 || cancelled->channel->allow_cancel(cancelled->number);
}

}  // namespace mpimedic::guard::direct
