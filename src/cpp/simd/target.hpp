// Lets one source serve every instruction set. CMake compiles each source that includes kernels
// once per set, with PYFASTSUB_LANES as the number of doubles in a vector.
//
// A header puts its kernels between PYFASTSUB_BEGIN_KERNELS and PYFASTSUB_END_KERNELS, and never an
// #include. A library function first seen there would be compiled wide, and the linker could hand
// that copy to a processor which cannot run it. Per-file -m flags have the same fault.
#pragma once

#include "simd/instruction_set.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#ifndef PYFASTSUB_LANES
#define PYFASTSUB_LANES 2
#endif

#if PYFASTSUB_LANES == 8
#define PYFASTSUB_SET avx512
#define PYFASTSUB_FEATURES "avx512f,avx512dq,avx512vl,avx512bw,avx2,fma,bmi,bmi2,popcnt"
#elif PYFASTSUB_LANES == 4
#define PYFASTSUB_SET avx2
#define PYFASTSUB_FEATURES "avx2,fma,bmi,bmi2,popcnt"
#else
#define PYFASTSUB_SET baseline
// Marks the copy of a source that also holds its code for all sets.
#define PYFASTSUB_ONCE
#endif

#define PYFASTSUB_PRAGMA(text) _Pragma(#text)
#ifdef PYFASTSUB_ONCE
#define PYFASTSUB_WIDEN(features)
#define PYFASTSUB_NARROW
#elif defined(__clang__)
#define PYFASTSUB_WIDEN(features) \
  PYFASTSUB_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define PYFASTSUB_NARROW PYFASTSUB_PRAGMA(clang attribute pop)
#else
#define PYFASTSUB_WIDEN(features) \
  PYFASTSUB_PRAGMA(GCC push_options) PYFASTSUB_PRAGMA(GCC target(features))
#define PYFASTSUB_NARROW PYFASTSUB_PRAGMA(GCC pop_options)
#endif

// clang-format off
#define PYFASTSUB_BEGIN_KERNELS \
  PYFASTSUB_WIDEN(PYFASTSUB_FEATURES) namespace pyfastsub::PYFASTSUB_SET { namespace {
#define PYFASTSUB_END_KERNELS } } PYFASTSUB_NARROW

// Offers this set's copy of a kernel to PYFASTSUB_DISPATCH, which picks the active set's.
#define PYFASTSUB_EXPORT(kernel)                                            \
  namespace pyfastsub::entries::kernel {                                    \
  using Entry = decltype(&pyfastsub::PYFASTSUB_SET::kernel);                \
  extern const Entry baseline, avx2, avx512;                                \
  constinit const Entry PYFASTSUB_SET = &pyfastsub::PYFASTSUB_SET::kernel;  \
  }
// clang-format on

#ifdef __x86_64__
#define PYFASTSUB_DISPATCH(kernel)                                               \
  (active_instruction_set() == InstructionSet::kAvx512 ? entries::kernel::avx512 \
   : active_instruction_set() == InstructionSet::kAvx2 ? entries::kernel::avx2   \
                                                       : entries::kernel::baseline)
#else
#define PYFASTSUB_DISPATCH(kernel) entries::kernel::baseline
#endif
