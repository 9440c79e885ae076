// What the guard keeps for an MPI window: its shadow, and the staged operations of which this rank is the
// origin.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "guard/requests/operation.hpp"
#include "guard/windows/shadow.hpp"

namespace mpimedic::guard {

class Window {
 public:
  Window() = default;
  explicit Window(std::unique_ptr<Shadow> shadow) : shadow_(std::move(shadow)) {}

  // Null for a window on host memory.
  Shadow* shadow() const { return shadow_.get(); }
  // Peers can access it without this rank taking part, so any call may be the one that tells of it.
  bool lockable() const { return lockable_; }
  void set_lockable(bool lockable) { lockable_ = lockable; }

  void add(int target, const SharedOperation& operation);

  // The operations that a synchronisation starting now will complete. They stay listed until `drop_finished`,
  // so that a second thread that synchronises meanwhile also waits for their delivery.
  std::vector<SharedOperation> pending(std::optional<int> target) const;
  void drop_finished(std::optional<int> target);

 private:
  struct Pending {
    std::vector<SharedOperation> operations;
    std::size_t size_after_dropping = 0;

    void drop_finished();
  };

  std::unique_ptr<Shadow> shadow_;
  std::atomic<bool> lockable_{false};
  mutable std::mutex mutex_;
  std::map<int, Pending> by_target_;
};

namespace windows {

std::shared_ptr<Window> find(Handle window);
std::shared_ptr<Window> find_or_add(Handle window);
void add(Handle handle, const std::shared_ptr<Window>& window);
std::shared_ptr<Window> remove(Handle window);

bool any_shadow();

// For all lockable windows but one.
void publish_lockable(const Window* except);
void refresh_lockable(const Window* except);

}  // namespace windows
}  // namespace mpimedic::guard
