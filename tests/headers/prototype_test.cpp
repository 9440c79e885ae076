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
                                      {at.flag, "int*"}}) {
      EXPECT_TRUE(index == none || contains(parameters[index], type)) << type;
    }
  }
  EXPECT_GT(rows_seen, 150);
}

}  // namespace
}  // namespace mpimedic::guard
