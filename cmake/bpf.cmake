# Compiles the eBPF program of `verbena run`, and writes its bytes to generated/verbs_program.inc. That is done
# while configuring, so that the file is there for tools that only read the compile commands.

option(VERBENA_REQUIRE_BPF "Fail if the eBPF program cannot be compiled, and do not just leave it out" OFF)
find_program(VERBENA_CLANG NAMES clang-19 clang DOC "A clang, 12 or later, for the eBPF program")

# Sets `problem` to the reason why it could not.
function(verbena_compile_bpf source object problem)
  if(NOT VERBENA_CLANG)
    set(${problem} "clang was not found." PARENT_SCOPE)
    return()
  endif()
  # Only a probe's registers differ between machines. These are libbpf's names for them.
  set(arch ${CMAKE_SYSTEM_PROCESSOR})
  foreach(pair "x86_64;x86" "aarch64;arm64" "ppc64.*;powerpc" "riscv64;riscv" "s390x;s390" "loongarch64;loongarch")
    list(GET pair 0 pattern)
    list(GET pair 1 theirs)
    string(REGEX REPLACE "^${pattern}$" ${theirs} arch ${arch})
  endforeach()
  # The kernel's and libbpf's headers are those that the C++ compiler sees, also when it is a cross compiler.
  set(folders ${libbpf_INCLUDE_DIRS} ${CMAKE_CXX_STANDARD_INCLUDE_DIRECTORIES} ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
  list(TRANSFORM folders PREPEND -idirafter)
  execute_process(COMMAND ${VERBENA_CLANG} -target bpf -mcpu=v2 -O2 -g -Wall -nostdlibinc -D__TARGET_ARCH_${arch}
                          -fdebug-compilation-dir=. -Isrc ${folders} -c ${source} -o ${object}
                  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} RESULT_VARIABLE status ERROR_VARIABLE messages)
  if(NOT status EQUAL 0)
    set(${problem} "${VERBENA_CLANG} failed: ${status}\n${messages}" PARENT_SCOPE)
  endif()
endfunction()

function(verbena_bpf_program source name)
  set(object ${PROJECT_BINARY_DIR}/generated/${name}.o)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated)
  set(problem "")
  verbena_compile_bpf(${source} ${object} problem)
  if(problem STREQUAL "")
    file(READ ${object} bytes HEX)
    string(REGEX REPLACE ".." "0x\\0," bytes ${bytes})
  elseif(VERBENA_REQUIRE_BPF)
    message(FATAL_ERROR "The eBPF program of `verbena run` cannot be compiled. ${problem}")
  else()
    message(WARNING "`verbena run` will have no view into the kernel. ${problem}")
    set(bytes 0)
  endif()
  file(CONFIGURE OUTPUT generated/${name}.inc CONTENT "${bytes}\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source} ${ARGN})
endfunction()

verbena_bpf_program(src/run/kernel/verbs.bpf.c verbs_program src/run/kernel/records.hpp)
