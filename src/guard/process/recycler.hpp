// An allocator that keeps single objects for the next message. It holds as many as were ever alive at once.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>

namespace mpimedic::guard {

template <class Object>
class Recycler {
 public:
  using value_type = Object;

  Recycler() = default;
  template <class Other>
  Recycler(const Recycler<Other>& /*other*/) {}

  Object* allocate(std::size_t count) {
    if (count == 1) {
      const std::lock_guard lock(mutex);
      if (first != nullptr) return reinterpret_cast<Object*>(std::exchange(first, first->next));
    }
    return std::allocator<Object>().allocate(count);
  }

  void deallocate(Object* objects, std::size_t count) {
    if (count != 1) return std::allocator<Object>().deallocate(objects, count);
    static_assert(alignof(Object) >= alignof(Spare));
    const std::lock_guard lock(mutex);
    first = new (static_cast<void*>(objects)) Spare{first};
  }

  bool operator==(const Recycler&) const = default;

 private:
  struct Spare {
    Spare* next;
  };

  static inline constinit std::mutex mutex;
  static inline constinit Spare* first = nullptr;
};

template <class Key, class Value>
using RecyclingMap =
    std::unordered_map<Key, Value, std::hash<Key>, std::equal_to<>, Recycler<std::pair<const Key, Value>>>;

}  // namespace mpimedic::guard
