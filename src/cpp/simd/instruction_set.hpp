// Which copy of the vector kernels runs.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace pyfastsub {

// The baseline is SSE2 on x86-64 and NEON on AArch64.
enum class InstructionSet : std::uint8_t { kBaseline, kAvx2, kAvx512 };

// The names of the sets that this processor runs, narrowest first.
std::vector<std::string> supported_instruction_sets();

// The set named by the environment variable PYFASTSUB_SIMD, or else the widest.
InstructionSet active_instruction_set();

}  // namespace pyfastsub
