# What `cmake --install` and the packages hold. The component "program" is for operators, and
# "library" for those who build against verbena::transfer or verbena::node.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(packaging ${PROJECT_SOURCE_DIR}/packaging)
set(staged ${PROJECT_BINARY_DIR}/packaging)
file(MAKE_DIRECTORY ${staged})

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)

add_custom_command(
  OUTPUT ${staged}/verbena.1.gz ${staged}/verbena.bash
  COMMAND verbena manual --format man >${staged}/verbena.1
  COMMAND gzip -9nf ${staged}/verbena.1
  COMMAND verbena manual --format bash >${staged}/verbena.bash
  DEPENDS verbena)
add_custom_target(manual DEPENDS ${staged}/verbena.1.gz ${staged}/verbena.bash)

install(TARGETS verbena)
install(FILES ${staged}/verbena.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${staged}/verbena.bash RENAME verbena
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES README.md TYPE DOC)
install(FILES ${packaging}/debian/copyright TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(FILES CHANGELOG.md TYPE DOC)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR}/licences)
if(VERBENA_LIBRARIES) # of the portable program
  install(DIRECTORY ${VERBENA_LIBRARIES}/licences TYPE DOC)
  install(FILES ${packaging}/portable/NOTICE DESTINATION ${CMAKE_INSTALL_DOCDIR}/licences)
endif()
install(DIRECTORY ${packaging}/grafana ${packaging}/helm ${packaging}/prometheus ${packaging}/slurm
        DESTINATION ${CMAKE_INSTALL_DATADIR}/verbena USE_SOURCE_PERMISSIONS)
install(FILES ${packaging}/verbena.toml DESTINATION ${CMAKE_INSTALL_DATADIR}/verbena)

# The units name the program by its full path, and the prefix is known only while installing.
install(CODE "
  set(bin_folder \"${CMAKE_INSTALL_BINDIR}\")
  cmake_path(ABSOLUTE_PATH bin_folder BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
  configure_file(\"${packaging}/systemd/verbena-agent.service.in\" \"${staged}/verbena-agent.service\" @ONLY)
  configure_file(\"${packaging}/systemd/verbena-cables.service.in\" \"${staged}/verbena-cables.service\" @ONLY)")
install(FILES ${staged}/verbena-agent.service ${staged}/verbena-cables.service
              ${packaging}/systemd/verbena-cables.timer DESTINATION lib/systemd/system)

# Only the .deb and the .rpm write to /etc, since their tools keep an operator's edits.
install(FILES ${packaging}/verbena.toml DESTINATION /etc/verbena COMPONENT settings EXCLUDE_FROM_ALL)

# Installs verbena::NAME as one archive of its layers, so that the layers stay a private matter.
function(verbena_install_library name)
  cmake_parse_arguments(PARSE_ARGV 1 library "" "DESCRIPTION" "LAYERS;REQUIRES")
  list(TRANSFORM library_LAYERS REPLACE ".+" "$<TARGET_OBJECTS:verbena_\\0>")
  add_library(${name}_archive STATIC ${library_LAYERS})
  set_target_properties(${name}_archive PROPERTIES OUTPUT_NAME verbena-${name} LINKER_LANGUAGE CXX
                                                   ARCHIVE_OUTPUT_DIRECTORY ${staged} EXPORT_NAME ${name})
  target_compile_features(${name}_archive INTERFACE cxx_std_20)
  target_include_directories(${name}_archive INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${name}_archive INTERFACE Threads::Threads
                        $<INSTALL_INTERFACE:$<LINK_ONLY:PkgConfig::verbena_${name}_needs>>)
  install(TARGETS ${name}_archive EXPORT verbena COMPONENT library)

  list(JOIN library_REQUIRES " " requires)
  set(verbena_${name}_requires ${requires} PARENT_SCOPE)
  file(RELATIVE_PATH include_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
       ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(${packaging}/cmake/verbena.pc.in ${staged}/verbena-${name}.pc @ONLY)
  install(FILES ${staged}/verbena-${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT library)
endfunction()

verbena_install_library(transfer LAYERS transfer os base
                        REQUIRES fmt libutf8proc libibverbs librdmacm libmnl libxxhash libsodium
                        DESCRIPTION "Transfers over RDMA that survive the exhaustion of its resources")
verbena_install_library(node LAYERS node collect faults derive model os base
                        REQUIRES fmt libutf8proc libibverbs librdmacm libmnl
                        DESCRIPTION "The state, traffic and resource owners of a node's RDMA devices")

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/verbena)
configure_file(${packaging}/cmake/verbena-config.cmake.in ${staged}/verbena-config.cmake @ONLY)
write_basic_package_version_file(${staged}/verbena-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT verbena NAMESPACE verbena:: FILE verbena-targets.cmake DESTINATION ${package_folder}
        COMPONENT library)
install(FILES ${staged}/verbena-config.cmake ${staged}/verbena-config-version.cmake
        DESTINATION ${package_folder} COMPONENT library)
install(DIRECTORY include/verbena TYPE INCLUDE COMPONENT library)
set(library_docs ${CMAKE_INSTALL_DATADIR}/doc/libverbena-dev)
install(DIRECTORY examples DESTINATION ${library_docs} COMPONENT library)
install(FILES ${packaging}/debian/copyright DESTINATION ${library_docs} COMPONENT library)

add_custom_target(installable ALL)
add_dependencies(installable manual transfer_archive node_archive)
