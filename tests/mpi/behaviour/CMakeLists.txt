add_guard_test_program(behaviour SOURCES
  point_to_point_test.cpp
  ring.cpp)

add_guard_test(behaviour PROGRAM behaviour SETUPS host guarded RANKS 2 3)
