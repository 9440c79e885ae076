// Holds the call table against the prototypes in a real mpi.h, preprocessed into the file
// $PREPROCESSED_MPI_H.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "guard/table/table.hpp"

namespace mpimedic::guard {
namespace {

using Parameters = std::vector<std::string>;

bool contains(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

// Each parameter without its spaces.
Parameters split(std::string list) {
  std::erase_if(list, [](char letter) { return letter == ' ' || letter == '\n' || letter == '\t'; });
  Parameters parameters;
  std::istringstream stream(list);
  for (std::string parameter; std::getline(stream, parameter, ',');) {
    if (parameter != "void") parameters.push_back(parameter);
  }
  return parameters;
}

std::map<std::string, Parameters> read_prototypes() {
  const char* path = std::getenv("PREPROCESSED_MPI_H");
  std::ifstream header(path != nullptr ? path : "");
  std::map<std::string, Parameters> prototypes;
  for (std::string statement; std::getline(header, statement, ';');) {
    const std::size_t name = statement.find("int MPI_");
    const std::size_t open = statement.find('(', name);
    if (open == std::string::npos || contains(statement, "typedef")) continue;
    prototypes[split(statement.substr(name + 4, open - name - 4)).at(0)] =
        split(statement.substr(open + 1, statement.find(')', open) - open - 1));
  }
  return prototypes;
}

const Call* row_for(const std::string& name) {
  const auto* row =
      std::find_if(calls.begin(), calls.end(), [&](const Call& call) { return call.name == name; });
  return row != calls.end() ? row : nullptr;
}

// Their void* is an attribute, a callback's state, a host result, or an address that MPI never follows.
bool takes_no_data(const std::string& name) {
  const auto parts = {
      "MPI_T_",   "_keyval",      "Keyval_",          "_attr",          "Attr_",          "_FN",
      "MPI_Abi_", "Grequest_",    "_datarep",         "Get_address",    "MPI_Address",    "Alloc_mem",
      "Free_mem", "Win_allocate", "Win_shared_query", "MPI_Win_detach", "_detach_buffer", "Buffer_detach"};
  return std::any_of(parts.begin(), parts.end(), [&](const char* part) { return contains(name, part); });
}

// The standard's local functions, which never wait for another process. A * stands for any end.
bool is_local(const std::string& name) {
  std::istringstream patterns(
      "T_* Aint_* Abi_* Type_* Group_* Info_* Status_* Op_* Errhandler_* Error_* Add_error_* Remove_error_* "
      "Attr_* "
      "Keyval_* Get_address Get_count* Get_elements* Get_hw_resource_info Get_library_version "
      "Get_processor_name Get_version Address Alloc_mem Free_mem Initialized Finalized Is_thread_main "
      "Query_thread Pcontrol Open_port Close_port Pack_size* Pack_external_size* Register_datarep* "
      "Grequest_complete Test_cancelled Topo_test Dims_create Cart_coords Cart_get Cart_map Cart_rank "
      "Cart_shift Cartdim_get Graph_get Graph_map Graph_neighbors* Graphdims_get Dist_graph_neighbors* "
      "Comm_compare Comm_get_info Comm_get_parent Comm_group Comm_rank Comm_remote_* Comm_size "
      "Comm_test_inter File_get_amode File_get_atomicity File_get_byte_offset File_get_group File_get_info "
      "File_get_position File_get_type_extent* File_get_view File_seek Win_get_group Win_get_info "
      "Win_shared_query* Session_init Session_get_* Session_set_info");
  for (std::string pattern; patterns >> pattern;) {
    const bool is_start = pattern.ends_with('*');
    const std::string own = "MPI_" + pattern.substr(0, pattern.find('*'));
    if (is_start ? name.starts_with(own) : name == own) return true;
  }
  const auto ends = {"_c2f", "_toint", "_errhandler", "_keyval", "_attr", "_get_name", "_set_name", "_FN"};
  return std::any_of(ends.begin(), ends.end(), [&](const char* end) { return name.ends_with(end); });
}

bool is_wide(const std::string& parameter) {
  return contains(parameter, "MPI_Count") || contains(parameter, "MPI_Aint");
}

bool is_pointer(const std::string& parameter) { return contains(parameter, "*") || contains(parameter, "["); }

void expect_buffer_matches(const Buffer& buffer, const Parameters& parameters) {
  EXPECT_TRUE(contains(parameters[buffer.pointer], "void*"));
  if (buffer.access != Access::read) {
    EXPECT_FALSE(contains(parameters[buffer.pointer], "const"));
  }
  if (buffer.count != none) {
    EXPECT_EQ(is_wide(parameters[buffer.count]), buffer.wide_count);
    EXPECT_EQ(is_pointer(parameters[buffer.count]), buffer.count_per_block);
  }
  if (buffer.type != none) {
    EXPECT_TRUE(contains(parameters[buffer.type], "MPI_Datatype"));
    EXPECT_EQ(is_pointer(parameters[buffer.type]), buffer.type_per_block);
  }
  if (buffer.displacements != none) {
    EXPECT_EQ(is_wide(parameters[buffer.displacements]), buffer.wide_displacements);
  }
}

TEST(CallTable, HasEveryBufferOfEveryFunction) {
  int buffers_seen = 0;
  for (const auto& [name, parameters] : read_prototypes()) {
    for (std::size_t i = 0; i < parameters.size() && !takes_no_data(name); ++i) {
      if (!contains(parameters[i], "void*")) continue;
      ++buffers_seen;
      const Call* row = row_for(name);
      const auto describes_it = [&](const Buffer& buffer) { return buffer.pointer == static_cast<Index>(i); };
      EXPECT_TRUE(row != nullptr &&
                  (row->kind == Kind::split_end || std::ranges::any_of(row->buffers(), describes_it)))
          << name << ": " << parameters[i];
    }
  }
  EXPECT_GT(buffers_seen, 150);
}

// A rank in any other would seem to be outside MPI.
TEST(CallTable, HasEveryFunctionThatCanWait) {
  const auto prototypes = read_prototypes();
  for (const auto& [name, parameters] : prototypes)
    EXPECT_TRUE(row_for(name) != nullptr || is_local(name)) << name << " needs a row, or is local";
  EXPECT_TRUE(prototypes.contains("MPI_File_set_size"));
}

TEST(CallTable, AgreesWithThePrototypes) {
  int rows_seen = 0;
  for (const auto& [name, parameters] : read_prototypes()) {
    const Call* row = row_for(name);
    if (row == nullptr) continue;
    ++rows_seen;
    SCOPED_TRACE(name);
    ASSERT_EQ(parameters.size(), static_cast<std::size_t>(row->arity));
    for (const Buffer& buffer : row->buffers()) expect_buffer_matches(buffer, parameters);
    const Roles& at = row->at;
    for (const auto& [index, type] : {std::pair{at.comm, "MPI_Comm"},
                                      {at.win, "MPI_Win"},
                                      {at.fh, "MPI_File"},
                                      {at.op, "MPI_Op"},
                                      {at.info, "MPI_Info"},
                                      {at.status, "MPI_Status"},
                                      {at.statuses, "MPI_Status"},
                                      {at.request, "Request*"},
                                      {at.requests, "MPI_Request"},
                                      {at.polled, "MPI_Request"},
                                      {at.message, "MPI_Message*"},
                                      {at.new_fh, "MPI_File*"},
                                      {at.new_win, "MPI_Win*"},
                                      {at.flag, "int*"}}) {
      EXPECT_TRUE(index == none || contains(parameters[index], type)) << type;
    }
  }
  EXPECT_GT(rows_seen, 150);
}

}  // namespace
}  // namespace mpimedic::guard
