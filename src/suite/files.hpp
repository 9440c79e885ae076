// Files that only the user can read. All throw a launch::Failure.
#pragma once

#include <filesystem>
#include <string_view>

#include "launch/system/posix.hpp"

namespace mpimedic::suite {

void make_private_folder(const std::filesystem::path& path);
void write_private_file(const std::filesystem::path& path, std::string_view bytes);
// For what ctest has written under the user's umask, which the tests must keep.
void make_tree_private(const std::filesystem::path& path);

// The folder of one run's results, locked while this lives. It must be new, empty, or that of an earlier run,
// whose results go.
class OutputFolder {
 public:
  static constexpr const char* json = "results.json";
  static constexpr const char* page = "index.html";

  explicit OutputFolder(const std::filesystem::path& path);
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  launch::Descriptor lock_;
};

}  // namespace mpimedic::suite
