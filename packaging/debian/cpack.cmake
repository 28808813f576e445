# Two Debian packages: verbena (the components "program" and "settings") and libverbena-dev.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The verbena project" CACHE STRING "The packages' Maintainer field")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL program settings library)
set(CPACK_COMPONENT_PROGRAM_GROUP main)
set(CPACK_COMPONENT_SETTINGS_GROUP main)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_MAIN_PACKAGE_NAME verbena)
set(CPACK_DEBIAN_MAIN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_MAIN_DESCRIPTION
    "verbena shows the state and traffic of a node's RDMA devices and who holds
their resources, checks that the node is ready for a job, and measures links.
Its agent serves Prometheus metrics, raises alarms and keeps a history.")
set(CPACK_DEBIAN_MAIN_PACKAGE_SHLIBDEPS ON)
# libibverbs loads its drivers at run time, where dpkg-shlibdeps cannot see them.
set(CPACK_DEBIAN_MAIN_PACKAGE_DEPENDS ibverbs-providers)
set(CPACK_DEBIAN_MAIN_PACKAGE_RECOMMENDS "ca-certificates, rdma-core")
set(CPACK_DEBIAN_MAIN_PACKAGE_SUGGESTS bash-completion)
set(CPACK_DEBIAN_MAIN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_MAIN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_LIST_DIR}/)

set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libverbena-dev)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION
    "Headers and static libraries of verbena::transfer and verbena::node, with a
CMake package and pkg-config files.")
set(CPACK_DEBIAN_LIBRARY_PACKAGE_DEPENDS
    "libfmt-dev, libibverbs-dev, libmnl-dev, librdmacm-dev, libsodium-dev, libutf8proc-dev, libxxhash-dev, pkgconf")

include(CPack)
