// A struct as the words "KEY=VALUE ...", and back. A key is the name of its member, so both sides have it
// from one place. Writing allocates nothing by itself, and is safe in a signal handler.
//
//     Member                    Value
//     a number, bool            in decimal
//     an enum                   its name; see record/names.hpp
//     GpuVendors                the number of its `bits`
//     std::string_view          one word: a space in it becomes _. It is read as a view into the line
//     std::string               any bytes, as record/escape.hpp has them
//     List<Item>                "1:2:3,4:5:6", with the members of each item in order
//     std::optional             no key if it is empty
//     std::vector               the key once for each element
//     a struct with fields      its own keys, among the others
//
// A reader skips unknown keys, and takes the first of a repeated one. A member keeps its default if its key
// is missing or its value is malformed.
#pragma once

#include <algorithm>
#include <array>
#include <bitset>
#include <charconv>
#include <concepts>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "record/escape.hpp"
#include "record/gpu_vendor.hpp"
#include "record/names.hpp"
#include "record/text.hpp"

// Lists all members of a struct. The binding does not compile if one is left out.
#define MPIMEDIC_FIELDS(...)                                                                     \
  static constexpr auto field_names =                                                            \
      ::mpimedic::record::names_in<::mpimedic::record::count_names(#__VA_ARGS__)>(#__VA_ARGS__); \
  auto fields() { return std::tie(__VA_ARGS__); }                                                \
  auto fields() const { return std::tie(__VA_ARGS__); }                                          \
  void lists_every_member() const { __VA_OPT__([[maybe_unused]] const auto& [__VA_ARGS__] = *this;) }

// The same for a struct that makes a whole line, which starts with this name.
#define MPIMEDIC_EVENT(name, ...)                      \
  static constexpr std::string_view event_name = name; \
  MPIMEDIC_FIELDS(__VA_ARGS__)

namespace mpimedic::record {

constexpr std::size_t count_names(std::string_view list) {
  return list.empty() ? 0 : 1 + static_cast<std::size_t>(std::count(list.begin(), list.end(), ','));
}

template <std::size_t count>
constexpr std::array<std::string_view, count> names_in(std::string_view list) {
  std::array<std::string_view, count> names{};
  for (std::string_view& name : names) {
    list.remove_prefix(list.find_first_not_of(", "));
    name = list.substr(0, list.find(','));
    list.remove_prefix(name.size());
  }
  return names;
}

template <class Type>
concept HasFields = requires {
  Type::field_names;
};

// A member of this name is no key: it ends a record's line, and may hold spaces.
inline constexpr std::string_view text_field = "text";

template <class Struct, class Visit>
void for_each_field(Struct& value, const Visit& visit) {
  [[maybe_unused]] std::size_t index = 0;
  std::apply([&](auto&... members) { (visit(Struct::field_names[index++], members), ...); }, value.fields());
}

// The same as `for_each_field`, with the members of inner structs in their place.
template <class Struct, class Visit>
void for_each_key(Struct& value, const Visit& visit) {
  for_each_field(value, [&]<class Member>(std::string_view key, Member& member) {
    if constexpr (HasFields<Member>) {
      for_each_key(member, visit);
    } else {
      visit(key, member);
    }
  });
}

// Text that is cut where its room ends.
template <std::size_t room>
class FixedText {
 public:
  void append(std::string_view more) { size_ += more.copy(bytes_.data() + size_, room - size_); }
  void cut_to(std::size_t size) { size_ = std::min(size, size_); }

  std::size_t size() const { return size_; }
  std::span<char> bytes() { return {bytes_.data(), size_}; }
  std::string_view view() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, room> bytes_{};
  std::size_t size_ = 0;
};

// The items as text, which `append_item` makes and `read_items` takes apart.
template <class Item>
struct List {
  std::string_view items;
};

template <class Value, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

template <class Output, class Value>
void write_value(Output& output, const Value& value) {
  if constexpr (std::same_as<Value, bool>) {
    output.append(value ? "1" : "0");
  } else if constexpr (std::integral<Value>) {
    std::array<char, 20> digits{};
    output.append(std::string_view(digits.begin(), std::to_chars(digits.begin(), digits.end(), value).ptr));
  } else if constexpr (std::is_enum_v<Value>) {
    output.append(names_of(value)[static_cast<std::size_t>(value)]);
  } else if constexpr (std::same_as<Value, GpuVendors>) {
    write_value(output, value.bits());
  } else if constexpr (std::same_as<Value, std::string>) {
    output.append(escaped(value));
  } else if constexpr (is_a<Value, List>) {
    output.append(value.items);
  } else {
    for (const char& byte : std::string_view(value))
      output.append(static_cast<unsigned char>(byte) > ' ' ? std::string_view(&byte, 1) : "_");
  }
}

// Returns whether the text was well formed. If not, the value stays as it was.
template <class Value>
bool read_value(std::string_view text, Value& value) {
  if constexpr (std::same_as<Value, bool> || std::same_as<Value, GpuVendors>) {
    std::uint64_t number = 0;
    if (!read_value(text, number)) return false;
    if constexpr (std::same_as<Value, bool>) {
      value = number != 0;
    } else {
      value = GpuVendors::of_bits(number);
    }
  } else if constexpr (std::integral<Value>) {
    Value number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc{} || end != text.data() + text.size()) return false;
    value = number;
  } else if constexpr (std::is_enum_v<Value>) {
    const std::optional<Value> known = named<Value>(text);
    if (!known) return false;
    value = *known;
  } else if constexpr (std::same_as<Value, std::string>) {
    value = unescaped(text);
  } else if constexpr (is_a<Value, std::optional>) {
    typename Value::value_type inner{};
    if (!read_value(text, inner)) return false;
    value = std::move(inner);
  } else if constexpr (is_a<Value, std::vector>) {
    typename Value::value_type element{};
    if (!read_value(text, element)) return false;
    value.push_back(std::move(element));
  } else {
    value = Value{text};
  }
  return true;
}

template <class Output, class Value>
void write_field(Output& output, std::string_view key, const Value& value) {
  if constexpr (is_a<Value, std::optional>) {
    if (value) write_field(output, key, *value);
  } else if constexpr (is_a<Value, std::vector>) {
    for (const auto& element : value) write_field(output, key, element);
  } else {
    if constexpr (is_a<Value, List>) {
      if (value.items.empty()) return;
    }
    for (const std::string_view part : {std::string_view(" "), key, std::string_view("=")})
      output.append(part);
    write_value(output, value);
  }
}

// Each word comes after a space.
template <class Output, HasFields Struct>
void write_fields(Output& output, const Struct& value) {
  for_each_key(value, [&](std::string_view key, const auto& member) {
    if (key != text_field) write_field(output, key, member);
  });
}

template <HasFields Struct>
Struct read_fields(std::string_view words) {
  Struct value{};
  std::bitset<64> seen;
  for_each_piece(words, " ", [&](std::string_view text) {
    const Assignment word = assignment_in(text);
    std::size_t index = 0;
    for_each_key(value, [&]<class Member>(std::string_view key, Member& member) {
      if (key == word.name && (is_a<Member, std::vector> || !seen.test(index))) {
        seen.set(index);
        read_value(word.value, member);
      }
      ++index;
    });
  });
  return value;
}

template <class Output, HasFields Item>
void append_item(Output& items, const Item& item) {
  std::string_view separator = items.size() > 0 ? "," : "";
  for_each_field(item, [&](std::string_view /*key*/, const auto& member) {
    items.append(separator);
    write_value(items, member);
    separator = ":";
  });
}

// Stops at the first item that is not whole, and returns whether there was none.
template <class Item, class Use>
bool read_items(List<Item> list, const Use& use) {
  bool is_whole = true;
  if (list.items.empty()) return true;
  for_each_piece(list.items, ",", [&](std::string_view text) {
    Item item{};
    std::size_t start = 0;
    for_each_field(item, [&](std::string_view /*key*/, auto& member) {
      const std::size_t end = std::min(text.find(':', start), text.size());
      is_whole = is_whole && start <= end && read_value(text.substr(start, end - start), member);
      start = end + 1;
    });
    is_whole = is_whole && start == text.size() + 1;
    if (is_whole) use(item);
  });
  return is_whole;
}

}  // namespace mpimedic::record
