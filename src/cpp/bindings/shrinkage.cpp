#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <chrono>

#include "lasso/lasso.hpp"
#include "pls/pls.hpp"

namespace py = pybind11;

namespace pyfastsub {
namespace {

using Array = py::array_t<double, py::array::c_style>;

std::span<const double> as_span(const Array& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

// Takes the GIL now and then to raise for Ctrl-C, or whatever `poll` raises.
std::function<void()> interrupt_check(py::handle poll) {
  using Clock = std::chrono::steady_clock;
  return [poll, calls = 0U, last = Clock::now()]() mutable {
    constexpr unsigned kCallsPerLook = 4;
    if (++calls % kCallsPerLook != 0 || Clock::now() - last < std::chrono::milliseconds(30)) {
      return;
    }
    const py::gil_scoped_acquire locked;
    if (PyErr_CheckSignals() != 0) {
      throw py::error_already_set();
    }
    poll();
    last = Clock::now();
  };
}

int lasso(const Array& matrix, const Array& l1, const Array& l2, const Array& alphas,
          double tolerance, int max_iterations, const py::function& poll, Array& coefficients) {
  const LassoProblem problem{matrix.data(), matrix.shape(0), as_span(l1),          as_span(l2),
                             tolerance,     max_iterations,  interrupt_check(poll)};
  const py::gil_scoped_release unlocked;
  return lasso_path(problem, as_span(alphas), coefficients.mutable_data());
}

py::tuple pls(const Array& rows, const Array& scale, py::ssize_t count, double rank_tolerance,
              const py::function& poll) {
  const PlsProblem problem{rows.data(), rows.shape(0), as_span(scale), rank_tolerance,
                           interrupt_check(poll)};
  Array weights({count, scale.size()});
  Array rotations({count, scale.size()});
  Array gains(count);
  const PlsComponents components{count, weights.mutable_data(), rotations.mutable_data(),
                                 gains.mutable_data()};
  py::ssize_t found = 0;
  {
    const py::gil_scoped_release unlocked;
    found = pls_components(problem, components);
  }
  return py::make_tuple(found, weights, rotations, gains);
}

}  // namespace

void bind_shrinkage(py::module_& module) {
  module.def("lasso_path", &lasso);
  module.def("pls_components", &pls);
}

}  // namespace pyfastsub
