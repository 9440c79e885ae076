// The MPI implementations that this process has loaded.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mpimedic::abi {

class LoadedObject;

bool starts_open_mpi(const LoadedObject& object);

// The two lines of MPI implementations. Each has its own launcher, start-up protocol and internals.
enum class Family { unknown, open_mpi, mpich };

struct Implementation {
  Family family;
  std::string path;
};

class LoadedLibraries {
 public:
  LoadedLibraries();

  // In the order of loading. Profilers, stubs, shims and Fortran bindings have MPI's names but not an
  // implementation's internals, and are not among these.
  const std::vector<Implementation>& implementations() const { return implementations_; }

  // Wi4MPI and MPItrampoline join a program for one MPI to another, and may load both.
  bool has_translator() const;

  bool has_file_named(std::string_view start) const;

  // Those that carry messages for an MPI, or are its plugins.
  std::vector<std::string> transports() const;

 private:
  std::vector<std::string> paths_;
  std::vector<Implementation> implementations_;
};

}  // namespace mpimedic::abi
