# Compiles for glibc 2.28 on VERBENA_ARCH, against the libraries in VERBENA_LIBRARIES and none of this
# machine's. scripts/build-portable puts the compiler on PATH.

set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES VERBENA_ARCH VERBENA_LIBRARIES)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${VERBENA_ARCH})
set(CMAKE_C_COMPILER ${VERBENA_ARCH}-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${VERBENA_ARCH}-conda-linux-gnu-g++)

set(CMAKE_PREFIX_PATH ${VERBENA_LIBRARIES})
set(CMAKE_FIND_ROOT_PATH ${VERBENA_LIBRARIES})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(ENV{PKG_CONFIG_LIBDIR} ${VERBENA_LIBRARIES}/lib/pkgconfig)
# The kernel's headers there are newer than the compiler's own.
set(CMAKE_CXX_STANDARD_INCLUDE_DIRECTORIES ${VERBENA_LIBRARIES}/include)
set(CMAKE_SKIP_RPATH ON)

set(CMAKE_CXX_FLAGS_INIT "-fstack-protector-strong -D_FORTIFY_SOURCE=2 -ffunction-sections -fdata-sections")
# Pages of 64 KiB are common on Grace and Kunpeng hosts.
string(JOIN " " CMAKE_EXE_LINKER_FLAGS_INIT -pie -static-libstdc++ -static-libgcc -Wl,--gc-sections
       -Wl,--allow-shlib-undefined -Wl,-z,relro,-z,now,-z,noexecstack,-z,max-page-size=65536)

# The build runs the program to write the manual page.
if(VERBENA_ARCH STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
  set(CMAKE_CROSSCOMPILING_EMULATOR env)
else()
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-sysroot OUTPUT_VARIABLE sysroot
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(CMAKE_CROSSCOMPILING_EMULATOR qemu-${VERBENA_ARCH} -L ${sysroot})
endif()
