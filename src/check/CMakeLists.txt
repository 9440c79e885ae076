find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(check STATIC
  check.cpp
  judge/gpu_layer.cpp
  judge/gpus.cpp
  judge/identity.cpp
  judge/library.cpp
  judge/surroundings.cpp
  judge/wording.cpp
  launches/cell_run.cpp
  launches/change.cpp
  launches/installation.cpp
  launches/launcher.cpp
  launches/survey.cpp
  report/json.cpp
  report/tables.cpp
  report/text.cpp
  search/io_trials.cpp
  search/remedies.cpp
  search/search.cpp
  search/treat_cells.cpp
  search/treat_start.cpp
  search/treatment.cpp
  step/messages.cpp
  step/probing.cpp
  step/scouting.cpp
  step/step.cpp
  stored/baseline.cpp
  stored/profiles.cpp)
target_link_libraries(check PUBLIC launch PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
# It spends its time waiting for launchers.
target_compile_options(check PRIVATE -O0 -g1)
compile_as_one(check)
