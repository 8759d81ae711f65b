#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "bindings/unlocked.hpp"
#include "sparse_ridge/local_search.hpp"
#include "sparse_ridge/search.hpp"

namespace pyfastsub {
namespace {

using Array = py::array_t<double, py::array::c_style>;

std::unique_ptr<RidgeProblem> pose(const Array& values, double penalty,
                                   const std::vector<Columns>& terms, std::vector<Terms> needs,
                                   const Terms& included, const std::vector<Terms>& conflicts,
                                   int base_size, bool orders_twins, const py::function& listener) {
  const std::span entries(values.data(), values.size());
  const int n_rows = static_cast<int>(values.shape(0));
  return unlocked(listener, [&](Heartbeat& heartbeat) {
    auto problem = std::make_unique<RidgeProblem>(
        entries, n_rows, penalty, terms, Rules(needs, included, conflicts), base_size, heartbeat);
    if (orders_twins && problem->order_twins(needs)) {
      problem->rules = Rules(std::move(needs), included, conflicts);
    }
    return problem;
  });
}

std::vector<Model> fit(const RidgeProblem& problem, std::vector<Terms> sets, Array& scaled,
                       const py::function& listener) {
  const std::span values(scaled.mutable_data(), scaled.size());
  const std::size_t width = scaled.shape(1);
  return unlocked(listener, [&](Heartbeat& heartbeat) {
    std::vector<Model> models;
    for (Terms& terms : sets) {
      heartbeat.beat();
      models.push_back(problem.fit(std::move(terms), values.subspan(models.size() * width, width)));
    }
    return models;
  });
}

}  // namespace

void bind_sparse_ridge(py::module_& module) {
  py::class_<RidgeProblem>(module, "RidgeProblem")
      // The problem reads the array in place, so it must not be a converted copy.
      .def(py::init(&pose), py::arg().noconvert(), py::arg(), py::arg(), py::arg(), py::arg(),
           py::arg(), py::arg(), py::arg(), py::arg(), py::keep_alive<1, 2>())
      .def("whole", &RidgeProblem::whole)
      .def("fit", &fit, py::arg(), py::arg().noconvert(), py::arg())
      .def("search",
           [](const RidgeProblem& problem, Incumbents& incumbents, std::vector<Subproblem> parts,
              int n_threads, double seconds, double work, const py::function& listener) {
             Remainder left = unlocked(listener, [&](Heartbeat& heartbeat) {
               return ridge_search(problem, std::move(parts), {n_threads, seconds, work},
                                   incumbents, heartbeat);
             });
             return std::pair(std::move(left.parts), left.work_done);
           });

  py::class_<RidgeLocalSearch>(module, "RidgeLocalSearch")
      .def(py::init<const RidgeProblem&, int, int>(), py::keep_alive<1, 2>())
      .def("start",
           [](RidgeLocalSearch& local, double work, double seconds, const py::function& listener) {
             unlocked(listener,
                      [&](Heartbeat& heartbeat) { local.start(work, seconds, heartbeat); });
             return local.models();
           })
      .def("improve",
           [](RidgeLocalSearch& local, double work, double seconds, bool /*all_sizes*/,
              const py::function& listener) {
             unlocked(listener,
                      [&](Heartbeat& heartbeat) { local.improve(work, seconds, heartbeat); });
             return local.models();
           })
      .def("polish", [](RidgeLocalSearch& local, const Terms& terms, const py::function& listener) {
        return unlocked(listener,
                        [&](Heartbeat& heartbeat) { return local.polish(terms, heartbeat); });
      });
}

}  // namespace pyfastsub
