// A table of a rule file, read strictly. All that knows TOML is behind this class.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "diagnose/rules/rules.hpp"

namespace mpimedic::diagnose {

// Every member throws a RuleError for a value of the wrong type.
class Entry {
 public:
  // The whole file, which must outlive its entries.
  explicit Entry(const RuleFile& file);

  const RuleFile& file() const { return *file_; }
  std::vector<std::string> keys() const;
  bool has(std::string_view key) const;
  // `keys` has spaces between them.
  void allow_only(std::string_view keys) const;
  void require(std::string_view key) const;

  // Empty where the key is absent.
  std::string text(std::string_view key) const;
  std::vector<std::string> texts(std::string_view key) const;
  std::optional<int> number(std::string_view key, int least, int most) const;
  std::optional<bool> flag(std::string_view key) const;
  std::optional<Entry> table(std::string_view key) const;
  std::vector<Entry> tables(std::string_view key) const;

  // "FILE:LINE: KEY", with the line of that item if the value is a list.
  std::string place(std::string_view key, std::size_t item = 0) const;
  [[noreturn]] void fail(std::string_view key, std::string_view problem, std::size_t item = 0) const;

 private:
  struct Table;
  Entry(const RuleFile& file, std::shared_ptr<const Table> table) : file_(&file), table_(std::move(table)) {}

  const RuleFile* file_;
  std::shared_ptr<const Table> table_;
};

}  // namespace mpimedic::diagnose
