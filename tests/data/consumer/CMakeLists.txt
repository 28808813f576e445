# Someone else's project, which uses the installed libraries.
cmake_minimum_required(VERSION 3.16)
project(consumer CXX)
find_package(verbena 0.1 REQUIRED)

add_executable(count_devices count_devices.cpp)
target_link_libraries(count_devices PRIVATE verbena::node)

file(GLOB sources ${EXAMPLES}/*.cpp)
if(NOT sources)
  message(FATAL_ERROR "no example was installed in ${EXAMPLES}")
endif()
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE verbena::transfer verbena::node)
endforeach()
