// What a rank can say: one struct for each event of record/format.hpp. A member's name is its key on the
// line, and logs of older releases have these keys, so none may be renamed. Times are nanoseconds of the
// epoch. A site is "FILE+0xADDRESS", or the source line where that has been looked up.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "record/codec.hpp"
#include "record/format.hpp"
#include "record/mpi_object.hpp"

namespace mpimedic::record {

// Why a rank says where it is: it has stood still for --hang-after, it has got SIGTERM, or unasked, since its
// wait is long or it may get no later chance.
enum class Occasion : std::uint8_t { stall, signal, precaution };
inline constexpr std::array<std::string_view, 3> occasion_names{"stall", "signal", "precaution"};
constexpr const auto& names_of(Occasion /*tag*/) { return occasion_names; }

enum class RankState : std::uint8_t { waiting, polling, outside, busy };
inline constexpr std::array<std::string_view, 4> rank_state_names{"waiting", "polling", "outside", "busy"};
constexpr const auto& names_of(RankState /*tag*/) { return rank_state_names; }

// How many of its pending operations a call waits for.
enum class Needs : std::uint8_t { any, all };
inline constexpr std::array<std::string_view, 2> needs_names{"any", "all"};
constexpr const auto& names_of(Needs /*tag*/) { return needs_names; }

enum class OperationRole : std::uint8_t { receive, send, collective, unknown };
inline constexpr std::array<std::string_view, 4> operation_role_names{"r", "s", "c", "u"};
constexpr const auto& names_of(OperationRole /*tag*/) { return operation_role_names; }

// How a rank is leaving. With `stall` it only stands still, and `success` takes back what it has said.
enum class Departure : std::uint8_t { stall, finalize, abort, exit, signal, success };
inline constexpr std::array<std::string_view, 6> departure_names{"stall", "finalize", "abort",
                                                                 "exit",  "signal",   "success"};
constexpr const auto& names_of(Departure /*tag*/) { return departure_names; }

// What a thread does, as far as a verdict depends on it.
enum class Activity : std::uint8_t { unknown, computing, locked, reading_input, stopped, blocked };
inline constexpr std::array<std::string_view, 6> activity_names{"unknown", "computing", "locked",
                                                                "input",   "stopped",   "blocked"};
constexpr const auto& names_of(Activity /*tag*/) { return activity_names; }

// How much a rank has changed while it was watched: its variables, or also its place in the program.
enum class Change : std::uint8_t { none, data, place };
inline constexpr std::array<std::string_view, 3> change_names{"none", "data", "place"};
constexpr const auto& names_of(Change /*tag*/) { return change_names; }

namespace event {

// Parts of several events.

struct Process {
  int process = 0;             // its id
  std::uint64_t started = 0;   // in clock ticks since boot
  std::uint64_t program = 0;   // a hash of its path
  std::string_view command{};  // the program's name, for people
  std::string_view host{};
  MPIMEDIC_FIELDS(process, started, program, command, host)
};

struct GpuUse {
  GpuVendors gpus{};          // in use
  GpuVendors gpus_at_hand{};  // failing that those of the node, or of the loaded runtimes
  bool other_gpu = false;     // Intel's OpenCL, which the guard does not see
  MPIMEDIC_FIELDS(gpus, gpus_at_hand, other_gpu)
};

// In these three, ranks count within `comm`. guard/ledger/ledger.hpp explains the numbers.
struct Pending {
  std::string_view call{};
  OperationRole role = OperationRole::unknown;
  std::uint32_t comm = 0;
  int peer = 0;
  int tag = 0;
  std::uint64_t number = 0;
  MPIMEDIC_FIELDS(call, role, comm, peer, tag, number)
};

struct Membership {
  std::uint32_t comm = 0;
  int rank = 0;
  int size = 0;
  std::uint64_t collectives = 0;
  std::string_view maker{};
  MPIMEDIC_FIELDS(comm, rank, size, collectives, maker)
};

struct Channel {
  std::uint32_t comm = 0;
  int peer = 0;
  int tag = 0;
  std::uint64_t sent = 0;
  std::uint64_t posted = 0;
  MPIMEDIC_FIELDS(comm, peer, tag, sent, posted)
};

struct Lists {
  List<Pending> pending{};
  List<Membership> comms{};
  List<Channel> channels{};
  MPIMEDIC_FIELDS(pending, comms, channels)
};

// The start of MPI.

// MPI_Init is about to run.
struct Init {
  Process who{};
  std::string_view text{};  // names the library
  MPIMEDIC_EVENT("init", who, text)
};

// MPI_Init is about to run under a launcher of another family, and may die of it. An `attach` after it shows
// that the two did work together.
struct Start {
  std::string_view launcher{};  // openmpi or hydra
  std::string_view abi{};
  std::string_view text{};  // names both paths
  MPIMEDIC_EVENT("start", launcher, abi, text)
};

// MPI has started.
struct Attach {
  int size = 0;  // 0 if unknown
  std::string_view abi{};
  GpuVendors claims_gpu{};  // those that the MPI claims to support
  GpuUse use{};
  Process who{};
  std::string_view cpus{};  // those that it may run on, as record/cpu_set.hpp writes them
  std::string_view text{};  // names the library
  MPIMEDIC_EVENT("attach", size, abi, claims_gpu, use, who, cpus, text)
};

// From rank 0, before MPI_Init: one of the MPI's variables,
struct Variable {
  std::string name{};
  std::string_view text{};  // its value
  MPIMEDIC_EVENT("variable", name, text)
};

// and its limits, as record/limits.hpp writes them.
struct Limits {
  std::vector<std::string> limit{};
  MPIMEDIC_EVENT("limits", limit)
};

// Words for the user.

// No error, but worth knowing.
struct Note {
  bool cannot_stage = false;  // it tells of a failed self-test
  std::string_view text{};
  MPIMEDIC_EVENT("note", cannot_stage, text)
};

// The guard is about to fail a call with an MPI error, or the program cannot start.
struct Error {
  std::string_view cause{};
  std::optional<std::string_view> call{};
  std::string_view text{};
  MPIMEDIC_EVENT("error", cause, call, text)
};

// GPU buffers.

// One is about to reach MPI, for the first time with this call, kind and vendor.
struct Native {
  std::string_view call{};
  std::string_view memory{};
  GpuVendors gpus{};
  bool readable = false;  // by the CPU
  std::string_view text{};
  MPIMEDIC_EVENT("native", call, memory, gpus, readable, text)
};

// The same for the first time at this site, where those are asked for.
struct Site {
  std::string_view call{};
  std::string_view memory{};
  std::string_view text{};  // the site
  MPIMEDIC_EVENT("site", call, memory, text)
};

// For `check`, at the first one.
struct Setup {
  std::string key{};  // the name of this rank's profile
  bool one_node = false;
  bool alone = false;  // on its node
  MPIMEDIC_EVENT("setup", key, one_node, alone)
};

// Where the rank is.

// The start of the lists of the next `wait`.
struct Traffic {
  std::uint64_t part = 0;  // from 1
  Lists lists{};
  MPIMEDIC_EVENT("traffic", part, lists)
};

// A launcher may cut the line, so the defaults prove nothing.
struct Wait {
  Occasion why = Occasion::precaution;
  RankState state = RankState::busy;
  std::uint64_t ms = 0;  // since the rank last made progress
  std::string_view call{};
  Needs needs = Needs::any;
  bool more = true;     // not all pending operations are listed
  bool exact = false;   // its channels are complete
  bool threads = true;  // another thread or a callback may call MPI
  bool works = false;   // it may be working between its polls, or in another thread
  Lists lists{};
  std::optional<std::uint64_t> parts{};  // the `traffic` records just before
  std::string_view text{};               // the site of the call
  MPIMEDIC_EVENT("wait", why, state, ms, call, needs, more, exact, threads, works, lists, parts, text)
};

// Under --hang-after, a `moving` or an `alive` comes after about half that time at the latest.
struct Heartbeat {
  std::uint64_t clock_ms = 0;  // how long the rank has run, without the time that it was suspended
  std::uint64_t limit_ms = 0;  // its --hang-after, or 0
  MPIMEDIC_FIELDS(clock_ms, limit_ms)
};

// The rank has made progress lately, so its last `wait` is over.
struct Moving {
  Heartbeat beat{};
  MPIMEDIC_EVENT("moving", beat)
};

// It has not, but it is still there.
struct Alive {
  Heartbeat beat{};
  MPIMEDIC_EVENT("alive", beat)
};

// Its stack, as another process has seen it.

// One level of the rank's next `snapshot` or `crash`, from the innermost.
struct Frame {
  std::uint32_t level = 0;
  std::string function{};
  std::string file{};
  std::uint32_t line = 0;
  std::string object{};
  std::uint64_t offset = 0;
  bool own = false;  // the program's
  bool python = false;
  MPIMEDIC_EVENT("frame", level, function, file, line, object, offset, own, python)
};

struct Snapshot {
  int process = 0;
  std::string_view host{};
  Activity activity = Activity::unknown;
  std::string_view call{};  // the MPI call that it is in
  Change change = Change::none;
  int size = 0;             // of its job, by its launcher's word; 0 if unknown
  std::string obstacle{};   // to tracing
  std::string_view text{};  // its state
  MPIMEDIC_EVENT("snapshot", process, host, activity, call, change, size, obstacle, text)
};

// Why it fails. `calls` are the MPI calls that the rank has made since.

struct MemoryLimit {
  std::uint64_t limit = 0;  // in bytes, or 0
  bool of_data = false;     // ulimit -d, and not -v
  MPIMEDIC_FIELDS(limit, of_data)
};

// The rank may be giving up. The next three events follow it, and replace earlier ones.
struct Leaving {
  Departure how = Departure::stall;
  std::uint64_t time = 0;
  std::uint64_t since = 0;  // when it began to leave
  MemoryLimit memory{};
  MPIMEDIC_EVENT("leaving", how, time, since, memory)
};

// One of the last lines of its standard output and error.
struct LastOutput {
  std::uint64_t time = 0;  // 0 if it was held back in a buffer
  std::uint64_t calls = 0;
  int indent = 0;
  std::string_view text{};
  MPIMEDIC_EVENT("last_output", time, calls, indent, text)
};

// Its last failed allocation.
struct NoMemory {
  std::uint64_t bytes = 0;
  std::uint64_t time = 0;
  std::uint64_t calls = 0;
  bool tried_again = false;  // a large one has succeeded since
  MemoryLimit memory{};
  std::string_view text{};
  MPIMEDIC_EVENT("no_memory", bytes, time, calls, tried_again, memory, text)
};

// It holds many objects of one kind.
struct Leak {
  MpiObject kind = MpiObject::communicator;
  std::uint64_t count = 0;
  std::string_view maker{};        // the call that made most
  bool fills_descriptors = false;  // so many files may have reached ulimit -n
  std::string_view text{};         // the site of that call
  MPIMEDIC_EVENT("leak", kind, count, maker, fills_descriptors, text)
};

// Ranks count within `comm`, and a receive may have `any`. guard/ledger/ledger.hpp explains the number.
struct Envelope {
  std::uint64_t comm = 0;
  int sender = 0;
  int receiver = 0;
  int tag = 0;
  std::uint64_t number = 0;
  MPIMEDIC_FIELDS(comm, sender, receiver, tag, number)
};

struct Elements {
  std::int64_t count = 0;
  std::string_view type{};  // empty for a derived one
  std::optional<std::int64_t> bytes{};
  MPIMEDIC_FIELDS(count, type, bytes)
};

// These three are parts of the rank's next `mpi_error`.
struct Arguments {
  std::string_view text{};
  MPIMEDIC_EVENT("arguments", text)
};

// A line of MPI's own.
struct MpiMessage {
  std::string_view text{};
  MPIMEDIC_EVENT("mpi_message", text)
};

// One that may have been truncated.
struct Receive {
  std::string_view call{};
  Envelope message{};
  Elements elements{};
  MPIMEDIC_EVENT("receive", call, message, elements)
};

// MPI is about to end the job for an error, or has returned one just before the program gave up.
struct MpiError {
  std::string_view call{};
  std::string_view error{};  // the name of its class, if that is known
  std::uint64_t time = 0;
  bool returned = false;
  int comm_size = 0;  // both 0 if unknown
  int world_size = 0;
  std::string_view text{};  // the site of the call
  MPIMEDIC_EVENT("mpi_error", call, error, time, returned, comm_size, world_size, text)
};

// In answer to record/watchdog_question.hpp.
struct Sent {
  Envelope message{};
  Elements elements{};
  MPIMEDIC_EVENT("sent", message, elements)
};

// What --verify finds.

// The program has broken a rule for its buffers.
struct Misuse {
  std::string_view cause{};
  std::string_view confidence{};
  std::string_view text{};
  MPIMEDIC_EVENT("misuse", cause, confidence, text)
};

// What the members of a communicator must agree on in a collective call.
struct Agreement {
  std::string_view call{};
  int root = any;            // for a call that has none
  std::string_view op{};     // empty for the same
  std::int64_t bytes = any;  // also where each rank may give another count
  std::uint64_t types = 0;   // a hash of the basic types; 0 if they match any
  std::string_view type{};   // for people: the name of the only one, if there is that
  MPIMEDIC_FIELDS(call, root, op, bytes, types, type)
};

// The rank's nth collective call on a communicator. Each rank expects its next call from the earlier ones, in
// the same way, and tells only of a call that it has not expected. So a silent rank has made the expected
// one.
struct Collective {
  std::uint64_t comm = 0;
  int size = 0;
  std::uint64_t number = 0;
  List<Agreement> calls{};  // this one, and the expected one if there was any
  std::string_view text{};  // the site
  MPIMEDIC_EVENT("collective", comm, size, number, calls, text)
};

// The rank has made its last one there.
struct CollectivesDone {
  std::uint64_t comm = 0;
  std::uint64_t count = 0;
  std::uint64_t history = 0;  // a hash of them all
  MPIMEDIC_EVENT("collectives_done", comm, count, history)
};

// What it has used.

// A write has failed for lack of room.
struct NoRoom {
  bool quota = false;
  std::optional<std::uint64_t> free{};  // bytes, on the file system
  std::string_view text{};              // the file
  MPIMEDIC_EVENT("no_room", quota, free, text)
};

// A TCP connection, and what the rank has received by it.
struct Connection {
  std::uint64_t id = 0;  // the same at both ends
  std::uint64_t segments = 0;
  std::uint64_t bytes = 0;
  std::string_view interface {};
  MPIMEDIC_FIELDS(id, segments, bytes, interface)
};

// From the end of MPI_Init to the start of MPI_Finalize, or to SIGTERM.
struct Usage {
  std::string_view host{};
  std::uint64_t samples = 0;
  std::uint64_t elapsed_us = 0;
  std::uint64_t mpi_us = 0;
  std::uint64_t staging_us = 0;  // a part of that
  bool mpi_threads = false;      // several threads have called MPI

  // Of the threads that were often ready to run: how many, where, and how long they ran and waited for a CPU.
  int threads = 0;
  std::string_view cpus{};
  std::uint64_t running_us = 0;
  std::uint64_t queued_us = 0;
  int idle_cpus = 0;  // of the node

  // In bytes.
  std::uint64_t peak = 0;
  std::uint64_t shared = 0;  // the part of that which other processes may hold too
  std::uint64_t node_memory = 0;
  std::uint64_t address_peak = 0;
  std::uint64_t address_limit = 0;  // 0 for none

  List<Connection> tcp{};              // the busiest
  std::string_view network{};          // a fast one that it has opened
  std::string_view network_at_hand{};  // or that its node has

  std::vector<std::uint64_t> gpu{};  // those that it has used
  int visible_gpus = 0;
  MPIMEDIC_EVENT("usage", host, samples, elapsed_us, mpi_us, staging_us, mpi_threads, threads, cpus,
                 running_us, queued_us, idle_cpus, peak, shared, node_memory, address_peak, address_limit,
                 tcp, network, network_at_hand, gpu, visible_gpus)
};

// From its keeper, after that: what its cgroups allow. 0 is for no limit.
struct Allowance {
  std::uint64_t memory_limit = 0;
  std::uint64_t memory_peak = 0;  // with the cache of files; 0 if unknown
  std::uint64_t millicpus = 0;
  std::uint64_t periods = 0, throttled_periods = 0;
  MPIMEDIC_EVENT("allowance", memory_limit, memory_peak, millicpus, periods, throttled_periods)
};

// How it ends.

// Once for each process that called MPI or used a GPU.
struct Summary {
  bool mpi = false;
  bool gpu = false;
  GpuVendors driver{};  // those whose runtime was initialised
  std::uint64_t staged_calls = 0;
  std::uint64_t staged_bytes = 0;
  std::uint64_t native_calls = 0;
  std::uint64_t direct_calls = 0;
  GpuUse use{};
  std::string_view text{};
  MPIMEDIC_EVENT("summary", mpi, gpu, driver, staged_calls, staged_bytes, native_calls, direct_calls, use,
                 text)
};

// The process ends from inside an MPI call, or by record::plain_exit.
struct Abort {
  std::string_view call{};
  std::uint64_t time = 0;
  std::optional<int> code{};  // MPI_Abort's, or the status of an exit outside MPI
  std::string_view text{};    // the site of the call
  MPIMEDIC_EVENT("abort", call, time, code, text)
};

// One line of evidence for this rank's next `crash`.
struct Evidence {
  std::string_view text{};
  MPIMEDIC_EVENT("evidence", text)
};

// A fatal signal, diagnosed.
struct Crash {
  std::string_view cause{};
  std::string_view confidence{};
  int signal = 0;
  std::uint64_t time = 0;
  std::uint64_t examined = 0;  // the time after the post-mortem
  bool fatal = false;          // not while the program's own handler may still save it
  GpuUse use{};
  std::string_view text{};  // the same on ranks that died alike
  MPIMEDIC_EVENT("crash", cause, confidence, signal, time, examined, fatal, use, text)
};

// The handler has returned, so the last `crash` of this rank was none.
struct Survived {
  MPIMEDIC_EVENT("survived", )
};

// From the keeper, the rank's parent: the rank has failed.
struct Ended {
  int status = 0;
  int signal = 0;  // 0 for none
  bool core = false;
  std::uint64_t time = 0;
  std::string_view host{};
  int told = 0;               // the signal from outside that had asked it to end, or 0
  std::optional<bool> oom{};  // whether the kernel killed it for memory, if that is known
  // In bytes, or 0: its cgroup's limit and peak, and its own peak.
  std::uint64_t limit = 0;
  std::uint64_t peak = 0;
  std::uint64_t rss = 0;
  std::string_view text{};
  MPIMEDIC_EVENT("ended", status, signal, core, time, host, told, oom, limit, peak, rss, text)
};

}  // namespace event
}  // namespace mpimedic::record
