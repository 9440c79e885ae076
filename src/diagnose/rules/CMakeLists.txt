find_package(PkgConfig REQUIRED)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET GLOBAL re2)
find_package(tomlplusplus REQUIRED)

file(GLOB rule_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/rules/*.toml)
add_custom_command(OUTPUT built_in.cpp
  COMMAND ${CMAKE_COMMAND} -DRULES=${PROJECT_SOURCE_DIR}/rules -DOUTPUT=built_in.cpp
          -P ${CMAKE_CURRENT_SOURCE_DIR}/EmbedRules.cmake
  DEPENDS ${rule_files} EmbedRules.cmake
  VERBATIM)

add_library(diagnose_rules STATIC
  ${CMAKE_CURRENT_BINARY_DIR}/built_in.cpp
  entry.cpp
  fixes.cpp
  message_text.cpp
  pattern.cpp
  pattern_filter.cpp
  rule_book.cpp
  rules.cpp
  setup.cpp)
target_link_libraries(diagnose_rules PRIVATE fmt::fmt PkgConfig::RE2 tomlplusplus::tomlplusplus)
