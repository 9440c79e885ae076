// Objects behind opaque handles. No handle is used twice, so a stale one is always caught.
#pragma once

#include <map>

#include "error.hpp"

namespace sim {

inline std::uintptr_t next_handle_value() {
  static std::uintptr_t last = 0x1000;
  return last += 0x10;
}

template <class Handle, class Object>
class HandleTable {
 public:
  explicit HandleTable(Error if_unknown) : if_unknown_(if_unknown) {}

  Handle add(Object object) {
    const auto handle = reinterpret_cast<Handle>(next_handle_value());
    objects_.emplace(handle, std::move(object));
    return handle;
  }

  Object& at(Handle handle) {
    const auto entry = objects_.find(handle);
    if (entry == objects_.end()) throw Error{if_unknown_};
    return entry->second;
  }

  void remove(Handle handle) {
    if (objects_.erase(handle) == 0) throw Error{if_unknown_};
  }

  template <class Predicate>
  void remove_if(Predicate predicate) {
    std::erase_if(objects_, [&](const auto& entry) { return predicate(entry.second); });
  }

  auto begin() { return objects_.begin(); }
  auto end() { return objects_.end(); }
  size_t size() const { return objects_.size(); }

 private:
  Error if_unknown_;
  std::map<Handle, Object> objects_;
};

}  // namespace sim
