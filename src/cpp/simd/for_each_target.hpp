// Compiles the header named by PYFASTSUB_KERNEL once per instruction set, each copy in a namespace
// of its own. PYFASTSUB_DISPATCH(function) then picks the copy to call.
//
// Include everything that the kernel needs BEFORE this file, and nothing inside the kernel. A
// library function first seen in a wide region would be compiled wide, and the linker could hand
// that copy to a processor which cannot run it. Per-file -m flags have the same fault.

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "simd/instruction_set.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define PYFASTSUB_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define PYFASTSUB_BEGIN_TARGET(features) \
  PYFASTSUB_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define PYFASTSUB_END_TARGET PYFASTSUB_PRAGMA(clang attribute pop)
#else
#define PYFASTSUB_BEGIN_TARGET(features) \
  PYFASTSUB_PRAGMA(GCC push_options) PYFASTSUB_PRAGMA(GCC target(features))
#define PYFASTSUB_END_TARGET PYFASTSUB_PRAGMA(GCC pop_options)
#endif

// NOLINTBEGIN(readability-duplicate-include)
namespace pyfastsub::baseline {
namespace {
#define PYFASTSUB_LANES 2
#include "simd/vector.hpp"
#include PYFASTSUB_KERNEL
#undef PYFASTSUB_LANES
}  // namespace
}  // namespace pyfastsub::baseline

#ifdef __x86_64__
PYFASTSUB_BEGIN_TARGET("avx2,fma,bmi,bmi2,popcnt")
namespace pyfastsub::avx2 {
namespace {
#define PYFASTSUB_LANES 4
#include "simd/vector.hpp"
#include PYFASTSUB_KERNEL
#undef PYFASTSUB_LANES
}  // namespace
}  // namespace pyfastsub::avx2
PYFASTSUB_END_TARGET

PYFASTSUB_BEGIN_TARGET("avx512f,avx512dq,avx512vl,avx512bw,avx2,fma,bmi,bmi2,popcnt")
namespace pyfastsub::avx512 {
namespace {
#define PYFASTSUB_LANES 8
#include "simd/vector.hpp"
#include PYFASTSUB_KERNEL
#undef PYFASTSUB_LANES
}  // namespace
}  // namespace pyfastsub::avx512
PYFASTSUB_END_TARGET

#define PYFASTSUB_DISPATCH(function)                                      \
  (active_instruction_set() == InstructionSet::kAvx512 ? avx512::function \
   : active_instruction_set() == InstructionSet::kAvx2 ? avx2::function   \
                                                       : baseline::function)
#else
#define PYFASTSUB_DISPATCH(function) baseline::function
#endif
// NOLINTEND(readability-duplicate-include)
