#include "simd/instruction_set.hpp"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

namespace pyfastsub {

std::vector<std::string> supported_instruction_sets() {
#ifdef __x86_64__
  std::vector<std::string> names{"sse2"};
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi2")) {
    names.emplace_back("avx2");
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) {
      names.emplace_back("avx512");
    }
  }
  return names;
#else
  return {"neon"};
#endif
}

InstructionSet active_instruction_set() {
  static const std::vector<std::string> names = supported_instruction_sets();
  const char* forced = std::getenv("PYFASTSUB_SIMD");
  if (forced == nullptr || *forced == '\0') {
    return static_cast<InstructionSet>(names.size() - 1);
  }
  const auto match = std::ranges::find(names, forced);
  if (match == names.end()) {
    std::string message = std::string("PYFASTSUB_SIMD is '") + forced +
                          "', which this processor cannot run. Unset it, or use one of:";
    for (const std::string& name : names) {
      message += " " + name;
    }
    throw std::invalid_argument(message);
  }
  return static_cast<InstructionSet>(match - names.begin());
}

}  // namespace pyfastsub
