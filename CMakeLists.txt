cmake_minimum_required(VERSION 3.18...4.0)
project(pyfastsub LANGUAGES CXX)

option(PYFASTSUB_WERROR "Treat compiler warnings as errors" OFF)
option(PYFASTSUB_ASSERTIONS "Check the invariants of the core as it runs" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# Kernels for different instruction sets gain nothing from being optimised together.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/cpp/*.cpp)
pybind11_add_module(_core ${sources})
target_include_directories(_core PRIVATE src/cpp)
target_compile_definitions(_core PRIVATE $<$<BOOL:${PYFASTSUB_ASSERTIONS}>:PYFASTSUB_ASSERTIONS>)
target_link_libraries(_core PRIVATE Threads::Threads)

# No -m flags: see src/cpp/simd/for_each_target.hpp.
target_compile_options(_core PRIVATE -Wall -Wextra -Wno-sign-compare -Wno-psabi -fno-math-errno
                                     -ffp-contract=fast $<$<BOOL:${PYFASTSUB_WERROR}>:-Werror>)
# These must give the same bits under every instruction set.
set_source_files_properties(src/cpp/linear/householder.cpp src/cpp/rows/rows.cpp
                            src/cpp/stepwise/loops.cpp
                            PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

install(TARGETS _core DESTINATION pyfastsub)
