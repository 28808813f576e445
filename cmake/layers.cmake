# One static library for each folder of src/. docs/architecture.md says what each may include.

# The agent runs these for each sample.
set(verbena_agent_layers base model os derive faults alarms history agent)
# No figure depends on these, so an optimised build makes them small, which also takes less time.
set(verbena_cold_layers cli config diff env gather node run trials)

function(verbena_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;LINKS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/src/cli/(main|rdma_core)\\.cpp$")
  list(TRANSFORM layer_USES PREPEND verbena_)
  if(NOT sources)
    add_library(verbena_${name} INTERFACE)
    target_link_libraries(verbena_${name} INTERFACE ${layer_USES})
    return()
  endif()
  add_library(verbena_${name} STATIC ${sources})
  target_include_directories(verbena_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>
                                                    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(verbena_${name} PUBLIC ${layer_USES} PRIVATE ${layer_LINKS})
  if(name IN_LIST verbena_cold_layers)
    target_compile_options(verbena_${name} PRIVATE $<$<CONFIG:Release>:-Os>)
  endif()
  verbena_unity(verbena_${name})
endfunction()

verbena_layer(base)
target_link_libraries(verbena_base PUBLIC fmt::fmt Threads::Threads $<BUILD_INTERFACE:tl::expected>
                                   PRIVATE PkgConfig::libutf8proc $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
target_compile_definitions(verbena_base PRIVATE VERBENA_VERSION="${PROJECT_VERSION}")
verbena_layer(model USES base)
verbena_layer(os USES base LINKS PkgConfig::libibverbs PkgConfig::librdmacm PkgConfig::libmnl)
verbena_layer(collect USES os model LINKS PkgConfig::libibverbs PkgConfig::libmnl)
verbena_layer(vmcore USES os model
              LINKS PkgConfig::libkdumpfile PkgConfig::libbpf PkgConfig::libdw PkgConfig::libelf
                    $<TARGET_NAME_IF_EXISTS:PkgConfig::libaddrxlat>)
verbena_layer(derive USES model)
verbena_layer(faults USES derive)
verbena_layer(alarms USES faults)
verbena_layer(headroom USES faults)
verbena_layer(history USES faults)
verbena_layer(diff USES derive)
verbena_layer(env USES derive)
verbena_layer(fleet USES history diff)
verbena_layer(explain USES history)
verbena_layer(render USES alarms env headroom fleet explain)
verbena_layer(http USES os LINKS PkgConfig::libmicrohttpd PkgConfig::libcurl PkgConfig::libsodium
                                 ${CMAKE_DL_LIBS})
# src/http/curl.cpp loads a shared libcurl when it is needed, and calls a static one directly.
list(GET libcurl_LINK_LIBRARIES 0 curl_library)
file(REAL_PATH ${curl_library} curl_library)
if(curl_library MATCHES "/(libcurl[^/]*\\.so\\.[0-9]+)[^/]*$")
  target_compile_definitions(verbena_http PRIVATE VERBENA_CURL_SONAME="${CMAKE_MATCH_1}")
endif()
verbena_layer(store USES os alarms history LINKS PkgConfig::sqlite3)
verbena_layer(gather USES fleet explain store http)
verbena_layer(transfer USES os
              LINKS PkgConfig::libibverbs PkgConfig::librdmacm PkgConfig::libxxhash PkgConfig::libsodium)
verbena_layer(probe USES transfer model
              LINKS PkgConfig::libibverbs PkgConfig::libxxhash PkgConfig::libsodium PkgConfig::gnutls)
if(VERBENA_XXH_DISPATCH)
  target_compile_definitions(verbena_probe PRIVATE VERBENA_XXH_DISPATCH)
endif()
verbena_layer(trials USES probe collect faults LINKS PkgConfig::libibverbs)
verbena_layer(node USES collect faults)
verbena_layer(run USES trials explain LINKS PkgConfig::libbpf)
target_include_directories(verbena_run PRIVATE ${PROJECT_BINARY_DIR}/generated)
verbena_layer(config USES alarms headroom http LINKS PkgConfig::tomlplusplus)
verbena_layer(agent USES collect render store config LINKS PkgConfig::libsodium)
verbena_layer(cli USES agent gather vmcore trials run LINKS CLI11::CLI11 PkgConfig::ncursesw)

add_library(verbena::transfer ALIAS verbena_transfer)
add_library(verbena::node ALIAS verbena_node)

# The table of commands: src/cli/**/NAME_command.cpp defines `Command NAME_command()`.
file(GLOB_RECURSE command_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/cli/*_command.cpp)
set(command_table "")
foreach(file IN LISTS command_files)
  cmake_path(GET file STEM function)
  string(APPEND command_table "VERBENA_COMMAND(${function})\n")
endforeach()
file(CONFIGURE OUTPUT generated/command_table.inc CONTENT "${command_table}")
target_include_directories(verbena_cli PRIVATE ${PROJECT_BINARY_DIR}/generated)

# rdma_core.cpp defines all that the layers call in libibverbs and librdmacm, so the linker drops those two.
add_executable(verbena ${PROJECT_SOURCE_DIR}/src/cli/main.cpp ${PROJECT_SOURCE_DIR}/src/cli/rdma_core.cpp)
# The linker keeps the first copy of each template. So the agent's layers come first, and it touches fewer pages.
foreach(layer IN LISTS verbena_agent_layers)
  target_sources(verbena PRIVATE $<TARGET_OBJECTS:verbena_${layer}>)
endforeach()
target_link_libraries(verbena PRIVATE verbena_cli PkgConfig::libibverbs ${CMAKE_DL_LIBS})
target_link_options(verbena PRIVATE LINKER:--as-needed LINKER:--gc-sections LINKER:-z,now)
set_target_properties(verbena PROPERTIES CXX_VISIBILITY_PRESET hidden)
