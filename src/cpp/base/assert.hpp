// Invariants that are too costly to check in a release. CMake's PYFASTSUB_ASSERTIONS turns them on.
#pragma once

#include <stdexcept>
#include <string>

#ifdef PYFASTSUB_ASSERTIONS
#define PYFASTSUB_ASSERT(condition) \
  ((condition) ? void() : ::pyfastsub::fail_assertion(#condition, __FILE__, __LINE__))
#else
#define PYFASTSUB_ASSERT(condition) static_cast<void>(sizeof(condition))
#endif

namespace pyfastsub {

[[noreturn]] inline void fail_assertion(const char* condition, const char* file, int line) {
  throw std::logic_error(std::string(file) + ":" + std::to_string(line) + ": not " + condition);
}

}  // namespace pyfastsub
