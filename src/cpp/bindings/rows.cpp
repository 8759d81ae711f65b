#include "rows/rows.hpp"

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

namespace py = pybind11;

namespace pyfastsub {
namespace {

using Array = py::array_t<double, py::array::c_style>;

std::optional<Array> normalise(Array& rows, const std::optional<Array>& weights,
                               double total_weight, bool centred) {
  const Index height = rows.shape(0);
  const Index width = rows.shape(1);
  std::vector<double> shares(height, 1 / total_weight);
  for (Index i = 0; weights && i < height; ++i) {
    shares[i] = weights->at(i) / total_weight;
  }
  Array moments({Index{3}, width});
  bool finite = false;
  {
    const py::gil_scoped_release unlocked;
    finite = normalise_rows(rows.mutable_data(), height, width, shares.data(), total_weight,
                            centred, {moments.mutable_data(), width});
  }
  return finite ? std::optional(moments) : std::nullopt;
}

py::tuple pool(const std::vector<Array>& moments, const std::vector<double>& weights) {
  const Index width = moments.at(0).shape(1);
  std::vector<Moments<const double>> parts;
  parts.reserve(moments.size());
  for (const Array& part : moments) {
    parts.emplace_back(part.data(), width);
  }
  Array pooled({Index{3}, width});
  Array ratios({std::ssize(parts), width});
  Array shifts({std::ssize(parts), width});
  pool_moments(parts, weights, width, {pooled.mutable_data(), width}, ratios.mutable_data(),
               shifts.mutable_data());
  return py::make_tuple(pooled, ratios, shifts);
}

// The parts' roots on the pooled scale, one under another, and then the shifts.
Array stack(const std::vector<Array>& roots, const Array& ratios, const Array& shifts) {
  const Index width = shifts.shape(1);
  Index height = shifts.shape(0);
  for (const Array& root : roots) {
    height += root.shape(0);
  }
  Array stacked({height, width});
  double* target = stacked.mutable_data();
  for (Index i = 0; i < std::ssize(roots); ++i) {
    scale_columns(roots[i].data(), ratios.data(i), roots[i].shape(0), width, target);
    target += roots[i].size();
  }
  std::copy_n(shifts.data(), shifts.size(), target);
  return stacked;
}

Array held_out(const Array& train, const Array& test, double test_weight, const Array& test_root) {
  const Index height = test_root.shape(0);
  const Index width = test_root.shape(1);
  Array rows({height + 1, width});
  held_out_rows({train.data(), width}, {test.data(), width}, test_weight, test_root.data(), height,
                width, rows.mutable_data());
  return rows;
}

Array unscale_rows(const Array& moments, Array& models) {
  const Index width = models.shape(1);
  Array intercepts(models.shape(0));
  for (Index i = 0; i < models.shape(0); ++i) {
    const std::span coef(models.mutable_data() + (i * width), width);
    intercepts.mutable_at(i) = unscale({moments.data(), width + 1}, coef);
  }
  return intercepts;
}

void add_gram(const Array& gram, const Array& ratio, Array& total) {
  const py::gil_scoped_release unlocked;
  add_scaled_gram(gram.data(), ratio.data(), ratio.size(), total.mutable_data());
}

Array triangle_of(const Array& rows) {
  const Index width = rows.shape(1);
  Array triangle({width, width});
  {
    const py::gil_scoped_release unlocked;
    triangulate(rows.data(), rows.shape(0), width, triangle.mutable_data());
  }
  return triangle;
}

}  // namespace

void bind_rows(py::module_& module) {
  module.def("normalise_rows", &normalise, py::arg("rows").noconvert(), py::arg("weights"),
             py::arg("total_weight"), py::arg("centred"));
  module.def("pool_moments", &pool);
  module.def("stack_roots", &stack);
  module.def("held_out_rows", &held_out);
  module.def("unscale", &unscale_rows, py::arg("moments"), py::arg("models").noconvert());
  module.def("add_scaled_gram", &add_gram, py::arg("gram"), py::arg("ratio"),
             py::arg("total").noconvert());
  module.def("triangulate", &triangle_of);
}

}  // namespace pyfastsub
