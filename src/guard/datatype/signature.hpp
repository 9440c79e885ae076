// The sequence of basic types in a datatype, and a datatype that holds that sequence without holes.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "abi/abi.hpp"

namespace mpimedic::guard {

// `count` units, each a basic type or a group of signatures.
struct Signature {
  std::int64_t count = 0;
  std::int64_t unit_size = 0;
  abi::Handle basic = 0;
  std::shared_ptr<const std::vector<Signature>> group{};

  Signature times(std::int64_t factor) const { return {count * factor, unit_size, basic, group}; }
  static Signature join(const std::vector<Signature>& parts);
};

// Datatypes made for one operation, and freed with it.
class OwnedTypes {
 public:
  OwnedTypes() = default;
  OwnedTypes(const OwnedTypes&) = delete;
  OwnedTypes& operator=(const OwnedTypes&) = delete;
  ~OwnedTypes();

  // Same signature and size as the original: collectives choose their segments by the size of one element,
  // and must choose the same on every rank.
  abi::Handle packed(const Signature& signature);
  // One element that stands for `count` of `unit`, also where that exceeds an int.
  abi::Handle repeated(std::int64_t count, abi::Handle unit, std::int64_t unit_extent);
  // `type` with its data `offset` bytes further on.
  abi::Handle shifted(abi::Handle type, std::int64_t offset);

 private:
  struct Member {
    int count;
    std::int64_t offset;
    abi::Handle type;
  };

  abi::Handle packed_group(const std::vector<Signature>& group);
  abi::Handle contiguous(std::int64_t count, abi::Handle unit);
  abi::Handle structure(const std::vector<Member>& members, std::int64_t extent);
  template <class Create>
  abi::Handle make(const Create& create);

  std::vector<abi::Handle> types_;
  std::vector<std::pair<const void*, abi::Handle>> groups_;
};

}  // namespace mpimedic::guard
