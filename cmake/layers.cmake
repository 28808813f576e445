# One static library for each folder of src/. docs/architecture.md says what each may include.

function(verbena_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;LINKS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/src/cli/main\\.cpp$")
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
  verbena_unity(verbena_${name})
endfunction()

verbena_layer(base)
target_link_libraries(verbena_base PUBLIC fmt::fmt Threads::Threads $<BUILD_INTERFACE:tl::expected>
                                   PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
target_compile_definitions(verbena_base PRIVATE VERBENA_VERSION="${PROJECT_VERSION}")
verbena_layer(model USES base)
verbena_layer(os USES base LINKS PkgConfig::libibverbs PkgConfig::librdmacm PkgConfig::libmnl)
verbena_layer(collect USES os model LINKS PkgConfig::libibverbs PkgConfig::libmnl)
verbena_layer(vmcore USES os model LINKS PkgConfig::libkdumpfile PkgConfig::libbpf)
verbena_layer(analyze USES model)
verbena_layer(render USES analyze)
verbena_layer(store USES os model LINKS PkgConfig::sqlite3)
verbena_layer(transfer USES os
              LINKS PkgConfig::libibverbs PkgConfig::librdmacm PkgConfig::libxxhash PkgConfig::libsodium)
verbena_layer(probe USES transfer model LINKS PkgConfig::libibverbs PkgConfig::libxxhash)
verbena_layer(node USES collect analyze)
verbena_layer(config USES analyze os LINKS PkgConfig::tomlplusplus)
verbena_layer(agent USES collect render store config LINKS PkgConfig::libmicrohttpd PkgConfig::libcurl)
verbena_layer(cli USES agent vmcore probe LINKS CLI11::CLI11 PkgConfig::ncursesw PkgConfig::libcurl)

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

add_executable(verbena ${PROJECT_SOURCE_DIR}/src/cli/main.cpp)
target_link_libraries(verbena PRIVATE verbena_cli)
