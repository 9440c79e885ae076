#include "diagnose/rules/entry.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include "diagnose/ascii.hpp"

namespace mpimedic::diagnose {

struct Entry::Table {
  std::shared_ptr<const toml::table> root;
  const toml::table& values;
};

Entry::Entry(const RuleFile& file) : file_(&file) {
  // toml++ bounds the nesting of values, but a key of very many parts would overflow its stack.
  constexpr std::size_t longest_line = 16 << 10;
  std::size_t number = 0;
  for (std::string_view rest = file.text; !rest.empty(); take(rest, "\n")) {
    ++number;
    if (take_while(rest, [](char c) { return c != '\n'; }).size() > longest_line)
      throw RuleError(fmt::format("{}:{}: this line is longer than 16 KiB", file.name, number));
  }
  try {
    const auto root = std::make_shared<const toml::table>(toml::parse(file.text));
    table_ = std::make_shared<Table>(Table{root, *root});
  } catch (const toml::parse_error& error) {
    throw RuleError(fmt::format("{}:{}: {}", file.name, error.source().begin.line, error.description()));
  }
}

std::vector<std::string> Entry::keys() const {
  std::vector<std::string> keys;
  for (const auto& [key, value] : table_->values) keys.emplace_back(key.str());
  return keys;
}

bool Entry::has(std::string_view key) const { return table_->values.contains(key); }

void Entry::allow_only(std::string_view keys) const {
  const std::string padded = fmt::format(" {} ", keys);
  for (const std::string& key : this->keys()) {
    if (holds(key, " ") || !holds(padded, ' ' + key + ' ')) {
      fail(key, fmt::format("unknown key; the keys here are: {}", keys));
    }
  }
}

void Entry::require(std::string_view key) const {
  if (!has(key)) fail(key, "this key is missing");
}

std::string Entry::text(std::string_view key) const {
  if (!has(key)) return {};
  std::string text = table_->values[key].value_exact<std::string>().value_or("");
  if (text.empty()) fail(key, "give a string that is not empty");
  return text;
}

std::vector<std::string> Entry::texts(std::string_view key) const {
  if (!has(key)) return {};
  const toml::array* array = table_->values[key].as_array();
  if (array == nullptr) return {text(key)};
  if (array->empty()) fail(key, "the list is empty");
  std::vector<std::string> texts;
  for (const toml::node& item : *array) {
    texts.push_back(item.value_exact<std::string>().value_or(""));
    if (texts.back().empty()) fail(key, "give strings that are not empty", texts.size() - 1);
  }
  return texts;
}

std::optional<int> Entry::number(std::string_view key, int least, int most) const {
  if (!has(key)) return std::nullopt;
  const std::optional<std::int64_t> value = table_->values[key].value_exact<std::int64_t>();
  if (!value || *value < least || *value > most) {
    fail(key, fmt::format("give a whole number from {} to {}", least, most));
  }
  return static_cast<int>(*value);
}

std::optional<bool> Entry::flag(std::string_view key) const {
  if (has(key) && !table_->values[key].is_boolean()) fail(key, "give true or false");
  return table_->values[key].value_exact<bool>();
}

std::optional<Entry> Entry::table(std::string_view key) const {
  if (!has(key)) return std::nullopt;
  const toml::table* table = table_->values[key].as_table();
  if (table == nullptr) fail(key, "give a table");
  return Entry(*file_, std::make_shared<Table>(Table{table_->root, *table}));
}

std::vector<Entry> Entry::tables(std::string_view key) const {
  if (!has(key)) return {};
  const toml::array* array = table_->values[key].as_array();
  if (array == nullptr || !array->is_array_of_tables()) fail(key, "give a list of tables, with [[ and ]]");
  std::vector<Entry> entries;
  for (const toml::node& item : *array) {
    entries.push_back(Entry(*file_, std::make_shared<Table>(Table{table_->root, *item.as_table()})));
  }
  return entries;
}

std::string Entry::place(std::string_view key, std::size_t item) const {
  const toml::node* node = has(key) ? table_->values.get(key) : &table_->values;
  if (const toml::array* array = node->as_array(); array != nullptr && item < array->size()) {
    node = array->get(item);
  }
  return fmt::format("{}:{}: {}", file_->name, node->source().begin.line, key);
}

void Entry::fail(std::string_view key, std::string_view problem, std::size_t item) const {
  throw RuleError(fmt::format("{}: {}", place(key, item), problem));
}

}  // namespace mpimedic::diagnose
