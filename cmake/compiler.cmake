# Warnings, sanitizers and the compiler cache.

# Designated initializers may leave members at their defaults.
add_compile_options(-Wall -Wextra -Wshadow -Wnon-virtual-dtor -Wimplicit-fallthrough
                    -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports these falsely inside std::string and std::optional when optimising (GCC bugs 105329,
  # 80635). Unity files include .cpp files, which -Wsubobject-linkage takes for headers.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized -Wno-subobject-linkage)
else()
  # Clang reports a deprecated call inside libstdc++ 12's own std::stable_sort.
  add_compile_options(-Wno-deprecated-declarations)
endif()
# The libraries are position-independent so that they link into shared objects; that must not stop inlining.
add_compile_options(-fno-semantic-interposition)
if(VERBENA_WERROR)
  add_compile_options(-Werror)
endif()
if(VERBENA_SANITIZE)
  add_compile_options(-fsanitize=${VERBENA_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${VERBENA_SANITIZE})
endif()

find_program(VERBENA_CCACHE ccache)
if(VERBENA_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${VERBENA_CCACHE})
endif()

# Compiles the sources of each folder of TARGET as one file. Files named *_library.cpp wrap one heavy
# third-party header each and stay alone, so that an edit beside them does not compile that header again.
function(verbena_unity target)
  if(NOT VERBENA_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources EXCLUDE REGEX "_library\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER "${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
