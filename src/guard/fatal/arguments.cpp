#include "guard/fatal/arguments.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cinttypes>

#include "abi/names.hpp"
#include "guard/ledger/objects.hpp"

namespace mpimedic::guard::fatal {
namespace {

bool has_abi(const abi::Abi& abi) { return &abi::constants() == &abi; }

const abi::BasicType* basic_type(Handle type) {
  Dl_info object{};
  if (has_abi(abi::open_mpi) && (dladdr(reinterpret_cast<void*>(type), &object) == 0 ||
                                 object.dli_saddr != reinterpret_cast<void*>(type)))
    return nullptr;
  const auto* found = std::ranges::find_if(abi::basic_types, [&](const abi::BasicType& known) {
    if (has_abi(abi::open_mpi)) return object.dli_sname != nullptr && known.open_mpi == object.dli_sname;
    return type == (has_abi(abi::mpich) ? known.mpich : known.standard);
  });
  return found != abi::basic_types.end() ? found : nullptr;
}

Line handle_text(Handle handle) {
  const abi::Predefined<Handle>& known = abi::predefined();
  if (const abi::BasicType* type = basic_type(handle)) return Line("%s", type->name);
  if (const char* name = abi::name_of_operation(handle)) return Line("%s", name);
  for (const auto& [value, name] : {std::pair{known.comm_world, "MPI_COMM_WORLD"},
                                    {known.comm_self, "MPI_COMM_SELF"},
                                    {known.comm_null, "MPI_COMM_NULL"},
                                    {known.datatype_null, "MPI_DATATYPE_NULL"}}) {
    if (handle == value) return Line("%s", name);
  }
  return Line("%#" PRIxPTR, abi::constants().handle_size == 4 ? handle & 0xffffffff : handle);
}

// Empty for an argument that is left out.
Line value_text(const Call& call, Index index, Word word) {
  const std::string_view name = call.parameter(index);
  const auto is_any_of = [name](std::initializer_list<std::string_view> ends) {
    return std::ranges::any_of(ends, [name](std::string_view end) { return name.ends_with(end); });
  };
  const auto number = static_cast<int>(word);
  if (std::ranges::count(call.buffers(), index, &Buffer::pointer) > 0) {
    if (word == abi::constants().in_place) return Line("MPI_IN_PLACE");
    return word == 0 ? Line("NULL") : Line("%#" PRIxPTR, word);
  }
  if (index == call.at.comm || index == call.at.op || is_any_of({"datatype", "sendtype", "recvtype"}))
    return handle_text(abi::to_handle(word));
  if (index == call.at.source && number == abi::constants().any_source) return Line("MPI_ANY_SOURCE");
  if (index == call.at.receive_tag && call.at.source != none && number == abi::constants().any_tag)
    return Line("MPI_ANY_TAG");
  if ((index == call.at.source || index == call.at.dest) && number == abi::constants().proc_null)
    return Line("MPI_PROC_NULL");
  // Theirs are the addresses of results.
  if ((call.kind == Kind::completion && index != call.at.count) || call.kind == Kind::watched) return {};
  if (is_any_of({"offset", "target_disp"}) || (call.large && is_any_of({"count"})) ||
      (name == "size" && call.kind != Kind::buffer_attach))
    return Line("%" PRIdPTR, word);
  if (is_any_of({"count", "size", "dest", "source", "tag", "root", "rank", "leader", "color", "key", "ndims",
                 "disp_unit", "amode"}))
    return Line("%d", number);
  return {};
}

}  // namespace

Line arguments_text(const Call& call, const Arguments& arguments) {
  Line text;
  for (Index index = 0; index < call.arity; ++index) {
    const Line value = value_text(call, index, arguments[index]);
    const std::string_view name = call.parameter(index);
    if (*value.c_str() == '\0') continue;
    text = Line("%s%s%.*s=%s", text.c_str(), *text.c_str() != '\0' ? ", " : "", static_cast<int>(name.size()),
                name.data(), value.c_str());
  }
  return text;
}

const char* error_name(int code) {
  // MPICH keeps more in the upper bits, also behind the standard ABI.
  const int error_class = has_abi(abi::open_mpi) ? code : code & 0x7f;
  for (const abi::ErrorClass& known : abi::error_classes) {
    if (error_class == (has_abi(abi::mpich)      ? known.mpich
                        : has_abi(abi::open_mpi) ? known.open_mpi
                                                 : known.standard))
      return known.name;
  }
  return "";
}

event::Elements elements_of(std::int64_t count, Handle type) {
  const abi::BasicType* basic = basic_type(type);
  const std::optional<std::int64_t> size = basic != nullptr ? basic->size : ledger::committed_size(type);
  event::Elements elements{.count = count, .type = basic != nullptr ? basic->name : ""};
  if (std::int64_t bytes = 0; size && !__builtin_mul_overflow(*size, count, &bytes)) elements.bytes = bytes;
  return elements;
}

}  // namespace mpimedic::guard::fatal
