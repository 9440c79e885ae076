// What a row of the call table says about one MPI function.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "record/mpi_object.hpp"

namespace mpimedic::guard {

// The position of a parameter.
using Index = std::int8_t;
inline constexpr Index none = -1;
inline constexpr std::size_t max_parameters = 13;
inline constexpr std::size_t max_buffers = 3;

enum class Kind : std::uint8_t {
  // Calls with data buffers, by when MPI is done with them.
  blocking,
  nonblocking,
  persistent,
  partitioned,
  one_sided,    // at the window's next synchronisation, or with the request if there is one
  split_begin,  // at the file's split_end call
  // Calls that end or steer those.
  split_end,
  completion,
  start,
  request_free,
  cancel,
  partition_ready,
  partition_arrived,
  comm_info,
  comm_error_handler,
  comm_free,
  comm_disconnect,
  // Memory that MPI keeps.
  window_create,
  window_attach,
  window_sync,
  window_free,
  window_attribute,
  window_info,
  buffer_attach,
  buffer_detach,
  // Other calls through which a rank can learn of its peers' progress.
  synchronising,
  probe,
  // Calls that matter only to the ledger.
  watched,
  // Calls that the guard sees even in a process without a GPU driver.
  init,
  finalize,
  session_finalize,
  abort,
  gpu_query,
  spawn,
  type_free,  // no part of any report, as other calls on datatypes are not
};

constexpr bool always_intercepted(Kind kind) { return kind >= Kind::init; }

// What a call does among ranks, and so whom it may wait for.
enum class Contact : std::uint8_t {
  none,
  message,     // sends one, receives one, or both
  probe,       // waits for a message, and takes it if it has a `message` parameter
  collective,  // over `comm`
  file_collective,
  window_collective,
  start,
  completion,  // ends requests, or frees one
  cancel,
  comm_free,
};

// The collectives that the ranks of a node can do without MPI.
enum class Pattern : std::uint8_t { none, broadcast, allgather, alltoall, reduce, allreduce, reduce_scatter };

enum class Access : std::uint8_t { read, write, update };

enum class Shape : std::uint8_t {
  single,         // count elements; one if there is no count
  per_peer,       // a block for each rank of the (remote) group
  per_neighbour,  // a block for each destination if read, for each source if written
  all_shares,     // the sum of what all ranks receive
  own_share,      // what this rank receives
  partitions,     // count elements for each partition
  pack_space,     // bytes from `position` on; count is the size of the whole
  memory,         // count bytes
};

// The ranks on which MPI looks at a buffer.
enum class Ranks : std::uint8_t {
  all,
  root,
  members,    // those that exchange data with the root, and so the root itself in an intracommunicator
  receivers,  // members other than the root
};

// What changes for a buffer when the call's other buffer is MPI_IN_PLACE.
enum class InPlace : std::uint8_t {
  nothing,
  skips_own_block,
  reads_own_block,
  reads_other_blocks,
  reads_all
};

struct Buffer {
  Index pointer = none, count = none, type = none, displacements = none;
  Index read_for = none, written_by = none;
  Access access = Access::read;
  Shape shape = Shape::single;
  Ranks ranks = Ranks::all;
  InPlace in_place = InPlace::nothing;
  bool unwritten_on_rank_zero = false;
  bool unread_for_no_op = false;
  bool may_be_short = false;    // MPI may write less than the count, and not say so
  bool extent_matters = false;  // the staged datatype must have the extent of the program's
  // These follow from the rest of the row.
  bool count_per_block = false, type_per_block = false;
  bool wide_count = false, wide_displacements = false;  // 64 bits, not an int

  template <class Value>
  constexpr Buffer changed(Value Buffer::*field, Value value) const {
    Buffer copy = *this;
    copy.*field = value;
    return copy;
  }

  // Unused if the rank in this parameter is MPI_PROC_NULL.
  constexpr Buffer with(Index rank) const { return with(rank, rank); }
  constexpr Buffer with(Index dest, Index source) const {
    return changed(&Buffer::read_for, dest).changed(&Buffer::written_by, source);
  }
  constexpr Buffer as(Shape value) const { return changed(&Buffer::shape, value); }
  constexpr Buffer per_peer(Index at = none) const {
    return as(Shape::per_peer).changed(&Buffer::displacements, at);
  }
  constexpr Buffer per_neighbour(Index at = none) const { return per_peer(at).as(Shape::per_neighbour); }
  constexpr Buffer on(Ranks value) const { return changed(&Buffer::ranks, value); }
  constexpr Buffer if_in_place(InPlace value) const { return changed(&Buffer::in_place, value); }
  constexpr Buffer except_on_rank_zero() const { return changed(&Buffer::unwritten_on_rank_zero, true); }
  constexpr Buffer or_less() const { return changed(&Buffer::may_be_short, true); }
  constexpr Buffer keeping_extent() const { return changed(&Buffer::extent_matters, true); }
  constexpr Buffer unless_no_op() const { return changed(&Buffer::unread_for_no_op, true); }
};

constexpr Buffer reads(Index pointer, Index count, Index type) { return {pointer, count, type}; }

constexpr Buffer writes(Index pointer, Index count, Index type) {
  return reads(pointer, count, type).changed(&Buffer::access, Access::write);
}

constexpr Buffer updates(Index pointer, Index count, Index type) {
  return reads(pointer, count, type).changed(&Buffer::access, Access::update);
}

constexpr Buffer keeps(Index pointer, Index bytes) { return updates(pointer, bytes, none).as(Shape::memory); }

// Parameters that have the same name and meaning in every call.
struct Roles {
  Index comm, win, fh, root, op, info, message, datarep, position, partitions, size_addr;
  Index target_rank, target_count, target_datatype;
  Index request;   // the address of one handle
  Index requests;  // the address of `count` handles
  Index polled;    // one handle, by value
  Index count, flag, index, outcount, indices, status, statuses;
  Index dest, source, send_tag, receive_tag, newcomm, new_fh, new_win, disp_unit;
  Index made = none, freed = none;  // the address of the handle of a call's `object`
};

struct Call {
  const char* name;
  std::string_view parameter_list;  // "buf, count, datatype"
  Kind kind;
  Index arity;
  bool large;  // a _c form
  std::array<Buffer, max_buffers> buffer_slots;
  std::size_t buffer_count;
  Roles at;
  Contact contact = Contact::none;
  Pattern pattern = Pattern::none;
  record::MpiObject object = record::MpiObject::communicator;
  bool polls = false;  // asks whether something has happened, and returns either way

  constexpr std::span<const Buffer> buffers() const { return {buffer_slots.data(), buffer_count}; }

  constexpr std::string_view parameter(Index index) const {
    std::string_view rest = parameter_list;
    for (; index > 0; --index) rest.remove_prefix(rest.find(',') + 2);
    return rest.substr(0, rest.find(','));
  }
};

constexpr bool is_persistent(const Call& call) {
  return call.kind == Kind::persistent || call.kind == Kind::partitioned;
}

constexpr bool makes_request(const Call& call) {
  return call.at.request != none && call.contact != Contact::start && call.contact != Contact::completion;
}

constexpr bool is_collective_on_file_or_window(const Call& call) {
  return call.contact == Contact::file_collective || call.contact == Contact::window_collective;
}

// By a receive, as opposed to a collective, a window or a file.
constexpr bool is_received_into(const Call& call, const Buffer& buffer) {
  return buffer.access != Access::read && (buffer.written_by != none || call.at.message != none) &&
         call.at.win == none;
}

namespace detail {

constexpr Roles find_roles(const Call& call) {
  std::array<std::string_view, max_parameters> names{};
  for (Index i = 0; i < call.arity; ++i) names[i] = call.parameter(i);
  const auto at = [&](std::string_view name) {
    for (Index i = 0; i < call.arity; ++i) {
      if (names[i] == name) return i;
    }
    return none;
  };
  const auto tag = [&](std::string_view own_name) { return at(own_name) != none ? at(own_name) : at("tag"); };
  return {at("comm"),         at("win"),
          at("fh"),           at("root"),
          at("op"),           at("info"),
          at("message"),      at("datarep"),
          at("position"),     at("partitions"),
          at("size_addr"),    at("target_rank"),
          at("target_count"), at("target_datatype"),
          at("request"),      at("requests"),
          at("polled"),       at("count"),
          at("flag"),         at("index"),
          at("outcount"),     at("indices"),
          at("status"),       at("statuses"),
          at("dest"),         at("source"),
          tag("sendtag"),     tag("recvtag"),
          at("newcomm"),      at("new_fh"),
          at("new_win"),      at("disp_unit")};
}

constexpr bool is_file_collective(const Call& call) {
  const std::string_view name = call.name;
  if (!name.starts_with("MPI_File_") || call.at.comm != none) return false;
  return call.kind == Kind::synchronising || name.find("_all") != std::string_view::npos ||
         name.find("_ordered") != std::string_view::npos;
}

constexpr void find_object(Call& call) {
  using enum record::MpiObject;
  struct Names {
    record::MpiObject object;
    std::string_view made, freed;
  };
  for (const Names& names :
       {Names{communicator, "newcomm", "comm_addr"}, Names{communicator, "pending_comm", ""},
        Names{window, "new_win", "win_addr"}, Names{file, "new_fh", "fh_addr"},
        Names{datatype, "committed", "datatype_addr"}}) {
    // No call has one but as its last parameter, or just before its request.
    for (auto i = static_cast<Index>(call.arity - 1); i >= 0 && i >= call.arity - 2; --i) {
      const std::string_view name = call.parameter(i);
      if (name == names.made) call.at.made = i;
      if (name == names.freed) call.at.freed = i;
      if (name == names.made || name == names.freed) call.object = names.object;
    }
  }
}

constexpr Contact find_contact(const Call& call) {
  const std::string_view name = call.name;
  if (is_file_collective(call)) return Contact::file_collective;
  if (name == "MPI_Win_fence" || name == "MPI_Win_free" || name == "MPI_Win_set_info")
    return Contact::window_collective;
  switch (call.kind) {
    case Kind::blocking:
    case Kind::nonblocking:
    case Kind::persistent:
      if (call.at.dest != none || call.at.source != none) return Contact::message;
      return call.at.comm != none && call.at.position == none ? Contact::collective : Contact::none;
    case Kind::window_create:
    case Kind::synchronising:
      return call.at.comm != none && name != "MPI_Comm_create_group" ? Contact::collective : Contact::none;
    case Kind::probe: return Contact::probe;
    case Kind::start: return Contact::start;
    case Kind::completion:
    case Kind::request_free: return Contact::completion;
    case Kind::comm_free:
    case Kind::comm_disconnect: return Contact::comm_free;
    case Kind::cancel: return Contact::cancel;
    default: return Contact::none;
  }
}

constexpr Pattern find_pattern(std::string_view name) {
  if (name.ends_with("_c")) name.remove_suffix(2);
  if (name == "MPI_Bcast") return Pattern::broadcast;
  if (name == "MPI_Allgather" || name == "MPI_Allgatherv") return Pattern::allgather;
  if (name == "MPI_Alltoall" || name == "MPI_Alltoallv") return Pattern::alltoall;
  if (name == "MPI_Reduce") return Pattern::reduce;
  if (name == "MPI_Allreduce") return Pattern::allreduce;
  if (name == "MPI_Reduce_scatter" || name == "MPI_Reduce_scatter_block") return Pattern::reduce_scatter;
  return Pattern::none;
}

constexpr bool polls(const Call& call) {
  if (call.kind == Kind::completion) return !std::string_view(call.name).starts_with("MPI_Wait");
  return call.at.flag != none &&
         (call.kind == Kind::probe || call.kind == Kind::partition_arrived || call.kind == Kind::window_sync);
}

constexpr void complete(Buffer& buffer, const Call& call) {
  buffer.count_per_block = buffer.count != none && call.parameter(buffer.count).ends_with("counts");
  buffer.type_per_block = buffer.type != none && call.parameter(buffer.type).ends_with("types");
  const bool window = call.kind == Kind::window_create || call.kind == Kind::window_attach;
  const bool external_space = buffer.shape == Shape::pack_space && call.at.datarep != none;
  buffer.wide_count = call.large || window || external_space || buffer.shape == Shape::partitions;
  buffer.wide_displacements = call.large || (buffer.type_per_block && buffer.shape == Shape::per_neighbour);
}

}  // namespace detail

template <class... Buffers>
constexpr Call describe(const char* name, std::string_view parameters, Kind kind, Buffers... buffers) {
  const std::string_view text = name;
  Call call{name, parameters, kind, 0, text.ends_with("_c"), {buffers...}, sizeof...(buffers), {}};
  if (!parameters.empty()) ++call.arity;
  for (const char letter : parameters) {
    if (letter == ',') ++call.arity;
  }
  call.at = detail::find_roles(call);
  if (sizeof...(buffers) == 0 || kind == Kind::window_create) detail::find_object(call);
  call.contact = detail::find_contact(call);
  call.pattern = detail::find_pattern(text);
  call.polls = detail::polls(call);
  for (std::size_t i = 0; i < call.buffer_count; ++i) detail::complete(call.buffer_slots[i], call);
  return call;
}

}  // namespace mpimedic::guard
