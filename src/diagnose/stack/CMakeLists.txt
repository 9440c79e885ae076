find_path(LIBDW_INCLUDE_DIR elfutils/libdwfl.h REQUIRED)
find_library(LIBDW_LIBRARY dw REQUIRED)

add_library(diagnose_stack STATIC
  classifier.cpp
  memory.cpp
  python.cpp
  sample.cpp
  snapshot.cpp
  source_location.cpp
  system_call.cpp
  unwinder.cpp)
target_include_directories(diagnose_stack SYSTEM PRIVATE ${LIBDW_INCLUDE_DIR})
target_link_libraries(diagnose_stack PUBLIC diagnose_rules findings PRIVATE Threads::Threads fmt::fmt ${LIBDW_LIBRARY})
