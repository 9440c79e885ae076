// The lines that a rank writes to standard error. The guard writes them and `mpimedic run` reads them.
//
// Under `run`, which gives every job a random id:
//     mpimedic@ID EVENT rank=N sum=XXXX KEY=VALUE ... | TEXT
// On its own the guard writes only what a person needs:
//     mpimedic: rank N: TEXT
//
// A guard's records also have the keys launch (a number that the ranks of one launch share; 0 before MPI
// starts) and child (1 in a program that a rank has started).
//
// A launcher may cut a line and put other output in between. The sum, of the rest of the line, shows that.
//
// A line is one write of at most `max_line` bytes. Values hold no spaces, and TEXT holds no control
// characters and does not repeat the rank, so that equal texts fold. Readers skip unknown events and keys.
// A set of GPU vendors is the number that `GpuVendors::bits` gives.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace mpimedic::record {

inline constexpr std::string_view marker = "mpimedic@";
inline constexpr std::string_view text_separator = " | ";
inline constexpr std::size_t max_line = 2048;

// As a writer puts it after the rank, for `fill_in_sum`.
inline constexpr std::string_view blank_sum = " sum=????";
inline constexpr std::string_view sum_key = blank_sum.substr(0, blank_sum.find('?'));

constexpr std::array<char, 4> sum_of(std::string_view bytes) {
  std::uint32_t sum = 0;
  for (const char byte : bytes) sum = (sum * 257 + static_cast<unsigned char>(byte)) % 65521;
  std::array<char, 4> digits{};
  for (char& digit : digits) digit = "0123456789abcdef"[sum % 16], sum /= 16;
  return digits;
}

// The line is complete but for its newline.
inline void fill_in_sum(std::span<char> line) {
  const std::string_view text(line.data(), line.size());
  if (const std::size_t at = text.find(blank_sum); at != std::string_view::npos)
    std::ranges::copy(sum_of(text.substr(at + blank_sum.size())), &line[at + sum_key.size()]);
}

inline bool has_wrong_sum(std::string_view line) {
  const std::size_t at = line.substr(0, line.find(text_separator)).find(sum_key);
  if (at == std::string_view::npos) return false;
  const std::array<char, 4> sum = sum_of(line.substr(std::min(at + blank_sum.size(), line.size())));
  return !line.substr(at + sum_key.size()).starts_with(std::string_view(sum.data(), sum.size()));
}

// Without `run`, a stalled rank writes its `wait` record under this id, for `explain`.
inline constexpr const char* log_id = "log";
// The id of MPI_COMM_WORLD in a `wait` record. 0 is a communicator that the guard does not know.
inline constexpr std::uint32_t world_id = 1;
// A wildcard source or tag there.
inline constexpr int any = -1;

// The call in an `abort` record of a process that exits outside MPI, without MPI_Finalize.
inline constexpr const char* plain_exit = "exit";

// The exit status of a job that --kill-on-hang has ended, as timeout(1) has it.
inline constexpr int hang_status = 124;

namespace event {
// MPI_Init is about to run. Keys: process (its id), started (in clock ticks since boot), program (a hash of
// its path). TEXT names the library.
inline constexpr std::string_view init = "init";
// MPI has started. Keys: size (0 if unknown), abi, claims_gpu (the vendors that it claims to support), gpus
// (those in use), gpus_at_hand (failing that those of the node, or of the loaded runtimes), other_gpu (1 with
// Intel's OpenCL, which the guard does not see), and those of `init`. TEXT names the library.
inline constexpr std::string_view attach = "attach";
// Something that the user should know, and that is no error.
// Key: cannot_stage, if it tells of a failed self-test.
inline constexpr std::string_view note = "note";
// A GPU buffer is about to reach MPI, for the first time with this call, kind and vendor. Keys: call, memory,
// gpus, readable (by the CPU).
inline constexpr std::string_view native = "native";
// The same for the first time at this site, where those are asked for. Keys: call, memory. TEXT is the site.
inline constexpr std::string_view site = "site";
// The guard is about to fail a call with an MPI error. Keys: cause, call.
inline constexpr std::string_view error = "error";
// Once per process that called MPI or used a GPU, as it ends. Keys: mpi, gpu (0 or 1: it did so),
// driver (the vendors whose runtime was initialised), staged_calls, staged_bytes, native_calls, direct_calls,
// and the three of `attach` on GPUs.
inline constexpr std::string_view summary = "summary";
// The process ends from inside an MPI call. Keys: call, time (nanoseconds of the epoch), and MPI_Abort's
// code. TEXT is the call's site. A site is "FILE+0xADDRESS", or the source line where that has been looked
// up.
inline constexpr std::string_view abort = "abort";
// A fatal signal, diagnosed. Keys: cause, confidence, signal, time, examined (the time after that), gpus,
// gpus_at_hand, and fatal (0 while the program's own handler may still save it). TEXT is the same on ranks
// that died alike.
inline constexpr std::string_view crash = "crash";
// The handler has returned, so the last `crash` of this rank was none.
inline constexpr std::string_view survived = "survived";
// One line of evidence for this rank's next `crash`.
inline constexpr std::string_view evidence = "evidence";
// Where the rank is. Keys: why (stall, signal or precaution), state (waiting, polling, outside or busy), ms
// (since it last made progress), call, needs (all or any of its pending operations), more (1 if not all are
// listed), exact (1 if its channels are complete), threads (1 if another thread or a callback may call MPI),
// works (1 if it may be working between its polls, or in another thread),
// parts (the number of `traffic` records just before, which hold the start of its lists). TEXT is the site of
// the call. The lists:
//     pending=CALL:ROLE:COMM:PEER:TAG:NUMBER,...    ROLE is r(eceive), s(end), c(ollective) or u(nknown)
//     comms=COMM:RANK:SIZE:COLLECTIVES:MAKER,...
//     channels=COMM:PEER:TAG:SENT:POSTED,...
// PEER and RANK count within COMM. guard/ledger/ledger.hpp explains the numbers.
inline constexpr std::string_view wait = "wait";
inline constexpr std::string_view traffic = "traffic";
// The rank has made progress lately, so its last `wait` is over.
inline constexpr std::string_view moving = "moving";
// It has not, but it is still there. Under --hang-after, one of the two comes within that time.
inline constexpr std::string_view alive = "alive";
// From the keeper, the rank's parent: the rank has failed. Keys: status, signal (0 for none), core (0 or 1),
// time (nanoseconds of the epoch), host, told (the signal from outside that had asked it to end, or 0), oom
// (1 if the kernel killed it for memory, 0 if not; missing if unknown), and in bytes or 0: its cgroup's limit
// and peak, and rss (its own peak).
inline constexpr std::string_view ended = "ended";
// MPI_Init is about to run under a launcher of another family, and may die of it. Keys: launcher (openmpi or
// hydra), abi. TEXT names both paths. An `attach` after it shows that the two did work together.
inline constexpr std::string_view start = "start";
// For `check`, at the first GPU buffer. Keys: key (the name of this rank's profile), one_node and alone (on
// its node; 0 or 1).
inline constexpr std::string_view setup = "setup";
}  // namespace event

namespace cause {
inline constexpr std::string_view strict = "gpu-buffer-strict";
inline constexpr std::string_view unsupported = "guard-unsupported-call";
inline constexpr std::string_view driver = "gpu-driver-error";
inline constexpr std::string_view no_memory = "guard-out-of-memory";
inline constexpr std::string_view usage = "mpi-usage-error";
inline constexpr std::string_view launcher_mismatch = "launcher-mismatch";
inline constexpr std::string_view mixed_libraries = "mixed-mpi-libraries";
}  // namespace cause

}  // namespace mpimedic::record
