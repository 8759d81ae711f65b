cmake_minimum_required(VERSION 3.18...4.0)
project(pyfastsub LANGUAGES CXX)

option(PYFASTSUB_WERROR "Treat compiler warnings as errors" OFF)
option(PYFASTSUB_ASSERTIONS "Check the invariants of the core as it runs" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
# Kernels for different instruction sets gain nothing from being optimised together.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

include_directories(src/cpp)
add_compile_definitions($<$<BOOL:${PYFASTSUB_ASSERTIONS}>:PYFASTSUB_ASSERTIONS>)
add_compile_options(-Wall -Wextra -Wno-sign-compare -Wno-psabi -fno-math-errno -ffp-contract=fast
                    $<$<BOOL:${PYFASTSUB_WERROR}>:-Werror>)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/cpp/*.cpp)
pybind11_add_module(_core ${sources})
target_link_libraries(_core PRIVATE Threads::Threads)

# The sources with kernels are compiled again for each wider instruction set, without -m flags: see
# src/cpp/simd/target.hpp. The first three must give the same bits under every set.
set(reproducible src/cpp/linear/householder.cpp src/cpp/rows/rows.cpp src/cpp/stepwise/loops.cpp)
set_source_files_properties(${reproducible} PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
set(kernels ${reproducible} src/cpp/kernels/pruning.cpp src/cpp/kernels/walks.cpp
            src/cpp/kernels/averages.cpp
            src/cpp/lasso/lasso.cpp src/cpp/pls/pls.cpp src/cpp/glm/glm.cpp src/cpp/posi/posi.cpp
            src/cpp/sparse_ridge/loops.cpp)
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ cstddef PYFASTSUB_X86)
if(PYFASTSUB_X86)
  foreach(lanes 4 8)
    add_library(kernels_${lanes} OBJECT ${kernels})
    target_compile_definitions(kernels_${lanes} PRIVATE PYFASTSUB_LANES=${lanes})
    target_link_libraries(_core PRIVATE kernels_${lanes})
  endforeach()
endif()

install(TARGETS _core DESTINATION pyfastsub)
