#include "launch/link/datagram.hpp"

#include <endian.h>
#include <sodium.h>

#include <cstring>

#include "launch/system/failure.hpp"

namespace mpimedic::launch {
namespace {

using DatagramHeader = std::array<std::uint64_t, 6>;

// This cipher's nonce is long enough to be chosen at random.
constexpr std::size_t nonce_size = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES;
constexpr std::size_t seal_size = nonce_size + crypto_aead_xchacha20poly1305_ietf_ABYTES;
static_assert(sizeof(LinkKey) == crypto_aead_xchacha20poly1305_ietf_KEYBYTES);
static_assert(seal_size + sizeof(DatagramHeader) + Datagram::most_payload <= Datagram::most_bytes);

void start_sodium() {
  static const bool has_started = sodium_init() >= 0;
  if (!has_started) throw Failure("cannot start libsodium");
}

unsigned char* bytes_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

}  // namespace

LinkKey new_link_key() {
  start_sodium();
  LinkKey key{};
  crypto_aead_xchacha20poly1305_ietf_keygen(key.data());
  return key;
}

std::uint64_t random_number() {
  start_sodium();
  std::uint64_t number = 0;
  randombytes_buf(&number, sizeof number);
  return number;
}

std::string seal(const Datagram& datagram, Direction direction, const LinkKey& key) {
  start_sodium();
  DatagramHeader header{datagram.keeper,   datagram.offset,   datagram.oldest,
                        datagram.question, datagram.answered, datagram.is_farewell ? 1U : 0U};
  for (std::uint64_t& number : header) number = htole64(number);
  std::string plain = std::string(reinterpret_cast<const char*>(&header), sizeof header) + datagram.payload;

  std::string sealed(seal_size + plain.size(), '\0');
  const auto way = static_cast<unsigned char>(direction);
  randombytes_buf(sealed.data(), nonce_size);
  crypto_aead_xchacha20poly1305_ietf_encrypt(bytes_of(sealed) + nonce_size, nullptr, bytes_of(plain),
                                             plain.size(), &way, 1, nullptr, bytes_of(sealed), key.data());
  return sealed;
}

std::optional<Datagram> unseal(std::string_view bytes, Direction direction, const LinkKey& key) {
  start_sodium();
  DatagramHeader header{};
  if (bytes.size() < seal_size + sizeof header || bytes.size() > Datagram::most_bytes) return std::nullopt;
  std::string plain(bytes.size() - seal_size, '\0');
  const auto* nonce = reinterpret_cast<const unsigned char*>(bytes.data());
  const auto way = static_cast<unsigned char>(direction);
  if (crypto_aead_xchacha20poly1305_ietf_decrypt(bytes_of(plain), nullptr, nullptr, nonce + nonce_size,
                                                 bytes.size() - nonce_size, &way, 1, nonce, key.data()) != 0)
    return std::nullopt;

  std::memcpy(&header, plain.data(), sizeof header);
  for (std::uint64_t& number : header) number = le64toh(number);
  const auto [keeper, offset, oldest, question, answered, is_farewell] = header;
  return Datagram{keeper, offset, oldest, question, answered, is_farewell != 0, plain.substr(sizeof header)};
}

}  // namespace mpimedic::launch
