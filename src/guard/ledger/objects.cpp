#include "guard/ledger/objects.hpp"

#include <algorithm>
#include <mutex>

#include "guard/ledger/ledger.hpp"

namespace mpimedic::guard::ledger {
namespace {

struct Object {
  Relaxed<bool> is_alive;
  Relaxed<const Origin*> origin;
  Relaxed<std::int64_t> size;  // of a datatype
};

// A loop may also make objects that it does free, so several in a row are sampled.
constexpr std::size_t samples_in_a_row = 4;
constexpr std::uint64_t many_objects = 32;
constexpr std::size_t most_samples = 512;

struct Objects {
  HashTable<Object> by_handle;  // but for requests
  std::uint64_t alive = 0;
  Relaxed<std::uint64_t> next_sample_at;
  std::size_t sampled = 0;
  std::array<Origin, most_samples> samples{};
};

constinit std::array<Objects, record::mpi_object_names.size()> all_objects{};
constinit std::mutex writing_objects;

Objects& objects_of(MpiObject kind) { return all_objects[static_cast<std::size_t>(kind)]; }

// 0 if the address is null.
Handle object_at(const Invocation& invocation, Index address) {
  if (invocation.call->object != MpiObject::file) return invocation.handle_at(address, 0);
  return invocation.arguments[address] != 0 ? *invocation.pointer<Word>(address) : 0;
}

}  // namespace

[[gnu::noinline]] const Origin* detail::sample_origin(MpiObject kind, const Call& maker,
                                                      std::uint64_t count) {
  Objects& objects = objects_of(kind);
  if (count < objects.next_sample_at.get()) return nullptr;
  const Origin origin{&maker, CallSite::here(), count / 8};
  const std::lock_guard lock(writing_objects);
  if (objects.sampled == most_samples) return nullptr;
  Origin& sample = objects.samples[objects.sampled++] = origin;
  if (objects.sampled % samples_in_a_row == 0)
    objects.next_sample_at.set(objects.sampled < most_samples ? count + count / 8 : UINT64_MAX);
  return &sample;
}

[[gnu::noinline]] void note_made(const Invocation& invocation) {
  const Call& call = *invocation.call;
  const Handle handle = object_at(invocation, call.at.made);
  if (handle == 0 || handle == abi::predefined().comm_null || handle == abi::predefined().datatype_null)
    return;
  std::int64_t size = 0;
  if (call.object == MpiObject::datatype) pmpi::Type_size_x(handle, &size);

  Objects& objects = objects_of(call.object);
  std::unique_lock lock(writing_objects);
  Object* object = objects.by_handle.find(handle);
  if (object == nullptr) object = objects.by_handle.add(handle, [](Object& /*fresh*/) {});
  if (object == nullptr) return;
  if (!object->is_alive.get()) ++objects.alive;
  object->is_alive.set(true);
  object->size.set(size);
  const std::uint64_t alive = objects.alive;
  lock.unlock();
  const std::uint64_t many = call.object == MpiObject::datatype ? detail::many_requests : many_objects;
  object->origin.set_last(alive >= many ? detail::sample_origin(call.object, call, alive) : nullptr);
}

[[gnu::noinline]] void note_freeing(const Invocation& invocation) {
  Objects& objects = objects_of(invocation.call->object);
  Object* object = objects.by_handle.find(object_at(invocation, invocation.call->at.freed));
  if (object == nullptr) return;
  const std::lock_guard lock(writing_objects);
  if (object->is_alive.get()) --objects.alive;
  object->is_alive.set(false);
}

LiveObjects live_objects(MpiObject kind) {
  LiveObjects live;
  std::array<const Origin*, most_samples> origins{};
  std::size_t known = 0;
  const auto add = [&](const Origin* origin) {
    ++live.count;
    if (origin != nullptr && known < origins.size()) origins[known++] = origin;
  };
  if (kind == MpiObject::request) for_each_request([&](const Request& one) { add(one.origin.get_first()); });
  objects_of(kind).by_handle.for_each([&](const Object& one) {
    if (one.is_alive.get()) add(one.origin.get_first());
  });

  std::uint64_t heaviest = 0;
  for (const Origin* origin : std::span(origins).first(known)) {
    std::uint64_t weight = 0;
    for (const Origin* other : std::span(origins).first(known))
      weight += other->site == origin->site ? other->weight : 0;
    if (weight > heaviest) std::tie(heaviest, live.origin) = std::pair(weight, origin);
  }
  return live;
}

std::optional<std::int64_t> committed_size(Handle type) {
  const Object* object = objects_of(MpiObject::datatype).by_handle.find(type);
  return object != nullptr ? std::optional(object->size.get()) : std::nullopt;
}

}  // namespace mpimedic::guard::ledger
