# Unit tests: one program for each folder of tests/unit.

find_package(GTest REQUIRED)
find_library(VERBENA_RAPIDCHECK rapidcheck REQUIRED)

add_custom_target(unit_tests)
file(GLOB unit_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/unit/*/*.cpp)
set(areas ${unit_sources})
list(TRANSFORM areas REPLACE ".*/tests/unit/([^/]+)/[^/]+$" "\\1")
list(REMOVE_DUPLICATES areas)
foreach(area IN LISTS areas)
  set(sources ${unit_sources})
  list(FILTER sources INCLUDE REGEX "/tests/unit/${area}/[^/]+$")
  verbena_test_program(${area}_test tests ${sources})
  verbena_link_included_layers(${area}_test)
  # Optimising GoogleTest's macros triples the compile time and tests nothing more.
  target_compile_options(${area}_test PRIVATE -O0)
  target_link_libraries(${area}_test PRIVATE GTest::gmock GTest::gtest_main ${VERBENA_RAPIDCHECK})
  verbena_unity(${area}_test)
  add_test(NAME ${area} COMMAND ${area}_test)
  set_tests_properties(${area} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
  add_dependencies(unit_tests ${area}_test)
endforeach()
