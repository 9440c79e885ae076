#include "diagnose/stack/snapshot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "diagnose/stack/unwinder.hpp"
#include "record/system.hpp"

namespace mpimedic::diagnose {
namespace {

using record::Activity;
using record::contains;
using Frames = std::span<const Frame>;

constexpr std::size_t most_frames_kept = 32;
constexpr std::size_t most_hashed_bytes = 32 << 10;

bool is_of_program(const Frame& frame) { return frame.owner == Owner::program && frame.function != "_start"; }

// A stack in two: the library that the program has called, and the rest.
struct Parts {
  Frames inner;
  Frames outer;
  std::string call;  // if the library is MPI
};

Parts parts_of(Frames frames) {
  const auto cut = [&](std::size_t inner, std::string call) {
    return Parts{frames.first(inner), frames.subspan(inner), std::move(call)};
  };
  // MPI calls itself, and loads libraries that look like the program's. So the outermost call counts.
  const auto is_of_mpi = [](const Frame& frame) {
    return frame.owner == Owner::mpi || frame.owner == Owner::guard;
  };
  bool has_mpi = false;
  std::size_t entry = 0;
  for (std::size_t level = frames.size(); level-- > 0;) {
    if (!is_of_mpi(frames[level])) continue;
    if (std::string call = mpi_call_named(frames[level].function); !call.empty()) {
      if (is_of_program(frames.front())) break;  // a callback, such as a reduction
      return cut(level + 1, std::move(call));
    }
    if (frames[level].owner == Owner::mpi && !std::exchange(has_mpi, true)) entry = level;
  }
  if (has_mpi && !is_of_program(frames.front())) return cut(entry + 1, "MPI");
  return cut(std::ranges::find_if(frames, is_of_program) - frames.begin(), "");
}

bool any_function_has(Frames frames, std::string_view word) {
  return std::ranges::any_of(frames, [word](const Frame& frame) { return contains(frame.function, word); });
}

bool is_in_thread_library(Frames inner) {
  return any_function_has(inner, "join") || std::ranges::any_of(inner, [](const Frame& frame) {
           return record::starts_with_any(record::file_name(frame.object),
                                          {"libgomp", "libomp", "libiomp", "libnvomp"});
         });
}

struct State {
  Activity activity;
  std::string words;
  bool waits_for_thread = false;
};

State waiting_for_thread() { return {Activity::blocked, "waiting for another thread", true}; }

// Once a call has been taken up again, Linux no longer says which it is.
std::string blocking_call(const ThreadSample& thread, Frames inner) {
  if (thread.call && !thread.call->name.empty()) return thread.call->name;
  for (const char* name : {"futex", "nanosleep", "poll", "select"}) {
    if (contains(thread.kernel_function, name) || any_function_has(inner, name)) return name;
  }
  return {};
}

State blocked_state(const ThreadSample& thread, Frames inner) {
  const std::string name = blocking_call(thread, inner);
  if (name == "futex") {
    return is_in_thread_library(inner) ? waiting_for_thread() : State{Activity::locked, "blocked on a lock"};
  }
  if (name == "nanosleep") return {Activity::blocked, "sleeping"};
  if (name == "wait") return {Activity::blocked, "waiting for a child process"};
  if (name == "read" && thread.call && thread.call->descriptor == STDIN_FILENO)
    return {Activity::reading_input, "reading standard input"};
  if (name.empty()) {
    const bool is_named = thread.kernel_function.size() > 1;
    return {Activity::blocked,
            "blocked in the kernel" + (is_named ? " (" + thread.kernel_function + ")" : "")};
  }
  const bool has_file = thread.call && !thread.call->file.empty();
  return {Activity::blocked,
          fmt::format("blocked in {}{}", name, has_file ? " on " + thread.call->file : "")};
}

State state_of(const ThreadSample& thread, const Parts& parts, bool has_frames, bool in_handler) {
  if (thread.state == 'T' || thread.state == 't')
    return {Activity::stopped, thread.state == 'T' ? "stopped by a signal" : "stopped by a debugger"};
  if (std::ranges::count(parts.inner, Owner::gpu_driver, &Frame::owner) > 0)
    return {Activity::blocked, "waiting for the GPU" + (parts.call.empty() ? "" : " in " + parts.call)};
  if (!parts.call.empty()) {
    std::string words =
        fmt::format("{} in {}", is_polling_call(parts.call) ? "polling" : "waiting", parts.call);
    if (thread.state == 'D') words += ", " + blocked_state(thread, parts.inner).words;
    return {Activity::blocked, std::move(words)};
  }
  if (in_handler && (!has_frames || !parts.inner.empty())) return {Activity::unknown, "outside MPI"};
  if (thread.state != 'R' && !in_handler) return blocked_state(thread, parts.inner);
  if (!has_frames) return {Activity::unknown, "running"};
  return is_in_thread_library(parts.inner) ? waiting_for_thread() : State{Activity::computing, "computing"};
}

std::vector<Frame> telling_frames(const Parts& parts, Activity activity) {
  std::vector<Frame> frames;
  if (!parts.call.empty()) {
    frames.push_back({.function = parts.call, .owner = Owner::mpi});
  } else if (activity != Activity::computing) {
    const auto called = std::find_if(parts.inner.rbegin(), parts.inner.rend(), [](const Frame& frame) {
      return !frame.function.empty() && frame.owner != Owner::guard && !frame.function.starts_with("_Py") &&
             !frame.function.starts_with("Py");
    });
    if (called != parts.inner.rend() && !parts.outer.empty())
      frames.push_back({.function = called->function, .owner = called->owner});
  }
  // Of a library without source, such as HDF5, the function that was called says enough.
  const auto is_own = [](const Frame& frame) { return is_of_program(frame) && !frame.file.empty(); };
  const auto own = std::ranges::find_if(parts.outer, is_own);
  for (auto frame = parts.outer.begin(); frame != parts.outer.end() && frames.size() < most_frames_kept;
       ++frame) {
    const bool is_detail =
        own != parts.outer.end() && frame < own &&
        (frame->function.empty() || (frame[1].object == frame->object && !frame[1].function.empty()));
    if (is_of_program(*frame) && !is_detail) frames.push_back(*frame);
  }
  return frames;
}

std::size_t hash_of_variables(const Parts& parts, const ThreadSample& thread, const Unwinder& unwinder,
                              Memory& memory) {
  Bytes bytes;
  const auto add = [&bytes](const Bytes& more) { bytes.insert(bytes.end(), more.begin(), more.end()); };
  const auto first = std::ranges::find_if(parts.outer, is_of_program);
  if (first == parts.outer.end() || !thread.registers) return 0;
  if (first->interpreted) {
    // A frame's variables follow it.
    constexpr std::size_t python_frame_bytes = 256;
    for (const Frame& frame : parts.outer) add(memory.read(frame.stack_pointer, python_frame_bytes));
  } else {
    const std::uint64_t top = std::max(parts.outer.back().stack_pointer, first->stack_pointer);
    add(memory.read(first->stack_pointer, std::min(top - first->stack_pointer, most_hashed_bytes)));
    const auto preserved = unwinder.preserved_registers().find(first->stack_pointer);
    if (preserved != unwinder.preserved_registers().end()) add(preserved->second);
  }
  if (parts.inner.empty()) {
    // A function that calls no other keeps variables in any register, and below the stack pointer.
    constexpr std::size_t red_zone = 128;
    record::Registers registers = *thread.registers;
    std::ranges::replace(registers.values, registers.program_counter, std::uint64_t{0});
    const auto values = std::bit_cast<std::array<std::uint8_t, sizeof registers.values>>(registers.values);
    add({values.begin(), values.end()});
    add(memory.read(registers.stack_pointer() - red_zone, red_zone));
  }
  return std::hash<std::string>()({bytes.begin(), bytes.end()});
}

Look look_at_thread(const ProcessSample& sample, const ThreadSample& thread, Unwinder& unwinder,
                    bool in_handler) {
  std::vector<Frame> frames;
  if (thread.registers) frames = unwinder.frames(*thread.registers, *sample.memory);
  // The kernel's trampoline has that mark too.
  const auto trampoline = std::ranges::find_if(frames, &Frame::interrupted);
  if (in_handler) frames.erase(frames.begin(), trampoline != frames.end() ? trampoline + 1 : trampoline);

  Parts parts = parts_of(frames);
  // A loop that watches the clock is the program's own doing.
  if (parts.call == "MPI_Wtime") parts.call.clear();
  State state = state_of(thread, parts, !frames.empty(), in_handler);
  Look look{{record::host_name(), sample.id, state.activity, std::move(state.words), parts.call,
             telling_frames(parts, state.activity), sample.obstacle},
            &thread};
  look.waits_for_thread = state.waits_for_thread;
  if (!parts.call.empty() && !parts.outer.empty()) look.return_address = parts.outer.front().return_address;
  look.variables = hash_of_variables(parts, thread, unwinder, *sample.memory);
  return look;
}

}  // namespace

std::string Snapshot::place() const {
  const auto own = std::ranges::find_if(frames, [](const Frame& frame) {
    return frame.owner == Owner::program && !frame.file.empty() && !frame.is_in_installed_source();
  });
  const Frame* frame = own != frames.end() ? &*own : program_frame(frames);
  return frame != nullptr ? frame->text() : "";
}

bool is_polling_call(std::string_view call) {
  return call.starts_with("MPI_Test") ||
         record::is_listed(call, "MPI_Iprobe MPI_Improbe MPI_Request_get_status MPI_Win_test MPI_Parrived");
}

Look look_at(const ProcessSample& sample, Unwinder& unwinder, bool in_handler) {
  Look best = look_at_thread(sample, sample.threads.front(), unwinder, in_handler);
  const auto weight = [](const Snapshot& snapshot) {
    // MPI's and the GPU's own threads have no frame of the program.
    if (snapshot.place().empty()) return 0;
    return !snapshot.call.empty()                     ? 3
           : snapshot.activity == Activity::computing ? 2
           : snapshot.activity == Activity::locked    ? 1
                                                      : 0;
  };
  if (best.snapshot.activity != Activity::locked && !best.waits_for_thread) return best;
  for (const ThreadSample& thread : std::span(sample.threads).subspan(1)) {
    Look other = look_at_thread(sample, thread, unwinder, in_handler);
    if (weight(other.snapshot) > weight(best.snapshot)) best = std::move(other);
  }
  return best;
}

}  // namespace mpimedic::diagnose
