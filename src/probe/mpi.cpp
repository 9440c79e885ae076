#include "probe/mpi.hpp"

#include <dlfcn.h>

#include <array>

namespace mpimedic::probe {

// One that the MPI needs may not load alone. The MPI's own load then finds it, or says what is missing.
void load_mpi(const std::vector<std::string>& libraries) {
  void* loaded = nullptr;
  for (const std::string& path : libraries) loaded = dlopen(path.c_str(), RTLD_LAZY | RTLD_GLOBAL);
  if (loaded == nullptr) throw std::runtime_error(libraries.empty() ? "no MPI was named" : dlerror());
  static const std::string path = libraries.back();
  if (abi::choose_library(path.c_str())->abi == nullptr)
    throw std::runtime_error(path + " has none of the MPI ABIs that mpimedic knows");
}

Group Group::of(Handle comm) {
  Group group{comm};
  mpi::Comm_set_errhandler(comm, abi::predefined().errors_return);
  mpi::Comm_rank(comm, &group.rank);
  mpi::Comm_size(comm, &group.size);
  return group;
}

void mpi::Call::throw_error(int code) const {
  static constinit const abi::Function error_string("MPI_Error_string");
  std::array<char, 1024> text{};
  int length = 0;
  if (function_) error_string(code, text.data(), &length);
  throw std::runtime_error(name_ +
                           (function_ ? " failed: " + std::string(text.data()) : " is not in this MPI"));
}

VectorType::VectorType(std::size_t blocks, std::size_t length, std::size_t stride) {
  mpi::Type_vector(blocks, length, stride, abi::predefined().double_type, type_.address());
  mpi::Type_commit(type_.address());
}

VectorType::~VectorType() { pmpi::Type_free(type_.address()); }

}  // namespace mpimedic::probe
