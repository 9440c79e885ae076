find_package(fmt REQUIRED)

add_library(inspect STATIC
  guards.cpp
  inspect.cpp
  node.cpp
  observer.cpp
  other_nodes.cpp
  ranks.cpp)
target_link_libraries(inspect PUBLIC launch PRIVATE fmt::fmt)
