find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)

file(READ modes/switches.toml switches)
file(READ ctest/WrapTests.cmake wrap_tests)
file(READ write/page.css page_style)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS modes/switches.toml ctest/WrapTests.cmake write/page.css)
configure_file(embedded.cpp.in embedded.cpp @ONLY)

add_library(suite STATIC
  ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp
  files.cpp
  mode_run.cpp
  suite.cpp
  compare/comparison.cpp
  compare/judge.cpp
  compare/speed.cpp
  ctest/ctest_folder.cpp
  ctest/ctest_log.cpp
  ctest/ctest_options.cpp
  ctest/ctest_process.cpp
  ctest/test_xml.cpp
  modes/switches.cpp
  step/step.cpp
  step/step_files.cpp
  write/json.cpp
  write/junit.cpp
  write/page.cpp
  write/plot.cpp
  write/text.cpp)
target_link_libraries(suite PUBLIC launch PRIVATE fmt::fmt nlohmann_json::nlohmann_json pugixml::pugixml PkgConfig::RE2)

# A guest in every process of a test, like the guard, so it too needs only glibc.
add_library(suite_hook MODULE hook/hook.cpp hook/older_names.cpp)
target_link_options(suite_hook PRIVATE -static-libstdc++ -static-libgcc
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/hook/exports.map,--no-undefined,--gc-sections,--as-needed)
set_target_properties(suite_hook PROPERTIES OUTPUT_NAME mpimedic-test LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT MPIMEDIC_SANITIZE)
  add_dependencies(suite suite_hook)
endif()

compile_as_one(suite suite_hook)
