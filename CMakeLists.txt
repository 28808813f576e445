cmake_minimum_required(VERSION 3.25)
project(verbena VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Status, resource owners, preflight, headroom and transfers for RDMA nodes")

option(VERBENA_TESTS "Build the tests and their helper programs" ON)
option(VERBENA_UNITY "Compile each folder as one file: faster from scratch, slower after an edit" ON)
option(VERBENA_WERROR "Treat warnings as errors" ON)
option(VERBENA_FUZZ "Build the libFuzzer targets (needs clang)" OFF)
set(VERBENA_SANITIZE "" CACHE STRING "Value for -fsanitize=")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/layers.cmake)
if(VERBENA_TESTS)
  enable_testing()
  include(cmake/tests.cmake)
endif()
include(cmake/install.cmake)
