#include "launch/watch/site_lookup.hpp"

#include <filesystem>
#include <map>

#include "diagnose/stack/source_location.hpp"
#include "launch/system/text.hpp"

namespace mpimedic::launch {
namespace {

std::string look_up(const std::string& site) {
  constexpr std::string_view separator = "+0x";
  const std::size_t end = site.rfind(separator);
  if (end == std::string::npos) return site;
  const std::string file = site.substr(0, end);
  const auto address = parse_number<std::uint64_t>(std::string_view(site).substr(end + separator.size()), 16);
  std::error_code ignored;
  if (!address || !std::filesystem::is_regular_file(file, ignored)) return site;
  return diagnose::source_location(file, *address).value_or(site);
}

}  // namespace

diagnose::SiteLookup local_site_lookup() {
  return [known = std::map<std::string, std::string>()](const std::string& site) mutable {
    const auto [entry, is_new] = known.try_emplace(site);
    if (is_new) entry->second = look_up(site);
    return entry->second;
  };
}

}  // namespace mpimedic::launch
