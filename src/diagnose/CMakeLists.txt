find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(LIBDW_INCLUDE_DIR elfutils/libdwfl.h REQUIRED)
find_library(LIBDW_LIBRARY dw REQUIRED)

add_library(diagnose STATIC ending.cpp job_findings.cpp job_summary.cpp rank_set.cpp report.cpp source_location.cpp)
target_include_directories(diagnose SYSTEM PRIVATE ${LIBDW_INCLUDE_DIR})
target_link_libraries(diagnose PRIVATE fmt::fmt nlohmann_json::nlohmann_json ${LIBDW_LIBRARY})
