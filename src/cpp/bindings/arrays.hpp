// Copies between vectors and NumPy arrays.
#pragma once

#include <pybind11/numpy.h>

#include <utility>
#include <vector>

#include "tree/model.hpp"

namespace pyfastsub {

using Array = pybind11::array_t<double, pybind11::array::c_style>;

template <class T>
pybind11::array_t<T> to_array(const std::vector<T>& values) {
  return pybind11::array_t<T>(static_cast<pybind11::ssize_t>(values.size()), values.data());
}

inline std::vector<double> to_vector(const Array& values) {
  return {values.data(), values.data() + values.size()};
}

using Scoring = std::pair<Array, Array>;  // slopes and offsets

inline Criterion criterion_of(const Scoring& scoring) {
  return {to_vector(scoring.first), to_vector(scoring.second)};
}

}  // namespace pyfastsub
