#include "guard/route/proofs.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "guard/datatype/contents.hpp"
#include "guard/process/call_site.hpp"
#include "guard/process/output.hpp"
#include "guard/process/outstanding.hpp"
#include "guard/start/setup_key.hpp"
#include "record/format.hpp"
#include "record/profile.hpp"

namespace mpimedic::guard {
namespace {

using Proven = record::Operation;

constinit std::atomic<bool> has_merged_communicator{false};

const record::Profile* read_profile(const device::Backend& backend) {
  const std::string command = command_path().c_str();
  const std::string site = command.substr(0, command.rfind('/')) + "/../" + record::site_profile_directory;
  for (const std::string& directory : {record::own_profile_directory(), site}) {
    if (access(directory.c_str(), X_OK) != 0) continue;
    const std::optional<start::SetupKey> key = start::setup_key(backend);
    if (!key) break;
    std::string path;
    struct stat status {};
    const auto digest = std::ranges::find_if(key->digests, [&](const std::string& name) {
      path = directory + '/' + record::profile_file_name(name);
      return stat(path.c_str(), &status) == 0;
    });
    if (digest == key->digests.end()) continue;
    const bool plausible =
        S_ISREG(status.st_mode) && static_cast<std::size_t>(status.st_size) <= record::max_profile_bytes;
    auto profile = record::Profile::parse(plausible ? record::read_file(path) : "");
    if (profile && profile->key() == *digest && profile->vendor() == backend.vendor())
      return new record::Profile(*std::move(profile));
    if (record::is_first_on_node()) {
      write_note(
          Line("the profile %s is unreadable, damaged or from a newer mpimedic, so all GPU buffers are "
               "staged; `mpimedic check` writes it anew",
               path.c_str()));
    }
    break;
  }
  return nullptr;
}

template <record::GpuVendor>
const record::Profile* profile_read_once(const device::Backend& backend) {
  static const record::Profile* const profile = read_profile(backend);
  return profile;
}

const record::Profile* profile_for(const device::Backend& backend) {
  using enum record::GpuVendor;
  constexpr record::ByVendor<decltype(&read_profile)> readers{
      profile_read_once<nvidia>, profile_read_once<amd>, profile_read_once<intel>};
  return readers[backend.vendor()](backend);
}

// Only the very calls that the probe makes.
std::optional<Proven> probed_as(const Call& call) {
  switch (id_of(call.large ? small_form_of(call) : call)) {
    case CallId::MPI_Send:
    case CallId::MPI_Recv: return Proven::send;
    case CallId::MPI_Isend:
    case CallId::MPI_Irecv: return Proven::isend;
    case CallId::MPI_Sendrecv: return Proven::sendrecv;
    case CallId::MPI_Bcast: return Proven::bcast;
    case CallId::MPI_Ibcast: return Proven::ibcast;
    case CallId::MPI_Allgather: return Proven::allgather;
    case CallId::MPI_Alltoall: return Proven::alltoall;
    case CallId::MPI_Allreduce: return Proven::allreduce;
    case CallId::MPI_Iallreduce: return Proven::iallreduce;
    default: return std::nullopt;
  }
}

// Holds one call against what the probe ran.
class Comparison {
 public:
  Comparison(const Invocation& invocation, Proven operation, const record::Profile& profile)
      : invocation_(invocation),
        call_(*invocation.call),
        comm_(invocation.handle(call_.at.comm)),
        operation_(operation),
        profile_(profile) {}

  // A communicator of another size, also a smaller one, may take an algorithm that the check never met.
  bool covers_communicator() const {
    if (int inter = 0; comm_ != abi::predefined().comm_world) {
      if (has_merged_communicator || pmpi::Comm_test_inter(comm_, &inter) != abi::success || inter != 0)
        return false;
    }
    int size = 0;
    return family_of(operation_) == record::Family::message ||
           (pmpi::Comm_size(comm_, &size) == abi::success && size == profile_.ranks());
  }

  bool covers_buffer(const Buffer& buffer, const device::Allocation& memory) const {
    const Operand operand(invocation_, buffer);
    const Block first = operand.block(0);
    if (first.count == 0) return false;
    Proven operation = operation_;
    if (const Handle type = invocation_.handle(buffer.type); !is_predefined_and_dense(type)) {
      if (operation != Proven::isend || first.count != 1 || !is_plain_vector(type)) return false;
      operation = Proven::vector;
    }
    // These cells share their size out among the ranks.
    const bool is_share = operation == Proven::allgather || operation == Proven::alltoall;
    const auto bytes =
        static_cast<std::size_t>(first.count * first.plan->bounds.size * (is_share ? profile_.ranks() : 1));
    const record::Memory kind = *record::named<record::Memory>(name_of(memory.kind));
    if (!profile_.covers(operation, kind, bytes) || !covers_arguments(bytes)) return false;
    // The `send` cell cannot send to the rank itself, which takes another transport.
    if (operation == Proven::send && !profile_.covers(Proven::isend, kind, bytes) &&
        may_be_with_itself(buffer))
      return false;
    const Interval last = operand.block(operand.block_count() - 1).span();
    return memory.backend->is_as_probed(
        memory, {static_cast<std::uintptr_t>(first.span().begin), static_cast<std::uintptr_t>(last.end)});
  }

 private:
  static bool is_predefined_and_dense(Handle type) {
    const TypePlan* plan = plan_of(type);
    return plan != nullptr && plan->dense && known_predefined_plan(type) != nullptr;
  }

  // An MPI packs each constructor, and each nesting of them, with other code.
  static bool is_plain_vector(Handle type) {
    const Envelope envelope = Envelope::of(type);
    if (envelope.combiner != abi::constants().combiner.vector) return false;
    Contents contents(type, envelope);
    contents.count();
    const std::int64_t length = contents.count();
    return contents.count() >= length && Envelope::of(contents.type(0)).named() &&
           is_predefined_and_dense(contents.type(0));
  }

  bool covers_arguments(std::size_t bytes) const {
    const bool in_place = invocation_.arguments[0] == abi::constants().in_place;
    if (call_.at.op == none) return !in_place;
    const abi::Predefined<Handle>& named = abi::predefined();
    // In the order of the two enumerations. Any other handle gives a value that no reduction has.
    const std::array operators{named.sum, named.max, named.min};
    const std::array types{named.double_type, named.float_type, named.int_type};
    const auto op = std::ranges::find(operators, invocation_.handle(call_.at.op)) - operators.begin();
    const auto type =
        std::ranges::find(types, invocation_.handle(call_.buffers().front().type)) - types.begin();
    return profile_.covers(
        {static_cast<record::Reduction::Operator>(op), static_cast<record::Reduction::Type>(type), in_place},
        bytes);
  }

  bool may_be_with_itself(const Buffer& buffer) const {
    const int peer = invocation_.integer(buffer.access == Access::read ? buffer.read_for : buffer.written_by);
    int rank = 0;
    return peer < 0 || pmpi::Comm_rank(comm_, &rank) != abi::success || peer == rank;
  }

  const Invocation& invocation_;
  const Call& call_;
  Handle comm_;
  Proven operation_;
  const record::Profile& profile_;
};

}  // namespace

bool is_proven(const Invocation& invocation, const GpuBuffers& gpu) {
  const std::optional<Proven> operation = probed_as(*invocation.call);
  if (!operation) return false;
  const device::Allocation& first = *gpu.memory[gpu.first()];
  const record::Profile* const profile = profile_for(*first.backend);
  // The buffer may lie in a shadowed window, whose merges must see every write.
  if (profile == nullptr || outstanding.shadows != 0) return false;
  if (invocation.call->large && !profile->large_counts()) return false;
  const Comparison comparison(invocation, *operation, *profile);
  if (!comparison.covers_communicator()) return false;
  // No rank of the probe gives one call two kinds of GPU memory, or two vendors'.
  for (std::size_t i = 0; i < invocation.call->buffer_count; ++i) {
    const std::optional<device::Allocation>& memory = gpu.memory[i];
    if (memory && (memory->kind != first.kind || memory->backend != first.backend ||
                   !comparison.covers_buffer(invocation.call->buffers()[i], *memory)))
      return false;
  }
  return true;
}

void note_merged_communicator() { has_merged_communicator = true; }

void tell_setup_key(const GpuBuffers& gpu) {
  static constinit std::atomic<bool> told{false};
  if (told.exchange(true)) return;
  if (const std::optional<start::SetupKey> key = start::setup_key(*gpu.memory[gpu.first()]->backend))
    write_record(event::Setup{key->digests.front(), key->on_one_node, key->alone_on_node});
}

}  // namespace mpimedic::guard
