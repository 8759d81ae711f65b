#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include "bindings/unlocked.hpp"
#include "lasso/lasso.hpp"
#include "pls/pls.hpp"

namespace pyfastsub {
namespace {

using Array = py::array_t<double, py::array::c_style>;

std::span<const double> as_span(const Array& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

int lasso(const Array& matrix, const Array& l1, const Array& l2, const Array& alphas,
          double tolerance, int max_iterations, const py::function& listener, Array& coefficients) {
  return unlocked(listener, [&](Heartbeat& heartbeat) {
    const LassoProblem problem{matrix.data(), matrix.shape(0), as_span(l1), as_span(l2),
                               tolerance,     max_iterations,  heartbeat};
    return lasso_path(problem, as_span(alphas), coefficients.mutable_data());
  });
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
             py::arg(), py::arg().noconvert());
  module.def("pls_components", &pls);
  module.def("row_kernel_products", &kernel_products);
}

}  // namespace pyfastsub
