#include "mpi/differential/payload.hpp"

#include <array>
#include <vector>

namespace mpimedic::test {
namespace {

// Offsets in bytes are multiples of this, which keeps every leaf aligned.
constexpr MPI_Aint word = 8;

MPI_Aint round_up(MPI_Aint bytes) { return (bytes + word - 1) & -word; }

Layout draw_leaf(Random& random, Leaves kinds) {
  switch (random.below(kinds == Leaves::any ? 9 : 6)) {
    case 0: return {MPI_CHAR, "char"};
    case 1: return {MPI_SHORT, "short"};
    case 2:
    case 3: return {MPI_INT, "int"};
    case 4:
    case 5: return {MPI_DOUBLE, "double"};
    case 6: return {MPI_DOUBLE_INT, "double_int"};
    case 7: return {MPI_SHORT_INT, "short_int"};
    default:
      return {resized(structure({{3, 0, MPI_CHAR}, {1, 8, MPI_DOUBLE}, {1, 4, MPI_INT}}), 0, 16), "record"};
  }
}

int draw_divisor(Random& random, int number) {
  int divisor = random.between(1, number);
  while (number % divisor != 0) --divisor;
  return divisor;
}

// Blocks of the given lengths, in random order and with gaps. Returns where each starts.
std::vector<int> draw_starts(Random& random, const std::vector<int>& lengths) {
  std::vector<int> starts(lengths.size());
  int next = random.between(-4, 2);
  for (const int block : random.permutation(static_cast<int>(lengths.size()))) {
    starts[block] = next;
    next += lengths[block] + random.below(2);
  }
  return starts;
}

Layout draw_indexed(Random& random, int copies, MPI_Datatype inner) {
  const bool even = random.one_in(2);
  const int even_length = draw_divisor(random, copies);
  std::vector<int> lengths;
  for (int left = copies; left > 0; left -= lengths.back()) {
    lengths.push_back(even ? even_length : random.between(1, left));
  }
  const int blocks = static_cast<int>(lengths.size());
  const std::vector<int> starts = draw_starts(random, lengths);
  std::vector<MPI_Aint> offsets(blocks);
  for (int i = 0; i < blocks; ++i) offsets[i] = starts[i] * extent_of(inner);

  const bool in_bytes = random.one_in(2);
  if (even && in_bytes) {
    return {Type::make(MPI_Type_create_hindexed_block, blocks, even_length, offsets.data(), inner),
            "hindexed_block"};
  }
  if (even)
    return {Type::make(MPI_Type_create_indexed_block, blocks, even_length, starts.data(), inner),
            "indexed_block"};
  if (in_bytes)
    return {Type::make(MPI_Type_create_hindexed, blocks, lengths.data(), offsets.data(), inner), "hindexed"};
  return {Type::make(MPI_Type_indexed, blocks, lengths.data(), starts.data(), inner), "indexed"};
}

Layout draw_vector(Random& random, int copies, MPI_Datatype inner) {
  const int length = draw_divisor(random, copies);
  const int sign = random.one_in(4) ? -1 : 1;
  // Open MPI takes a stride of -1 byte for a stride of one extent.
  const int gap = random.below(3) + (sign < 0 && extent_of(inner) == 1 ? 1 : 0);
  if (random.one_in(2)) return {strided(copies / length, length, sign * (length + gap), inner), "vector"};
  const MPI_Aint stride = sign * (length * extent_of(inner) + gap * word);
  return {Type::make(MPI_Type_create_hvector, copies / length, length, stride, inner), "hvector"};
}

Layout draw_subarray(Random& random, int copies, MPI_Datatype inner) {
  std::array<int, 3> parts{draw_divisor(random, copies)};
  parts[1] = draw_divisor(random, copies / parts[0]);
  parts[2] = copies / parts[0] / parts[1];
  std::array<int, 3> sizes{};
  std::array<int, 3> starts{};
  for (int axis = 0; axis < 3; ++axis) {
    sizes[axis] = parts[axis] + random.below(2);
    starts[axis] = random.between(0, sizes[axis] - parts[axis]);
  }
  const int order = random.pick<int>({MPI_ORDER_C, MPI_ORDER_FORTRAN});
  return {Type::make(MPI_Type_create_subarray, 3, sizes.data(), parts.data(), starts.data(), order, inner),
          "subarray"};
}

// One of two processes' share of a matrix whose rows are dealt out.
Layout draw_darray(Random& random, int copies, MPI_Datatype inner) {
  const int rows = draw_divisor(random, copies);
  const bool cyclic = random.one_in(2);
  const std::array sizes{2 * rows, copies / rows};
  const std::array<int, 2> distributions{cyclic ? MPI_DISTRIBUTE_CYCLIC : MPI_DISTRIBUTE_BLOCK,
                                         MPI_DISTRIBUTE_NONE};
  const std::array<int, 2> arguments{cyclic ? draw_divisor(random, rows) : MPI_DISTRIBUTE_DFLT_DARG,
                                     MPI_DISTRIBUTE_DFLT_DARG};
  constexpr std::array grid{2, 1};
  const int process = random.below(2);
  const int order = random.pick<int>({MPI_ORDER_C, MPI_ORDER_FORTRAN});
  return {Type::make(MPI_Type_create_darray, 2, process, 2, sizes.data(), distributions.data(),
                     arguments.data(), grid.data(), order, inner),
          "darray"};
}

Layout draw_repetition(Random& random, int copies, MPI_Datatype inner) {
  switch (random.below(8)) {
    case 0: return {contiguous(copies, inner), "contiguous"};
    case 1: return draw_subarray(random, copies, inner);
    case 2: return draw_darray(random, copies, inner);
    case 3:
    case 4: return draw_indexed(random, copies, inner);
    default: return draw_vector(random, copies, inner);
  }
}

// The two in either order in memory.
Layout draw_struct(Random& random, const Layout& first, const Layout& second) {
  std::vector<Field> fields{{1, 0, first.type}, {1, 0, second.type}};
  MPI_Aint next = word * random.between(-3, 1);
  for (const int i : random.permutation(2)) {
    const Span span = span_of(fields[i]);
    fields[i].offset = round_up(next - span.lower);
    next = fields[i].offset + span.upper + word * random.below(2);
  }
  return {structure(fields), "struct(" + first.name + "," + second.name + ")"};
}

// Always, if consecutive elements would overlap.
Layout maybe_resize(Random& random, const Layout& layout) {
  const Span span = span_of({1, 0, layout.type});
  if (extent_of(layout.type) >= span.upper - span.lower && !random.one_in(5)) return layout;
  const MPI_Aint lower_bound = word * random.between(-2, 2);
  const MPI_Aint extent = round_up(span.upper - span.lower) + word * random.below(3);
  return {resized(layout.type, lower_bound, extent), "resized(" + layout.name + ")"};
}

Layout draw_nested(Random& random, const Payload& payload, int leaves, int depth) {
  const Layout& leaf = payload.leaf;
  if (depth == 0) return leaves == 1 ? leaf : Layout{contiguous(leaves, leaf.type), "run(" + leaf.name + ")"};
  if (payload.allows_structs && leaves > 1 && random.one_in(5)) {
    const int in_first = random.between(1, leaves - 1);
    const Layout first = draw_nested(random, payload, in_first, depth - 1);
    const Layout second = draw_nested(random, payload, leaves - in_first, depth - 1);
    return maybe_resize(random, draw_struct(random, first, second));
  }
  const int copies = depth == 1 ? leaves : leaves / draw_divisor(random, leaves);
  const Layout inner = draw_nested(random, payload, leaves / copies, depth - 1);
  Layout outer = draw_repetition(random, copies, inner.type);
  outer.name += "(" + inner.name + ")";
  if (random.one_in(12)) outer = {Type::make(MPI_Type_dup, outer.type), "dup(" + outer.name + ")"};
  return maybe_resize(random, outer);
}

}  // namespace

Payload draw_payload(Random& random, Leaves kinds) {
  const Layout leaf = draw_leaf(random, kinds);
  const int leaves = random.pick({1, 1, 2, 3, 4, 6, 12, 24, 35});
  const int most_bytes = random.pick({100, 100, 100, 1000, 1000, 10'000, 10'000, 100'000});
  const int most = most_bytes / (leaves * size_of(leaf.type)) + 2;
  return {leaf, leaves, random.one_in(20) ? 0 : random.between(1, most)};
}

Payload without_layout(const Payload& payload) {
  return {payload.leaf, 1, payload.count * payload.leaves, 0};
}

Layout draw_layout(Random& random, const Payload& payload) {
  return draw_nested(random, payload, payload.leaves, random.between(0, payload.deepest_layout));
}

}  // namespace mpimedic::test
