#include "guard/datatype/signature.hpp"

#include <climits>

#include "abi/pmpi.hpp"
#include "guard/process/failure.hpp"

namespace mpimedic::guard {

using abi::Handle;

Signature Signature::join(const std::vector<Signature>& parts) {
  std::vector<Signature> merged;
  std::int64_t size = 0;
  for (const Signature& part : parts) {
    if (part.count == 0) continue;
    size += part.count * part.unit_size;
    if (!merged.empty() && merged.back().basic == part.basic && merged.back().group == part.group) {
      merged.back().count += part.count;
    } else {
      merged.push_back(part);
    }
  }
  if (merged.empty()) return {};
  if (merged.size() == 1) return merged.front();
  return {1, size, 0, std::make_shared<const std::vector<Signature>>(std::move(merged))};
}

template <class Create>
Handle OwnedTypes::make(const Create& create) {
  abi::HandleSlot type;
  if (create(type.address()) != abi::success || pmpi::Type_commit(type.address()) != abi::success) {
    throw Failure(Reason::no_memory, "MPI could not create a datatype for the staged data");
  }
  types_.push_back(type.get());
  return type.get();
}

Handle OwnedTypes::contiguous(std::int64_t count, Handle unit) {
  if (count == 1) return unit;
  return make([&](void* type) { return pmpi::Type_contiguous(count, unit, type); });
}

// Resized, because MPI would pad a structure to its alignment.
Handle OwnedTypes::structure(const std::vector<Member>& members, std::int64_t extent) {
  std::vector<int> counts;
  std::vector<std::int64_t> offsets;
  abi::HandleArray types;
  for (const Member& member : members) {
    counts.push_back(member.count);
    offsets.push_back(member.offset);
    types.push_back(member.type);
  }
  const Handle padded = make([&](void* type) {
    return pmpi::Type_create_struct(counts.size(), counts.data(), offsets.data(), types.data(), type);
  });
  return make([&](void* type) { return pmpi::Type_create_resized(padded, 0, extent, type); });
}

Handle OwnedTypes::repeated(std::int64_t count, Handle unit, std::int64_t unit_extent) {
  if (count <= INT_MAX) return contiguous(count, unit);
  constexpr std::int64_t chunk = 1 << 30;
  const std::int64_t rest = count % chunk;
  return structure({{static_cast<int>(count / chunk), 0, contiguous(chunk, unit)},
                    {static_cast<int>(rest), (count - rest) * unit_extent, unit}},
                   count * unit_extent);
}

Handle OwnedTypes::packed_group(const std::vector<Signature>& group) {
  for (const auto& [known, type] : groups_) {
    if (known == &group) return type;
  }
  std::vector<Member> members;
  std::int64_t offset = 0;
  for (const Signature& part : group) {
    if (part.count <= INT_MAX) {
      members.push_back(
          {static_cast<int>(part.count), offset, part.group ? packed_group(*part.group) : part.basic});
    } else {
      members.push_back({1, offset, packed(part)});
    }
    offset += part.count * part.unit_size;
  }
  const Handle type = structure(members, offset);
  groups_.emplace_back(&group, type);
  return type;
}

Handle OwnedTypes::packed(const Signature& signature) {
  const Handle unit = signature.group ? packed_group(*signature.group) : signature.basic;
  return repeated(signature.count, unit, signature.unit_size);
}

Handle OwnedTypes::shifted(Handle type, std::int64_t offset) {
  std::int64_t lower_bound = 0;
  std::int64_t extent = 0;
  pmpi::Type_get_extent_x(type, &lower_bound, &extent);
  return structure({{1, offset, type}}, extent);
}

OwnedTypes::~OwnedTypes() {
  for (const Handle type : types_) pmpi::Type_free(abi::HandleSlot(type).address());
}

}  // namespace mpimedic::guard
