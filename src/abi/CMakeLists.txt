add_library(abi STATIC gpu_claims.cpp library.cpp loaded_libraries.cpp loaded_object.cpp)
target_link_libraries(abi PUBLIC ${CMAKE_DL_LIBS})
