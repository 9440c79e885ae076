#include "instruction_set.hpp"

#include <bit>
#include <cmath>
#include <functional>
#include <type_traits>

namespace sim::ptx {
namespace {

using std::int32_t, std::int64_t, std::uint32_t, std::uint64_t;
using Table = std::map<std::string, Operation, std::less<>>;

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T>
T decode(Word word) {
  return std::bit_cast<T>(static_cast<BitsOf<T>>(word));
}

template <class T>
Word encode(T value) {
  return std::bit_cast<BitsOf<T>>(value);
}

template <class T>
constexpr Type kType{std::is_integral_v<T> ? Type::integer : Type::real, sizeof(T)};

template <class T, class Operator>
Word binary(Word a, Word b, Word /*unused*/) {
  return encode<T>(Operator{}(decode<T>(a), decode<T>(b)));
}

template <class T, class Operator>
Word compare(Word a, Word b, Word /*unused*/) {
  return Operator{}(decode<T>(a), decode<T>(b)) ? 1 : 0;
}

// PTX's "ne" is false for a NaN, unlike C++'s.
struct OrderedNotEqual {
  template <class T>
  bool operator()(T a, T b) const {
    return a < b || a > b;
  }
};

template <class To, class From>
Word convert(Word a, Word /*unused*/, Word /*unused*/) {
  return encode(static_cast<To>(decode<From>(a)));
}

void add_compute(Table& table, const std::string& spelling, std::vector<Type> operands, Function function) {
  table.emplace(spelling, Operation{Action::compute, std::move(operands), function});
}

template <class T>
void add_moves_and_comparisons(Table& table, const std::string& suffix) {
  constexpr Type type = kType<T>;
  add_compute(table, "mov" + suffix, {type, type}, convert<T, T>);
  add_compute(table, "selp" + suffix, {type, type, type, kPredicate},
              [](Word a, Word b, Word chooses_a) { return encode(decode<T>(chooses_a != 0 ? a : b)); });
  table.emplace("ld.param" + suffix, Operation{Action::load_parameter, {type}});
  table.emplace("ld.global" + suffix, Operation{Action::load, {type}});
  table.emplace("st.global" + suffix, Operation{Action::store, {type}});
  const std::pair<const char*, Function> comparisons[] = {
      {"setp.eq", compare<T, std::equal_to<>>}, {"setp.ne", compare<T, OrderedNotEqual>},
      {"setp.lt", compare<T, std::less<>>},     {"setp.le", compare<T, std::less_equal<>>},
      {"setp.gt", compare<T, std::greater<>>},  {"setp.ge", compare<T, std::greater_equal<>>}};
  for (const auto& [name, function] : comparisons)
    add_compute(table, name + suffix, {kPredicate, type, type}, function);
}

template <class T>
void add_integer(Table& table, const std::string& suffix) {
  add_moves_and_comparisons<T>(table, suffix);
  // Signed arithmetic wraps in PTX, so it is done without sign.
  using Bits = BitsOf<T>;
  constexpr Type type = kType<T>;
  add_compute(table, "add" + suffix, {type, type, type}, binary<Bits, std::plus<>>);
  add_compute(table, "sub" + suffix, {type, type, type}, binary<Bits, std::minus<>>);
  add_compute(table, "mul.lo" + suffix, {type, type, type}, binary<Bits, std::multiplies<>>);
  add_compute(table, "mad.lo" + suffix, {type, type, type, type},
              [](Word a, Word b, Word c) -> Word { return static_cast<Bits>(a * b + c); });
  add_compute(table, "cvt.rn.f64" + suffix, {kType<double>, type}, convert<double, T>);
}

template <class T, class Wide>
void add_widening(Table& table, const std::string& suffix, const std::string& wide_suffix) {
  add_compute(table, "cvt" + wide_suffix + suffix, {kType<Wide>, kType<T>}, convert<Wide, T>);
  add_compute(table, "cvt" + suffix + wide_suffix, {kType<T>, kType<Wide>}, convert<T, Wide>);
  add_compute(table, "mul.wide" + suffix, {kType<Wide>, kType<T>, kType<T>},
              [](Word a, Word b, Word) { return encode(Wide{decode<T>(a)} * decode<T>(b)); });
}

// A load extends the value to its register of 32 bits.
template <class T>
void add_narrow(Table& table, const std::string& suffix) {
  const Function extend = [](Word a, Word, Word) { return encode(int32_t{static_cast<T>(a)}); };
  table.emplace("ld.global" + suffix, Operation{Action::load, {kType<uint32_t>}, extend, sizeof(T)});
  table.emplace("st.global" + suffix, Operation{Action::store, {kType<uint32_t>}, nullptr, sizeof(T)});
}

template <class T>
void add_logic(Table& table, const std::string& suffix, Type type) {
  add_compute(table, "and" + suffix, {type, type, type}, binary<T, std::bit_and<>>);
  add_compute(table, "or" + suffix, {type, type, type}, binary<T, std::bit_or<>>);
  add_compute(table, "xor" + suffix, {type, type, type}, binary<T, std::bit_xor<>>);
}

template <class T>
void add_real(Table& table, const std::string& suffix) {
  add_moves_and_comparisons<T>(table, suffix);
  constexpr Type type = kType<T>;
  for (const std::string& tail : {suffix, ".rn" + suffix}) {
    add_compute(table, "add" + tail, {type, type, type}, binary<T, std::plus<>>);
    add_compute(table, "sub" + tail, {type, type, type}, binary<T, std::minus<>>);
    add_compute(table, "mul" + tail, {type, type, type}, binary<T, std::multiplies<>>);
  }
  add_compute(table, "div.rn" + suffix, {type, type, type}, binary<T, std::divides<>>);
  add_compute(table, "fma.rn" + suffix, {type, type, type, type}, [](Word a, Word b, Word c) {
    return encode(std::fma(decode<T>(a), decode<T>(b), decode<T>(c)));
  });
}

Table make_table() {
  Table table{{"bra", {Action::branch}}, {"ret", {Action::finish}}};
  add_integer<uint32_t>(table, ".u32");
  add_integer<int32_t>(table, ".s32");
  add_integer<uint64_t>(table, ".u64");
  add_integer<int64_t>(table, ".s64");
  add_widening<uint32_t, uint64_t>(table, ".u32", ".u64");
  add_widening<int32_t, int64_t>(table, ".s32", ".s64");
  add_real<float>(table, ".f32");
  add_real<double>(table, ".f64");
  add_narrow<std::uint8_t>(table, ".u8");
  add_narrow<std::int8_t>(table, ".s8");
  add_narrow<std::uint16_t>(table, ".u16");
  add_narrow<std::int16_t>(table, ".s16");
  table.emplace("ld.volatile.global.u32", Operation{Action::load_volatile, {kType<uint32_t>}});
  table.emplace("st.volatile.global.u32", Operation{Action::store_volatile, {kType<uint32_t>}});
  add_logic<Word>(table, ".pred", kPredicate);
  add_logic<uint32_t>(table, ".b32", {Type::bits, 4});
  add_logic<uint64_t>(table, ".b64", {Type::bits, 8});
  add_compute(table, "cvta.to.global.u64", {kAddress, kAddress}, convert<Word, Word>);
  return table;
}

}  // namespace

std::optional<Type> find_type(std::string_view name) {
  if (name == ".pred") return kPredicate;
  if (name.size() != 4 || name[0] != '.' || !(name.ends_with("32") || name.ends_with("64")))
    return std::nullopt;
  const std::size_t bytes = name.ends_with("32") ? 4 : 8;
  switch (name[1]) {
    case 'b': return Type{Type::bits, bytes};
    case 's':
    case 'u': return Type{Type::integer, bytes};
    case 'f': return Type{Type::real, bytes};
    default: return std::nullopt;
  }
}

const Operation* find_operation(std::string_view spelling) {
  static const Table* const table = new Table(make_table());
  const auto entry = table->find(spelling);
  return entry == table->end() ? nullptr : &entry->second;
}

}  // namespace sim::ptx
