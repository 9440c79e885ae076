// The built-in rules and a site's own. docs/rules.md has the format.
#pragma once

#include <memory>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "diagnose/finding.hpp"

namespace mpimedic::diagnose {

struct RuleBook;

// What is known of the job's surroundings. An empty member is unknown.
struct Setup {
  std::string mpi{};  // an id from the rules' [mpi] table, such as "openmpi"
  std::string version{};
  std::string scheduler{};
  std::set<std::string, std::less<>> signs{};  // for the fixes that have `with` or `without`
  std::string gpu{};                           // an id from the rules' [gpu] table, such as "amd"
  std::string gpu_at_hand{};                   // serves where nothing tells the job's own
  std::vector<std::string> variables{};        // the MPI's that are set, as NAME=VALUE

  const std::string& best_known_gpu() const { return gpu.empty() ? gpu_at_hand : gpu; }
};

struct RuleFile {
  std::string name;
  std::string text;
  bool site = true;
};

// Its text names the file, the line and the key.
class RuleError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Cheap to copy. For one thread at a time.
class Rules {
 public:
  // The given files or directories, then MPIMEDIC_RULES, PREFIX/etc/mpimedic/rules.d and the built-in rules.
  static Rules load(const std::vector<std::string>& site_paths);
  // These files and no others. Patterns are checked at once in a site's files, and on first use in the rest.
  static Rules parse(const std::vector<RuleFile>& files);
  static std::vector<RuleFile> built_in_files();

  // From any text, such as that of MPI_Get_library_version or the path of libmpi.
  Setup setup_from(std::string_view text) const;
  // From an MPI's id or name and perhaps a version, as in "openmpi" or "Open MPI 4.1". Throws a RuleError.
  Setup setup_named(std::string_view text) const;
  // "Open MPI 4.1 under Slurm"; empty if nothing is known.
  std::string describe(const Setup& setup) const;

  // A site's first, then those that need no rebuild. Each is labelled with what `setup` leaves open.
  std::vector<Fix> fixes(std::string_view cause, const Setup& setup) const;
  // Both are empty for a cause that has none.
  std::string summary(std::string_view cause) const;
  std::string confirm(std::string_view cause, const Setup& setup) const;
  // With each {gpu:WORD} filled in: for the setup's GPU, or for all if that is open. Empty if it lacks one.
  std::string for_gpu(std::string_view text, const Setup& setup) const;

  const RuleBook& book() const { return *book_; }

 private:
  explicit Rules(std::shared_ptr<const RuleBook> book) : book_(std::move(book)) {}

  std::shared_ptr<const RuleBook> book_;
};

}  // namespace mpimedic::diagnose
