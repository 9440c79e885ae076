// The MPI calls that mpimedic makes for itself. They go to the PMPI names, past any profiler.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "abi/library.hpp"
#include "record/lazy_symbol.hpp"

namespace mpimedic::abi {

// Room for one handle of any ABI, for calls that take its address.
class HandleSlot {
 public:
  HandleSlot() = default;
  explicit HandleSlot(Handle handle) { store_handle(address(), 0, handle); }

  void* address() { return &storage_; }
  Handle get() const { return load_handle(&storage_); }

 private:
  union {
    Handle wide;
    int narrow;
  } storage_{};
};

// An array of handles as the library lays it out.
class HandleArray {
 public:
  std::size_t size() const { return bytes_.size() / constants().handle_size; }
  void resize(std::size_t size) { bytes_.resize(size * constants().handle_size); }
  void* data() { return bytes_.data(); }
  Handle operator[](std::size_t index) const { return load_handle(bytes_.data(), index); }
  void set(std::size_t index, Handle handle) { store_handle(data(), index, handle); }
  void push_back(Handle handle) {
    resize(size() + 1);
    set(size() - 1, handle);
  }

 private:
  std::vector<std::byte> bytes_;
};

struct alignas(8) StatusSlot {
  std::byte bytes[max_status_size]{};

  bool operator==(const StatusSlot&) const = default;
};

inline void* status_at(void* statuses, std::size_t index) {
  return static_cast<std::byte*>(statuses) + index * constants().status_size;
}

inline int& error_field(void* status) {
  return *reinterpret_cast<int*>(static_cast<std::byte*>(status) + constants().status_error_offset);
}

template <class Value>
Word to_word(Value value) {
  if constexpr (std::is_integral_v<Value>) {
    return static_cast<Word>(value);
  } else {
    return reinterpret_cast<Word>(value);
  }
}

class Function {
 public:
  constexpr explicit Function(const char* name) : name_(name) {}

  explicit operator bool() const { return address() != nullptr; }

  template <class... Arguments>
  int operator()(Arguments... arguments) const {
    void* function = address();
    if (function == nullptr) return constants().error.unsupported_operation;
    return reinterpret_cast<int (*)(decltype(to_word(arguments))...)>(function)(to_word(arguments)...);
  }

 private:
  void* address() const {
    return symbol_.get([this] { return next_definition(name_); });
  }

  const char* name_;
  record::LazySymbol symbol_;
};

}  // namespace mpimedic::abi

namespace mpimedic::pmpi {

#define MPIMEDIC_USES(name) inline constinit const abi::Function name("PMPI_" #name)
MPIMEDIC_USES(Cancel);
MPIMEDIC_USES(Cart_shift);
MPIMEDIC_USES(Cartdim_get);
MPIMEDIC_USES(Comm_call_errhandler);
MPIMEDIC_USES(Comm_create_keyval);
MPIMEDIC_USES(Comm_free_keyval);
MPIMEDIC_USES(Comm_get_errhandler);
MPIMEDIC_USES(Comm_get_info);
MPIMEDIC_USES(Comm_get_parent);
MPIMEDIC_USES(Comm_group);
MPIMEDIC_USES(Comm_rank);
MPIMEDIC_USES(Comm_remote_size);
MPIMEDIC_USES(Comm_set_attr);
MPIMEDIC_USES(Comm_set_errhandler);
MPIMEDIC_USES(Comm_size);
MPIMEDIC_USES(Comm_test_inter);
MPIMEDIC_USES(Dist_graph_neighbors);
MPIMEDIC_USES(Dist_graph_neighbors_count);
MPIMEDIC_USES(Errhandler_free);
MPIMEDIC_USES(Error_class);
MPIMEDIC_USES(Error_string);
MPIMEDIC_USES(File_call_errhandler);
MPIMEDIC_USES(Get_elements_x);
MPIMEDIC_USES(Get_library_version);
MPIMEDIC_USES(Graph_neighbors_count);
MPIMEDIC_USES(Group_free);
MPIMEDIC_USES(Group_translate_ranks);
MPIMEDIC_USES(Info_free);
MPIMEDIC_USES(Info_get);
MPIMEDIC_USES(Initialized);
MPIMEDIC_USES(Iprobe);
MPIMEDIC_USES(Irecv);
MPIMEDIC_USES(Irecv_c);
MPIMEDIC_USES(Isend);
MPIMEDIC_USES(Pack_external_size);
MPIMEDIC_USES(Pack_size);
MPIMEDIC_USES(Query_thread);
MPIMEDIC_USES(Recv);
MPIMEDIC_USES(Request_free);
MPIMEDIC_USES(Request_get_status);
MPIMEDIC_USES(Send_init);
MPIMEDIC_USES(Start);
MPIMEDIC_USES(Status_set_elements_x);
MPIMEDIC_USES(Test);
MPIMEDIC_USES(Test_cancelled);
MPIMEDIC_USES(Testsome);
MPIMEDIC_USES(Topo_test);
MPIMEDIC_USES(Type_commit);
MPIMEDIC_USES(Type_contiguous);
MPIMEDIC_USES(Type_create_keyval);
MPIMEDIC_USES(Type_create_resized);
MPIMEDIC_USES(Type_create_struct);
MPIMEDIC_USES(Type_free);
MPIMEDIC_USES(Type_get_attr);
MPIMEDIC_USES(Type_get_contents);
MPIMEDIC_USES(Type_get_contents_c);
MPIMEDIC_USES(Type_get_envelope);
MPIMEDIC_USES(Type_get_envelope_c);
MPIMEDIC_USES(Type_get_extent_x);
MPIMEDIC_USES(Type_get_name);
MPIMEDIC_USES(Type_get_true_extent_x);
MPIMEDIC_USES(Type_set_attr);
MPIMEDIC_USES(Type_size_x);
MPIMEDIC_USES(Wait);
MPIMEDIC_USES(Win_call_errhandler);
MPIMEDIC_USES(Win_get_errhandler);
MPIMEDIC_USES(Win_get_info);
#undef MPIMEDIC_USES

inline std::string library_version() {
  std::string version(8192, '\0');  // MPICH's limit, the largest
  int length = 0;
  Get_library_version(version.data(), &length);
  version.resize(version.find('\0'));
  return version;
}

// Nothing if the hints are silent.
inline std::optional<bool> hint(abi::Handle info, const char* key) {
  if (info == 0 || info == abi::predefined().info_null) return std::nullopt;
  std::array<char, 8> value{};
  int found = 0;
  Info_get(info, key, value.size() - 1, value.data(), &found);
  return found != 0 ? std::optional(std::string_view(value.data()) == "true") : std::nullopt;
}

inline int world_rank(abi::Handle comm, int rank) {
  if (comm == abi::predefined().comm_world) return rank;
  abi::HandleSlot group;
  abi::HandleSlot world;
  Comm_group(comm, group.address());
  Comm_group(abi::predefined().comm_world, world.address());
  int in_world = 0;
  Group_translate_ranks(group.get(), 1, &rank, world.get(), &in_world);
  Group_free(group.address());
  Group_free(world.address());
  return in_world;
}

// Only to be compared, since its reference is given back.
inline abi::Handle error_handler_of(abi::Handle object, const abi::Function& get = Comm_get_errhandler) {
  abi::HandleSlot handler;
  if (get(object, handler.address()) != abi::success) return 0;
  const abi::Handle handle = handler.get();
  Errhandler_free(handler.address());
  return handle;
}

inline std::int64_t bytes_in(const void* status) {
  std::int64_t bytes = 0;
  Get_elements_x(status, abi::predefined().byte_type, &bytes);
  return bytes;
}

inline bool was_cancelled(const void* status) {
  int cancelled = 0;
  Test_cancelled(status, &cancelled);
  return cancelled != 0;
}

inline int class_of(int code) {
  int error_class = code;
  if (code != abi::success) Error_class(code, &error_class);
  return error_class;
}

}  // namespace mpimedic::pmpi
