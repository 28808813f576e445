# Third-party libraries. scripts/packages/build.txt names their packages.

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(tl-expected REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)

find_package(PkgConfig REQUIRED)
foreach(module libibverbs librdmacm libmnl libxxhash libsodium gnutls tomlplusplus libmicrohttpd libcurl sqlite3
               ncursesw libkdumpfile libbpf libdw libelf libutf8proc)
  pkg_check_modules(${module} REQUIRED QUIET IMPORTED_TARGET ${module})
endforeach()
# It is part of libkdumpfile, whose static description names it already.
pkg_check_modules(libaddrxlat QUIET IMPORTED_TARGET libaddrxlat)

# Some builds of xxHash can pick the processor's widest vectors when they run.
include(CheckCXXSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::libxxhash)
check_cxx_symbol_exists(XXH3_128bits_withSeed_dispatch xxh_x86dispatch.h VERBENA_XXH_DISPATCH)
unset(CMAKE_REQUIRED_LIBRARIES)
