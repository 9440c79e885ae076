#include "guard/verify/collectives.hpp"

#include <algorithm>

#include "guard/process/hash.hpp"
#include "guard/staging/operand.hpp"
#include "record/text.hpp"

namespace mpimedic::guard::verify {
namespace {

constexpr std::size_t most_expectations = 1 << 12;

// A polynomial hash of a sequence of basic types, so that it is the same however a datatype groups them.
struct Sequence {
  std::uint64_t hash = 0, shift = 1;
  bool matches_any = false;
  std::string only_name{};

  Sequence then(const Sequence& next) const {
    const bool is_first = shift == 1;
    return {hash * next.shift + next.hash, shift * next.shift, matches_any || next.matches_any,
            is_first || only_name == next.only_name ? next.only_name : ""};
  }

  Sequence times(std::int64_t count) const {
    Sequence all;
    for (Sequence power = *this; count > 0; count /= 2, power = power.then(power)) {
      if (count % 2 != 0) all = all.then(power);
    }
    return all;
  }
};

// Types with the same kind and size count as one, since C and Fortran ranks name them differently.
Sequence basic_sequence(Handle type, std::int64_t size) {
  std::array<char, 256> text{};
  int length = 0;
  pmpi::Type_get_name(type, text.data(), &length);
  const std::string_view name = text.data();
  const auto has_any = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](std::string_view word) { return record::contains(name, word); });
  };
  const bool is_plain = name.starts_with("MPI_") && name.find_first_of(" :,") == std::string_view::npos;
  const std::int64_t parts = has_any({"COMPLEX", "MPI_2"}) ? 2 : 1;
  const bool is_real = has_any({"FLOAT", "DOUBLE", "REAL", "COMPLEX"});
  constexpr std::uint64_t base = 0x9e3779b97f4a7c15;
  return Sequence{Digest().add(size / parts).add(is_real ? 1 : 0).value(), base,
                  !is_plain || has_any({"BYTE", "PACKED", "FLOAT_INT"}), is_plain ? std::string(name) : ""}
      .times(parts);
}

Sequence sequence_of(const Signature& signature) {
  if (!signature.group) return basic_sequence(signature.basic, signature.unit_size).times(signature.count);
  Sequence unit;
  for (const Signature& member : *signature.group) unit = unit.then(sequence_of(member));
  return unit.times(signature.count);
}

// One that all members have alike: the whole message, or one peer's share. Nothing where shares may differ.
std::optional<Block> common_block(const Invocation& invocation) {
  const std::span<const Buffer> buffers = invocation.call->buffers();
  const auto varies = [](const Buffer& buffer) {
    return buffer.shape == Shape::per_neighbour ||
           (buffer.count_per_block && buffer.shape == Shape::per_peer);
  };
  if (buffers.empty() || invocation.call->kind == Kind::window_create || std::ranges::any_of(buffers, varies))
    return std::nullopt;
  for (const Buffer& buffer : buffers) {
    if (const Operand operand(invocation, buffer); operand.block_count() > 0) return operand.block(0);
  }
  return Block();
}

std::string agreement_of(const Invocation& invocation) {
  const Roles& at = invocation.call->at;
  event::Agreement agreement{.call = invocation.call->name};
  if (invocation.call->large) agreement.call.remove_suffix(2);
  if (at.root != none) agreement.root = invocation.integer(at.root);
  if (at.op != none) {
    const char* name = abi::name_of_operation(invocation.handle(at.op));
    agreement.op = name != nullptr ? name : "user-defined";
  }
  Sequence sequence;
  if (const std::optional<Block> block = common_block(invocation)) {
    agreement.bytes = block->count > 0 ? block->count * block->plan->bounds.size : 0;
    if (block->count > 0 && block->plan->flat)
      sequence = sequence_of(block->plan->flat->signature).times(block->count);
  }
  agreement.types = sequence.matches_any ? 0 : sequence.hash;
  agreement.type = sequence.only_name;
  std::string item;
  record::append_item(item, agreement);
  return item;
}

}  // namespace

void CollectiveHistory::add(const Invocation& invocation, const ledger::Communicator& communicator,
                            CallSite site) {
  const std::string call = agreement_of(invocation);
  const std::lock_guard lock(mutex_);
  History& history = by_communicator_[communicator.handle.get()];
  if (history.id != communicator.id.get()) history = {.id = communicator.id.get(), .expected = {}};
  if (history.expected.size() == most_expectations) history.expected.clear();
  Digest context;
  for (const std::uint64_t earlier : history.recent) context.add(earlier);
  std::string& expected = history.expected[context.value()];
  ++history.count;
  if (expected != call) {
    write_record(event::Collective{history.id,
                                   communicator.size.get(),
                                   history.count,
                                   {expected.empty() ? call : call + ',' + expected},
                                   site.file_and_address()});
    expected = call;
  }
  history.recent = {history.recent[1], history.recent[2], Digest().add(call).value()};
  history.hash = Digest().add(history.hash).add(history.recent.back()).value();
}

void CollectiveHistory::finish(Handle communicator) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = by_communicator_.extract(communicator))
    write_record(event::CollectivesDone{entry.mapped().id, entry.mapped().count, entry.mapped().hash});
}

void CollectiveHistory::finish_all() {
  const std::lock_guard lock(mutex_);
  for (const auto& [handle, history] : std::exchange(by_communicator_, {}))
    write_record(event::CollectivesDone{history.id, history.count, history.hash});
}

}  // namespace mpimedic::guard::verify
