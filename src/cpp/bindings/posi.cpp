#include "posi/posi.hpp"

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "bindings/unlocked.hpp"

namespace pyfastsub {
namespace {

using Array = py::array_t<double, py::array::c_style>;

std::vector<Columns> kept_columns(const Problem& problem) {
  std::vector<Columns> columns(problem.n_terms());
  std::ranges::transform(problem.terms, columns.begin(), &Term::columns);
  return columns;
}

py::tuple cosines(const Problem& problem, std::vector<Columns> columns, std::vector<int> fewest,
                  std::vector<bool> is_target, std::pair<int, int> sizes, const Array& vectors,
                  const Array& draws, int n_threads, double most_updates,
                  const py::function& listener) {
  const PosiProblem posed{problem.rules,
                          problem.order,
                          std::move(columns),
                          std::move(fewest),
                          std::move(is_target),
                          sizes.first,
                          sizes.second,
                          static_cast<int>(draws.shape(1)),
                          std::span(vectors.data(), vectors.size()),
                          std::span(draws.data(), draws.size())};
  std::vector<float> largest(draws.shape(0));
  const double n_updates = unlocked(listener, [&](Heartbeat& heartbeat) {
    return largest_cosines(posed, {n_threads, kInfinity, most_updates}, largest, heartbeat);
  });
  return py::make_tuple(largest, n_updates);
}

}  // namespace

void bind_posi(py::module_& module) {
  module.def("kept_columns", &kept_columns);
  module.def("count_models", &count_models);
  module.def("largest_cosines", &cosines);
}

}  // namespace pyfastsub
