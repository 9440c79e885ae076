#include "cli/explain_unpack.hpp"

#include <archive.h>
#include <dlfcn.h>
#define ZLIB_CONST
#include <zlib.h>

#include <memory>
#include <utility>
#include <vector>

#include "record/text.hpp"

namespace mpimedic::cli {
namespace {

using Deliver = std::function<void(std::string_view)>;

constexpr std::string_view gzip_magic = "\x1f\x8b\x08";
constexpr unsigned text_block_size = 64U << 10;

struct Blocks {
  std::string_view start;
  const std::function<std::string_view()>& more;

  std::string_view next() { return start.empty() ? more() : std::exchange(start, {}); }
};

// A job that writes through gzip leaves it cut short when it dies. libarchive and gzread would then drop the
// last lines, which matter most.
void unpack_gzip(Blocks blocks, const Deliver& deliver) {
  constexpr int gzip_only = 16;
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + gzip_only) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ending(&stream, inflateEnd);
  std::vector<char> text(text_block_size);
  for (std::string_view bytes = blocks.next(); !bytes.empty(); bytes = blocks.next()) {
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream.avail_in = static_cast<uInt>(bytes.size());
    do {
      // Tapes and some file systems pad the last member with zeros.
      for (; stream.total_in == 0 && stream.avail_in > 0 && *stream.next_in == 0; --stream.avail_in)
        ++stream.next_in;
      stream.next_out = reinterpret_cast<Bytef*>(text.data());
      stream.avail_out = text_block_size;
      const int result = inflate(&stream, Z_NO_FLUSH);
      deliver({text.data(), text_block_size - stream.avail_out});
      if (result != Z_OK && result != Z_BUF_ERROR && result != Z_STREAM_END)
        throw BadData("the gzip data is damaged");
      if (result == Z_STREAM_END) inflateReset(&stream);
    } while (stream.avail_in > 0 || stream.avail_out == 0);
  }
  if (stream.total_in > 0) throw BadData("the gzip data is cut short");
}

// Every rank starts through this command, and should not have to load libarchive and all that it needs.
void* libarchive_function(const char* name) {
  static void* const library = dlopen("libarchive.so.13", RTLD_NOW | RTLD_LOCAL);
  void* const function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr)
    throw BadData("unpacking it needs libarchive, which is not installed; unpack it and give the text");
  return function;
}

#define LIBARCHIVE(name) reinterpret_cast<decltype(&(name))>(libarchive_function(#name))

void unpack_with_libarchive(Blocks blocks, const Deliver& deliver) {
  const std::unique_ptr<archive, int (*)(archive*)> reader(LIBARCHIVE(archive_read_new)(),
                                                           LIBARCHIVE(archive_read_free));
  // Some of its other filters would start programs.
  for (const auto support :
       {LIBARCHIVE(archive_read_support_filter_xz), LIBARCHIVE(archive_read_support_filter_zstd),
        LIBARCHIVE(archive_read_support_filter_bzip2), LIBARCHIVE(archive_read_support_filter_lz4)})
    support(reader.get());
  LIBARCHIVE(archive_read_support_format_raw)(reader.get());
  LIBARCHIVE(archive_read_support_format_empty)(reader.get());
  const auto read_block = [](archive* /*reader*/, void* source, const void** data) {
    const std::string_view bytes = static_cast<Blocks*>(source)->next();
    *data = bytes.data();
    return static_cast<la_ssize_t>(bytes.size());
  };
  int result = LIBARCHIVE(archive_read_open)(reader.get(), &blocks, nullptr, read_block, nullptr);
  if (archive_entry* entry = nullptr; result == ARCHIVE_OK)
    result = LIBARCHIVE(archive_read_next_header)(reader.get(), &entry);
  const auto read_text = LIBARCHIVE(archive_read_data_block);
  while (result == ARCHIVE_OK) {
    const void* text = nullptr;
    std::size_t size = 0;
    la_int64_t offset = 0;
    result = read_text(reader.get(), &text, &size, &offset);
    if (result == ARCHIVE_OK) deliver({static_cast<const char*>(text), size});
  }
  if (result != ARCHIVE_EOF) throw BadData("the packed data is cut short or damaged");
}

}  // namespace

bool is_packed(std::string_view start) {
  if (start.starts_with("BZh")) return start.size() > 3 && start[3] >= '1' && start[3] <= '9';
  // gzip, xz, zstd, the frame that pzstd puts first, and lz4.
  return record::starts_with_any(
      start, {gzip_magic, "\3757zXZ", "\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18", "\x04\x22\x4d\x18"});
}

void unpack(std::string_view start, const std::function<std::string_view()>& more, const Deliver& deliver) {
  (start.starts_with(gzip_magic) ? unpack_gzip : unpack_with_libarchive)({start, more}, deliver);
}

}  // namespace mpimedic::cli
