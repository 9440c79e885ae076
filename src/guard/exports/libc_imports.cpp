#include "guard/exports/libc_imports.hpp"

#include <stdio_ext.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "guard/exports/export_list.hpp"
#include "guard/fatal/last_output.hpp"
#include "guard/fatal/leaving.hpp"
#include "guard/fatal/memory_limit.hpp"
#include "guard/fatal/mpi_error.hpp"
#include "guard/usage/no_room.hpp"

namespace mpimedic::guard {
namespace {

// clang-format off
#define MPIMEDIC_IMPORTS(X) \
  X(write) X(writev) X(fwrite) X(fwrite_unlocked) X(fputs) X(fputs_unlocked) X(puts) X(fputc) X(putc) X(putchar) \
  X(printf) X(fprintf) X(vprintf) X(vfprintf) X(__printf_chk) X(__fprintf_chk) X(__vprintf_chk) X(__vfprintf_chk) \
  X(pwrite) X(pwrite64) X(fflush) X(fclose) \
  X(perror) X(err) X(errx) X(verr) X(verrx) X(_exit) X(_Exit) \
  X(malloc) X(calloc) X(realloc) X(aligned_alloc) X(memalign) X(posix_memalign)
// clang-format on

#define AS_ENUMERATOR(name) to_##name,
#define AS_NAME(name) abi::SymbolName(#name),
// NOLINTNEXTLINE(bugprone-reserved-identifier): glibc's names
enum Import : std::uint8_t { MPIMEDIC_IMPORTS(AS_ENUMERATOR) import_count };
constexpr std::array<abi::SymbolName, import_count> import_names{MPIMEDIC_IMPORTS(AS_NAME)};

// What the loader binds each name to. A call by name could come back here, by way of the program's own table.
constinit std::array<void*, import_count> bound{};
constinit std::uint64_t first_objects = 0;

template <class Result, class... Parameters>
Result call_bound(Import name, Parameters... arguments) {
  return reinterpret_cast<Result (*)(Parameters...)>(bound[name])(arguments...);
}

using Listener = void(int descriptor, std::string_view text);

void listen_to_library(int descriptor, std::string_view text) {
  if (descriptor == STDERR_FILENO) fatal::note_library_output(text);
}

// 0 for any other stream.
int descriptor_of(const FILE* stream) {
  return stream == stdout ? STDOUT_FILENO : stream == stderr ? STDERR_FILENO : 0;
}

bool is_standard(int descriptor) { return descriptor == STDOUT_FILENO || descriptor == STDERR_FILENO; }

template <class Result>
Result checked(Result result, int descriptor) {
  if (result < 0) usage::note_failed_write(descriptor);
  return result;
}

template <class Result>
Result checked(Result result, FILE* stream) {
  if (result < 0 && stream != nullptr) usage::note_failed_write(stream->_fileno);
  return result;
}

template <Import name>
ssize_t write_at(int descriptor, const char* bytes, std::size_t size, off_t offset) {
  return checked(call_bound<ssize_t>(name, descriptor, bytes, size, offset), descriptor);
}

int flush_stream(FILE* stream) { return checked(call_bound<int>(to_fflush, stream), stream); }

// The file's name is gone once it is closed, so the last bytes are written first.
int close_stream(FILE* stream) {
  const bool has_failed = __fpending(stream) > 0 && __fwriting(stream) != 0 && flush_stream(stream) != 0;
  const int error = errno;
  const int result = call_bound<int>(to_fclose, stream);
  if (has_failed) errno = error;
  return has_failed ? EOF : result;
}

// Each does what the program has asked for first, and leaves `errno` as that did.
template <Listener& listen>
struct Output {
  static ssize_t write(int descriptor, const char* bytes, std::size_t size) {
    const auto written = checked(call_bound<ssize_t>(to_write, descriptor, bytes, size), descriptor);
    if (written > 0 && is_standard(descriptor))
      listen(descriptor, {bytes, static_cast<std::size_t>(written)});
    return written;
  }

  static ssize_t writev(int descriptor, const iovec* parts, int count) {
    const auto written = checked(call_bound<ssize_t>(to_writev, descriptor, parts, count), descriptor);
    for (std::size_t left = written > 0 && is_standard(descriptor) ? written : 0; left > 0; ++parts) {
      const std::size_t size = std::min(left, parts->iov_len);
      listen(descriptor, {static_cast<const char*>(parts->iov_base), size});
      left -= size;
    }
    return written;
  }

  template <Import name>
  static std::size_t fwrite(const char* bytes, std::size_t size, std::size_t count, FILE* stream) {
    const auto written = call_bound<std::size_t>(name, bytes, size, count, stream);
    if (written < count && size > 0) checked(EOF, stream);
    if (const int descriptor = descriptor_of(stream)) listen(descriptor, {bytes, size * written});
    return written;
  }

  template <Import name>
  static int fputs(const char* text, FILE* stream) {
    const int result = checked(call_bound<int>(name, text, stream), stream);
    if (const int descriptor = descriptor_of(stream)) listen(descriptor, text);
    return result;
  }

  static int puts(const char* text) {
    const int result = checked(call_bound<int>(to_puts, text), stdout);
    listen(STDOUT_FILENO, text);
    listen(STDOUT_FILENO, "\n");
    return result;
  }

  // Only the end of a line, so that output by the byte stays fast.
  template <Import name>
  static int fputc(int letter, FILE* stream) {
    const int result = checked(call_bound<int>(name, letter, stream), stream);
    if (letter == '\n' && descriptor_of(stream) != 0) listen(descriptor_of(stream), "\n");
    return result;
  }

  static int putchar(int letter) { return fputc<to_putc>(letter, stdout); }

  [[gnu::noinline]] static void format_again(int descriptor, int error, const char* format,
                                             std::va_list values) {
    const int saved_errno = std::exchange(errno, error);  // for %m
    std::array<char, 1024> text;
    const int size = std::vsnprintf(text.data(), text.size(), format, values);
    if (size >= std::ssize(text)) text.back() = '\n';
    if (size > 0) listen(descriptor, {text.data(), std::min<std::size_t>(size, text.size())});
    errno = saved_errno;
  }

  // The text is taken from the stream's buffer. It is formatted a second time only after a flush, which has
  // cost far more.
  static int print(FILE* stream, const int* check, const char* format, std::va_list values) {
    const auto forward = [&] {
      return checked(check != nullptr ? call_bound<int>(to___vfprintf_chk, stream, *check, format, values)
                                      : call_bound<int>(to_vfprintf, stream, format, values),
                     stream);
    };
    const int descriptor = descriptor_of(stream);
    if (descriptor == 0) return forward();
    std::va_list again;
    va_copy(again, values);
    const int error = errno;
    const char* start = stream->_IO_write_ptr;
    const int size = forward();
    if (size > 0 && start >= stream->_IO_buf_base && stream->_IO_write_ptr - start == size) {
      listen(descriptor, {start, static_cast<std::size_t>(size)});
    } else if (size > 0) {
      format_again(descriptor, error, format, again);
    }
    va_end(again);
    return size;
  }

  static int vfprintf(FILE* stream, const char* format, std::va_list values) {
    return print(stream, nullptr, format, values);
  }
  static int vfprintf_chk(FILE* stream, int check, const char* format, std::va_list values) {
    return print(stream, &check, format, values);
  }
  static int vprintf(const char* format, std::va_list values) {
    return print(stdout, nullptr, format, values);
  }
  static int vprintf_chk(int check, const char* format, std::va_list values) {
    return print(stdout, &check, format, values);
  }

#define PRINT_REST(stream, check)                        \
  std::va_list values;                                   \
  va_start(values, format);                              \
  const int size = print(stream, check, format, values); \
  va_end(values);                                        \
  return size

  static int printf(const char* format, ...) { PRINT_REST(stdout, nullptr); }
  static int fprintf(FILE* stream, const char* format, ...) { PRINT_REST(stream, nullptr); }
  static int printf_chk(int check, const char* format, ...) { PRINT_REST(stdout, &check); }
  static int fprintf_chk(FILE* stream, int check, const char* format, ...) { PRINT_REST(stream, &check); }
#undef PRINT_REST

  __attribute__((format(printf, 2, 3))) static void note_error(int error, const char* format, ...) {
    std::va_list values;
    va_start(values, format);
    format_again(STDERR_FILENO, error, format, values);
    va_end(values);
  }

  static void perror(const char* text) {
    const int error = errno;
    call_bound<void>(to_perror, text);
    note_error(error, "%s: %m\n", text != nullptr ? text : "error");
  }

  // These do not return.
  template <Import name>
  static void err(int status, const char* format, ...) {
    std::va_list values;
    va_start(values, format);
    if (format != nullptr) format_again(STDERR_FILENO, errno, format, values);
    va_end(values);
    if (name == to_verr) note_error(errno, ": %m\n");
    va_start(values, format);
    call_bound<void>(name, status, format, values);
    va_end(values);
  }

  static void* function_for(Import name) {
    const auto address = [](auto* function) { return reinterpret_cast<void*>(function); };
    switch (name) {
      case to_write: return address(write);
      case to_writev: return address(writev);
      case to_fwrite: return address(fwrite<to_fwrite>);
      case to_fwrite_unlocked: return address(fwrite<to_fwrite_unlocked>);
      case to_fputs: return address(fputs<to_fputs>);
      case to_fputs_unlocked: return address(fputs<to_fputs_unlocked>);
      case to_puts: return address(puts);
      case to_fputc: return address(fputc<to_fputc>);
      case to_putc: return address(fputc<to_putc>);
      case to_putchar: return address(putchar);
      case to_printf: return address(printf);
      case to_fprintf: return address(fprintf);
      case to_vprintf: return address(vprintf);
      case to_vfprintf: return address(vfprintf);
      case to___printf_chk: return address(printf_chk);
      case to___fprintf_chk: return address(fprintf_chk);
      case to___vprintf_chk: return address(vprintf_chk);
      case to___vfprintf_chk: return address(vfprintf_chk);
      case to_pwrite: return address(write_at<to_pwrite>);
      case to_pwrite64: return address(write_at<to_pwrite64>);
      case to_fflush: return address(flush_stream);
      case to_fclose: return address(close_stream);
      case to_perror: return address(perror);
      case to_err: return address(err<to_verr>);
      case to_errx: return address(err<to_verrx>);
      default: return nullptr;
    }
  }
};

void exit_at_once(int status) {
  fatal::before_immediate_exit(status);
  call_bound<void>(to__exit, status);
}

// The size is the last parameter, or for calloc the product of both.
template <Import name, class... Parameters>
void* allocate(Parameters... arguments) {
  void* block = call_bound<void*>(name, arguments...);
  std::size_t bytes = std::get<sizeof...(arguments) - 1>(std::tuple(arguments...));
  if constexpr (name == to_calloc) {
    if (__builtin_mul_overflow(arguments..., &bytes)) bytes = SIZE_MAX;
  }
  if (block != nullptr || errno == ENOMEM) fatal::note_allocation(bytes, block != nullptr);
  return block;
}

int allocate_aligned(void** block, std::size_t alignment, std::size_t bytes) {
  const int error = call_bound<int>(to_posix_memalign, block, alignment, bytes);
  if (error == 0 || error == ENOMEM) fatal::note_allocation(bytes, error == 0);
  return error;
}

void* allocator_for(Import name) {
  const auto address = [](auto* function) { return reinterpret_cast<void*>(function); };
  switch (name) {
    case to_malloc: return address(allocate<to_malloc, std::size_t>);
    case to_calloc: return address(allocate<to_calloc, std::size_t, std::size_t>);
    case to_realloc: return address(allocate<to_realloc, void*, std::size_t>);
    case to_aligned_alloc: return address(allocate<to_aligned_alloc, std::size_t, std::size_t>);
    case to_memalign: return address(allocate<to_memalign, std::size_t, std::size_t>);
    case to_posix_memalign: return address(allocate_aligned);
    default: return nullptr;
  }
}

// False unless each is a plain function.
bool find_bindings() {
  bool are_plain = true;
  abi::visit_objects([&](const dl_phdr_info& info) {
    const abi::LoadedObject object(info);
    for (std::size_t name = 0; name < import_count; ++name) {
      const Elf64_Sym* symbol = bound[name] == nullptr ? object.find(import_names[name]) : nullptr;
      if (symbol == nullptr) continue;
      bound[name] = object.address_of(*symbol);
      are_plain = are_plain && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
    }
    return true;
  });
  return are_plain && std::ranges::count(bound, nullptr) == 0;
}

// `import_count` if there is none.
Import import_named(const abi::SymbolName& wanted) {
  const auto* found = std::ranges::find_if(import_names, [&](const abi::SymbolName& name) {
    return name.hash == wanted.hash && std::strcmp(name.text, wanted.text) == 0;
  });
  return static_cast<Import>(found - import_names.begin());
}

void* listener_for(Import name, bool is_library) {
  if (is_library) return Output<listen_to_library>::function_for(name);
  return name == to__exit || name == to__Exit ? reinterpret_cast<void*>(exit_at_once)
                                              : Output<fatal::note_output>::function_for(name);
}

void listen_to(const abi::LoadedObject& object, bool came_with_program) {
  static const bool has_memory_limit = fatal::memory_limit().limit != 0;
  const bool is_library = is_mpi(object);
  // One that stands in for these functions may use one for another.
  const auto is_its_own = [&](const abi::SymbolName& name) { return object.defines(name); };
  const bool hears_output = (is_library || run_id() != nullptr) &&
                            std::none_of(import_names.begin(), &import_names[to_malloc], is_its_own);
  const bool hears_allocations =
      has_memory_limit && std::none_of(&import_names[to_malloc], import_names.end(), is_its_own);
  if (object.contains(&exported) || (!hears_output && !hears_allocations)) return;

  object.for_each_reference([&](const Elf64_Sym& symbol, void** slot) {
    void* now = __atomic_load_n(slot, __ATOMIC_RELAXED);
    const bool is_lazy = object.contains(now);
    if (symbol.st_shndx != SHN_UNDEF || (!is_lazy && std::ranges::count(bound, now) == 0)) return;
    const Import name = import_named(abi::SymbolName(object.name_of(symbol)));
    if (name == import_count || (!is_lazy && now != bound[name])) return;

    void* function = nullptr;
    if (name >= to_malloc) {
      // A plugin may yet be bound to an allocator of its own, whose `free` it would then use.
      if (hears_allocations && (!is_lazy || came_with_program)) function = allocator_for(name);
    } else if (hears_output) {
      function = listener_for(name, is_library);
    }
    if (function != nullptr)
      object.edit(slot, slot + 1, [&] { __atomic_store_n(slot, function, __ATOMIC_RELEASE); });
  });
}

std::uint64_t object_count() {
  std::uint64_t count = 0;
  abi::visit_objects([&](const dl_phdr_info& /*object*/) { return ++count != 0; });
  return count;
}

}  // namespace

void note_first_objects() { first_objects = object_count(); }

void listen_to_imports(std::uint64_t count) {
  static constinit std::optional<bool> can_listen;
  if (!can_listen) count = UINT64_MAX;
  if (!can_listen) can_listen = find_bindings();
  if (!*can_listen || count == 0) return;
  const std::uint64_t all = object_count();
  std::uint64_t index = 0;
  abi::visit_objects([&](const dl_phdr_info& info) {
    if (all - index <= count) listen_to(abi::LoadedObject(info), index < first_objects);
    return ++index != 0;
  });
}

}  // namespace mpimedic::guard
