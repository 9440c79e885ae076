#include "guard/verify/buffers.hpp"

#include <chrono>
#include <future>

#include "device/deferred.hpp"
#include "guard/process/failure.hpp"
#include "guard/process/settings.hpp"
#include "guard/staging/transfer.hpp"
#include "record/format.hpp"

namespace mpimedic::guard::verify {
namespace {

using namespace std::chrono_literals;

bool is_first_report(std::string_view cause, const Use& use) {
  static constinit std::array<std::atomic<std::uintptr_t>, 32> seen{};
  return use.site.first_time_in(seen, cause.data(), 0);
}

void report(std::string_view cause, std::string_view confidence, const Line& text) {
  write_record(event::Misuse{cause, confidence, text});
  wait_until_run_has_records();
}

// "sendbuf of MPI_Isend at halo.c:12 (exchange)"
Line name_of(const Use& use, const Use::Part& part) {
  return Line("%.*s of %s%s", static_cast<int>(part.parameter.size()), part.parameter.data(), use.call->name,
              use.site.describe().c_str());
}

// A kernel may be waiting for the very message, so another thread does the waiting.
void wait_a_while_for_gpu(const device::Allocation& memory) {
  static constinit std::atomic<bool> is_waiting{false}, has_waited_in_vain{false};
  if (is_waiting.exchange(true) && has_waited_in_vain) return;
  const auto done = std::make_shared<std::promise<void>>();
  device::defer([memory, done] {
    attempt([&] { device::wait_for_device(&memory); });
    is_waiting = false;
    done->set_value();
  });
  device::start_deferred();
  if (done->get_future().wait_for(has_waited_in_vain ? 100ms : 2000ms) != std::future_status::ready)
    has_waited_in_vain = true;
}

}  // namespace

Use Use::of(const Invocation& invocation, CallSite site) {
  Use use{invocation.call, site, {}};
  for (const Buffer& buffer : invocation.call->buffers()) {
    for (const bool written : {false, true}) {
      if (buffer.access == (written ? Access::read : Access::write) && buffer.in_place == InPlace::nothing)
        continue;
      Contents contents(invocation, buffer, written);
      const std::optional<device::Allocation>& gpu = contents.gpu_memory();
      if (!contents.empty() && (!gpu || can_copy(*gpu)))
        use.parts.push_back({invocation.call->parameter(buffer.pointer), std::move(contents), written});
    }
  }
  return use;
}

void Use::check_that_gpu_has_finished() const {
  if (settings().wait_for_gpu) return;
  std::vector<std::pair<const Part*, std::optional<std::size_t>>> before;
  // A copy to pinned host memory may be unfinished too.
  const std::optional<device::Allocation> current = device::current_device();
  for (const Part& part : parts) {
    if (part.contents.gpu_memory() || (current && !part.is_written && part.contents.may_be_pinned()))
      before.emplace_back(&part, part.contents.hash());
  }
  const device::Allocation* waited_for = nullptr;
  for (const auto& [part, hash] : before) {
    const device::Allocation& memory = part->contents.gpu_memory() ? *part->contents.gpu_memory() : *current;
    if (waited_for == nullptr || waited_for->backend != memory.backend ||
        waited_for->context != memory.context)
      wait_a_while_for_gpu(*(waited_for = &memory));
    if (part->contents.hash() == hash || !is_first_report(record::cause::gpu_unsynchronised, *this)) continue;
    report(record::cause::gpu_unsynchronised, "certain",
           Line("%s was still being written by work on the GPU, which had not finished when MPI got it",
                name_of(*this, *part).c_str()));
  }
}

const Use* PendingUses::receiver_within(Interval bytes) const {
  const auto after = receiving_.lower_bound(bytes.end);
  if (after == receiving_.begin()) return nullptr;
  const Receiving& last = std::prev(after)->second;
  return last.end > bytes.begin ? last.use : nullptr;
}

void PendingUses::check_for_overlap(const Use& use) {
  for (const Use::Part& part : use.parts) {
    if (!part.is_written) continue;
    std::unique_lock lock(mutex_);
    for (const Interval& bytes : receiving_.empty() ? std::vector<Interval>() : part.contents.intervals()) {
      const Use* earlier = receiver_within(bytes);
      if (earlier == nullptr) continue;
      const char* call = earlier->call->name;
      const CallSite site = earlier->site;
      lock.unlock();
      // The messages may be shorter than their buffers.
      if (is_first_report(record::cause::buffer_in_use, use)) {
        report(record::cause::buffer_in_use, "likely",
               Line("%s overlaps the buffer of an %s%s that has not completed", name_of(use, part).c_str(),
                    call, site.describe().c_str()));
      }
      return;
    }
  }
}

void PendingUses::begin(Handle request, std::shared_ptr<const Use> use) {
  Pending pending{std::move(use), {}, {}};
  std::vector<Interval> written;
  for (const Use::Part& part : pending.use->parts) {
    pending.hashes.push_back(part.is_written ? std::nullopt : part.contents.hash());
    if (part.is_written) std::ranges::copy(part.contents.intervals(), std::back_inserter(written));
  }
  pending.starts.reserve(written.size());
  const std::lock_guard lock(mutex_);
  Pending& kept = by_request_[request].emplace_back(std::move(pending));
  for (const Interval& bytes : written) {
    if (receiver_within(bytes) != nullptr) continue;
    receiving_.emplace(bytes.begin, Receiving{bytes.end, kept.use.get()});
    kept.starts.push_back(bytes.begin);
  }
}

// Which of those that share a handle has ended is not known. But until now the program could touch none.
void PendingUses::end(Handle request, const Call* by) {
  // Some may be another thread's. The lock keeps that from returning to its program meanwhile.
  const std::lock_guard lock(mutex_);
  const auto ended = by_request_.extract(request);
  if (!ended) return;
  for (const Pending& pending : ended.mapped()) {
    for (const std::int64_t start : pending.starts) receiving_.erase(start);
  }
  if (by == nullptr) return;
  for (const Pending& pending : ended.mapped()) {
    for (std::size_t i = 0; i < pending.hashes.size(); ++i) {
      const Use::Part& part = pending.use->parts[i];
      const std::optional<std::size_t> now = pending.hashes[i] ? part.contents.hash() : std::nullopt;
      if (now == pending.hashes[i] || !is_first_report(record::cause::buffer_in_use, *pending.use)) continue;
      report(record::cause::buffer_in_use, "certain",
             Line("%s was %s before %s%s had completed the request", name_of(*pending.use, part).c_str(),
                  now ? "changed" : "freed", by->name, CallSite::here().describe().c_str()));
    }
  }
}

}  // namespace mpimedic::guard::verify
