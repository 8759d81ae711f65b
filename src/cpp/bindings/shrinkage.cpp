#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <tuple>

#include "bindings/unlocked.hpp"
#include "lasso/lasso.hpp"
#include "pls/pls.hpp"
#include "rows/sparse.hpp"

namespace pyfastsub {
namespace {

using Array = py::array_t<double, py::array::c_style>;
using Positions = py::array_t<std::int32_t, py::array::c_style>;
using Starts = py::array_t<Index, py::array::c_style>;
using Compressed = std::tuple<Array, Positions, Positions>;  // in the order of SciPy's constructor

template <typename T>
std::span<const T> as_span(const py::array_t<T, py::array::c_style>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

SparseColumns columns_of(const Compressed& arrays) {
  const auto& [values, rows, starts] = arrays;
  return {starts.data(), rows.data(), values.data()};
}

// With `sparse` columns, `matrix` holds their shifts. Without `alphas`, it refits.
int lasso(const Array& matrix, const std::optional<Compressed>& sparse, Index height,
          const Array& l1, const Array& l2, const Starts& groups, bool positive, double tolerance,
          int max_iterations, const py::function& listener, const std::optional<Array>& alphas,
          Array& coefficients) {
  return unlocked(listener, [&](Heartbeat& heartbeat) {
    const LassoProblem problem{sparse ? nullptr : matrix.data(),
                               sparse ? columns_of(*sparse) : SparseColumns{},
                               matrix.data(),
                               height,
                               as_span(l1),
                               as_span(l2),
                               as_span(groups),
                               positive,
                               tolerance,
                               max_iterations,
                               heartbeat};
    double* rows = coefficients.mutable_data();
    return alphas ? lasso_path(problem, as_span(*alphas), rows)
                  : refit_path(problem, coefficients.shape(0), rows);
  });
}

std::optional<py::tuple> normalise_sparse(const Compressed& X, const Array& y, const Array& weights,
                                          bool centred) {
  const Index width = std::get<2>(X).size() - 1;
  const auto normaliser = [&] {
    const py::gil_scoped_release released;
    return SparseNormaliser(columns_of(X), width, y.data(), as_span(weights), centred);
  }();
  const Index count = normaliser.starts().back();
  if (count > std::numeric_limits<std::int32_t>::max()) {
    throw py::value_error("A sparse X may hold at most 2**31 values. Use fewer rows or columns.");
  }
  Positions starts(width + 2);
  std::ranges::copy(normaliser.starts(), starts.mutable_data());
  Positions rows(count);
  Array values(count);
  Array shifts(width + 1);
  Array moments({Index{3}, width + 1});
  {
    const py::gil_scoped_release released;
    if (!normaliser.write(rows.mutable_data(), values.mutable_data(), shifts.mutable_data(),
                          {moments.mutable_data(), width + 1})) {
      return std::nullopt;
    }
  }
  return py::make_tuple(py::make_tuple(values, rows, starts), shifts, moments);
}

py::tuple pls(const Array& rows, const Array& scale, py::ssize_t count, double rank_tolerance,
              const py::function& listener) {
  Array weights({count, scale.size()});
  Array rotations({count, scale.size()});
  Array gains(count);
  const PlsComponents components{count, weights.mutable_data(), rotations.mutable_data(),
                                 gains.mutable_data()};
  const auto found = unlocked(listener, [&](Heartbeat& heartbeat) {
    return pls_components({rows.data(), rows.shape(0), as_span(scale), rank_tolerance, heartbeat},
                          components);
  });
  return py::make_tuple(found, weights, rotations, gains);
}

Array kernel_products(const Array& rows, const Array& squares, const Array& vectors) {
  Array products({vectors.shape(0), rows.shape(0)});
  const RowKernels problem{rows.data(),      rows.shape(0),  squares.shape(1),
                           vectors.shape(0), squares.data(), vectors.data()};
  double* out = products.mutable_data();
  {
    const py::gil_scoped_release released;
    row_kernel_products(problem, out);
  }
  return products;
}

}  // namespace

void bind_shrinkage(py::module_& module) {
  // The coefficients are written in place, so they must not be a converted copy.
  module.def("lasso_path", &lasso, py::arg(), py::arg(), py::arg(), py::arg(), py::arg(), py::arg(),
             py::arg(), py::arg(), py::arg(), py::arg(), py::arg(), py::arg().noconvert());
  module.def("normalise_sparse", &normalise_sparse);
  module.def("pls_components", &pls);
  module.def("row_kernel_products", &kernel_products);
}

}  // namespace pyfastsub
