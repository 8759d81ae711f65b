#include "glm/glm.hpp"

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "bindings/arrays.hpp"
#include "bindings/chains.hpp"
#include "bindings/unlocked.hpp"
#include "glm/average.hpp"
#include "glm/refits.hpp"
#include "search/model_average.hpp"
#include "stepwise/stepwise.hpp"

namespace pyfastsub {
namespace {

std::span<const double> span_of(const Array& values) {
  return {values.data(), static_cast<std::size_t>(values.size())};
}

std::unique_ptr<GlmProblem> pose(const Problem& linear, bool is_binomial, bool has_intercept,
                                 const std::array<Array, 6>& arrays, const py::function& listener) {
  const auto& [columns, centres, scales, y, weights, offset] = arrays;
  const Observations given{span_of(columns), span_of(centres), span_of(scales),
                           span_of(y),       span_of(weights), span_of(offset)};
  const Family family = is_binomial ? Family::kBinomial : Family::kPoisson;
  return unlocked(listener, [&](Heartbeat& heartbeat) {
    return std::make_unique<GlmProblem>(linear, family, has_intercept, given, heartbeat);
  });
}

std::vector<Estimate> fit(const GlmProblem& problem, const std::vector<Terms>& sets,
                          const py::function& listener) {
  return unlocked(listener, [&](Heartbeat& heartbeat) {
    const std::unique_ptr<Fitter> fitter = make_fitter(problem, [&] { heartbeat.beat(); });
    std::vector<Estimate> estimates(sets.size());
    std::ranges::transform(sets, estimates.begin(),
                           [&](const Terms& terms) { return fitter->fit(terms); });
    return estimates;
  });
}

Stepper stepper_of(const GlmProblem& problem, Heartbeat& heartbeat) {
  return {problem.linear, std::make_unique<Refits>(problem, heartbeat)};
}

void bind_average(py::module_& module) {
  py::class_<GlmAveraging> bound(module, "GlmAveraging");
  bound
      .def(py::init([](const GlmProblem& problem, const Array& by_size, const Array& log_odds,
                       std::vector<Combination> estimands) {
             return GlmAveraging{problem, to_vector(by_size), to_vector(log_odds),
                                 std::move(estimands)};
           }),
           py::keep_alive<1, 2>())
      .def("count_models",
           [](const GlmAveraging& self) {
             return count_models(self.problem.linear, self.max_size());
           })
      .def("sum_models",
           [](const GlmAveraging& self, const Totals& known, std::vector<Subproblem> parts,
              int n_threads, double seconds, double work, const py::function& listener) {
             Totals totals = known.blank();
             Remainder left = unlocked(listener, [&](Heartbeat& heartbeat) {
               return sum_glm_models(self, std::move(parts), {n_threads, seconds, work}, totals,
                                     heartbeat);
             });
             return std::tuple(std::move(left.parts), std::move(totals), left.work_done);
           });
  bind_chains(bound, [](const GlmAveraging& self, Heartbeat& heartbeat, const auto& run) {
    return run(
        {*glm_position(self, [&] { heartbeat.beat(); }), self.problem.linear.rules, self.log_odds});
  });
}

}  // namespace

void bind_glm(py::module_& module) {
  bind_average(module);
  py::class_<Estimate>(module, "Estimate")
      .def_readonly("model", &Estimate::model)
      .def_property_readonly(
          "coefficients", [](const Estimate& estimate) { return to_array(estimate.coefficients); })
      .def_readonly("has_idle_term", &Estimate::has_idle_term)
      .def_readonly("is_separated", &Estimate::is_separated)
      .def_readonly("pearson", &Estimate::pearson);

  py::class_<GlmProblem>(module, "GlmProblem")
      .def(py::init(&pose), py::keep_alive<1, 2>())
      .def_readonly("null_deviance", &GlmProblem::null_deviance)
      .def_readonly("least_loss", &GlmProblem::least_loss)
      .def("fit", &fit)
      .def("steps",
           [](const GlmProblem& problem, const Scoring& scoring, bool forward, bool swaps,
              int max_size, const py::function& listener) {
             const Criterion criterion = criterion_of(scoring);
             return unlocked(listener, [&](Heartbeat& heartbeat) {
               return stepwise_path(stepper_of(problem, heartbeat), criterion, forward, swaps,
                                    max_size);
             });
           })
      .def("polish",
           [](const GlmProblem& problem, const Terms& terms, const Scoring& scoring, bool swaps,
              const py::function& listener) {
             const Criterion criterion = criterion_of(scoring);
             return unlocked(listener, [&](Heartbeat& heartbeat) {
               Stepper stepper = stepper_of(problem, heartbeat);
               stepper.go_to(terms);
               stepper.descend(criterion, false);  // since swaps take many more fits
               stepper.descend(criterion, swaps);
               return stepper.model().terms;
             });
           })
      .def("search", [](const GlmProblem& problem, bool exhaustive, Incumbents& incumbents,
                        std::vector<Subproblem> parts, int n_threads, double seconds, double work,
                        const py::function& listener) {
        Remainder left = unlocked(listener, [&](Heartbeat& heartbeat) {
          return search_glm(problem, exhaustive, std::move(parts), {n_threads, seconds, work},
                            incumbents, heartbeat);
        });
        return std::pair(std::move(left.parts), left.work_done);
      });
}

}  // namespace pyfastsub
