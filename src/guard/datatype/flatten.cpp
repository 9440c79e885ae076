#include "guard/datatype/flatten.hpp"

#include <algorithm>
#include <stdexcept>
#include <unordered_map>

#include "guard/datatype/contents.hpp"

namespace mpimedic::guard {
namespace {

using abi::Handle;
using Numbers = std::vector<std::int64_t>;

// A flattened type as the building block of another.
struct Element {
  FlatType flat;
  std::int64_t extent;

  Layout times(std::int64_t count) const { return flat.layout.repeated(count, extent); }

  // A type made of this one alone.
  FlatType arranged(Layout layout) const {
    const std::int64_t copies = flat.layout.size() > 0 ? layout.size() / flat.layout.size() : 0;
    return {std::move(layout), flat.signature.times(copies), flat.has_padded_pair};
  }
};

Element element_of(Handle type, int depth);

Layout shifted(const Layout& layout, std::int64_t offset) {
  Layout result;
  result.append(layout, offset);
  return result;
}

Handle value_type_of(Handle pair) {
  const auto& known = abi::predefined();
  if (pair == known.short_int) return known.short_type;
  if (pair == known.long_int) return known.long_type;
  if (pair == known.double_int) return known.double_type;
  if (pair == known.long_double_int) return known.long_double_type;
  throw std::out_of_range("unknown padded type");
}

FlatType flatten_basic(Handle type, const TypeBounds& bounds) {
  if (bounds.size == bounds.extent) return {Layout::contiguous(bounds.size), {1, bounds.size, type}};

  constexpr std::int64_t index_size = sizeof(int);
  const std::int64_t value_size = bounds.size - index_size;
  Layout layout = Layout::contiguous(value_size);
  layout.append(Layout::contiguous(index_size), std::max(value_size, index_size));
  return {
      layout,
      Signature::join({{1, value_size, value_type_of(type)}, {1, index_size, abi::predefined().int_type}}),
      true};
}

Layout flatten_vector(Contents& contents, const Element& element, bool in_bytes) {
  const std::int64_t count = contents.count();
  const std::int64_t length = contents.count();
  return element.times(length).repeated(count,
                                        in_bytes ? contents.address() : contents.count() * element.extent);
}

Layout flatten_indexed(Contents& contents, const Element& element, bool one_length, bool in_bytes) {
  const std::int64_t count = contents.count();
  const Numbers lengths = contents.list(&Contents::count, one_length ? 1 : count);
  Layout layout;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t offset = in_bytes ? contents.address() : contents.count() * element.extent;
    layout.append(element.times(lengths[one_length ? 0 : i]), offset);
  }
  layout.fold();
  return layout;
}

FlatType flatten_struct(Contents& contents, int depth) {
  const Numbers lengths = contents.list(&Contents::count, contents.count());
  std::unordered_map<Handle, Element> elements;
  std::vector<Signature> signatures;
  FlatType flat;
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    auto known = elements.find(contents.type(i));
    if (known == elements.end())
      known = elements.emplace(contents.type(i), element_of(contents.type(i), depth)).first;
    const Element& element = known->second;
    flat.layout.append(element.times(lengths[i]), contents.address());
    signatures.push_back(element.flat.signature.times(lengths[i]));
    flat.has_padded_pair |= element.flat.has_padded_pair;
  }
  flat.layout.fold();
  flat.signature = Signature::join(signatures);
  return flat;
}

// The indices that one axis of an array selects: `length` of them from `first`, again every `period`.
struct Axis {
  std::int64_t size, first, length, period;
};

Layout flatten_array(std::vector<Axis> axes, std::int64_t order, const Element& element) {
  if (order == abi::constants().array.order_c) std::reverse(axes.begin(), axes.end());
  Layout layout = element.flat.layout;
  std::int64_t stride = element.extent;
  for (const Axis& axis : axes) {
    const std::int64_t left = std::max<std::int64_t>(axis.size - axis.first, 0);
    const std::int64_t whole = left < axis.length ? 0 : (left - axis.length) / axis.period + 1;
    Layout selected = shifted(layout.repeated(axis.length, stride).repeated(whole, axis.period * stride),
                              axis.first * stride);
    selected.append(layout.repeated(left - whole * axis.period, stride),
                    (axis.first + whole * axis.period) * stride);
    layout = std::move(selected);
    stride *= axis.size;
  }
  return layout;
}

Layout flatten_subarray(Contents& contents, const Element& element) {
  std::vector<Axis> axes(contents.integer());
  for (Axis& axis : axes) axis.period = axis.size = contents.count();
  for (Axis& axis : axes) axis.length = contents.count();
  for (Axis& axis : axes) axis.first = contents.count();
  return flatten_array(axes, contents.integer(), element);
}

Layout flatten_darray(Contents& contents, const Element& element) {
  const abi::ArrayConstants& known = abi::constants().array;
  std::int64_t processes_left = contents.integer();
  std::int64_t rank = contents.integer();
  const std::int64_t rank_of_array = contents.integer();
  const Numbers sizes = contents.list(&Contents::count, rank_of_array);
  const Numbers distributions = contents.list(&Contents::integer, rank_of_array);
  const Numbers lengths = contents.list(&Contents::integer, rank_of_array);
  const Numbers grid = contents.list(&Contents::integer, rank_of_array);

  std::vector<Axis> axes;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    // The process grid is row-major, whatever the array's order.
    processes_left /= grid[i];
    const std::int64_t coordinate = rank / processes_left;
    rank %= processes_left;
    if (distributions[i] == known.distribute_none) {
      axes.push_back({sizes[i], 0, sizes[i], sizes[i]});
      continue;
    }
    const std::int64_t by_default =
        distributions[i] == known.distribute_block ? (sizes[i] + grid[i] - 1) / grid[i] : 1;
    const std::int64_t length = lengths[i] == known.default_darg ? by_default : lengths[i];
    axes.push_back({sizes[i], coordinate * length, length, grid[i] * length});
  }
  return flatten_array(axes, contents.integer(), element);
}

Layout arrange(int combiner, Contents& contents, const Element& element) {
  const abi::Combiners& known = abi::constants().combiner;
  if (combiner == known.dup || combiner == known.resized) return element.flat.layout;
  if (combiner == known.contiguous) return element.times(contents.count());
  if (combiner == known.vector) return flatten_vector(contents, element, false);
  if (combiner == known.hvector || combiner == known.hvector_integer)
    return flatten_vector(contents, element, true);
  if (combiner == known.indexed) return flatten_indexed(contents, element, false, false);
  if (combiner == known.hindexed || combiner == known.hindexed_integer) {
    return flatten_indexed(contents, element, false, true);
  }
  if (combiner == known.indexed_block) return flatten_indexed(contents, element, true, false);
  if (combiner == known.hindexed_block) return flatten_indexed(contents, element, true, true);
  if (combiner == known.subarray) return flatten_subarray(contents, element);
  if (combiner == known.darray) return flatten_darray(contents, element);
  throw std::out_of_range("unknown combiner");
}

FlatType flatten_derived(Handle type, const Envelope& envelope, int depth) {
  const abi::Combiners& known = abi::constants().combiner;
  if (depth > max_type_nesting || envelope.types == 0) throw std::out_of_range("too deep, or without parts");
  Contents contents(type, envelope);
  if (envelope.combiner == known.structure || envelope.combiner == known.struct_integer) {
    return flatten_struct(contents, depth + 1);
  }
  const Element element = element_of(contents.type(0), depth + 1);
  return element.arranged(arrange(envelope.combiner, contents, element));
}

Element element_of(Handle type, int depth) {
  const TypeBounds bounds = TypeBounds::of(type);
  if (bounds.size == 0) return {{}, bounds.extent};
  const Envelope envelope = Envelope::of(type);
  return {envelope.basic() ? flatten_basic(type, bounds) : flatten_derived(type, envelope, depth),
          bounds.extent};
}

bool agrees(const Layout& layout, const TypeBounds& bounds) {
  return layout.size() == bounds.size && std::ranges::all_of(layout.runs(), [&](const Run& run) {
           const Interval covered = run.bounds();
           return covered.begin >= bounds.true_lower_bound &&
                  covered.end <= bounds.true_lower_bound + bounds.true_extent;
         });
}

}  // namespace

TypeBounds TypeBounds::of(Handle type) {
  TypeBounds bounds;
  pmpi::Type_size_x(type, &bounds.size);
  pmpi::Type_get_extent_x(type, &bounds.lower_bound, &bounds.extent);
  pmpi::Type_get_true_extent_x(type, &bounds.true_lower_bound, &bounds.true_extent);
  return bounds;
}

std::optional<FlatType> flatten(Handle type) try {
  FlatType flat = element_of(type, 0).flat;
  if (!agrees(flat.layout, TypeBounds::of(type))) return std::nullopt;
  return flat;
} catch (const std::out_of_range&) {
  return std::nullopt;
}

}  // namespace mpimedic::guard
