#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "base/least_squares.hpp"
#include "bindings/unlocked.hpp"
#include "search/all_subsets.hpp"
#include "search/best_subset.hpp"
#include "stepwise/stepwise.hpp"

namespace pyfastsub {
namespace {

using Terms = std::vector<int>;
using Parts = std::vector<Subproblem>;
using Models = std::vector<std::pair<Columns, double>>;

template <class T>
py::array_t<T> to_array(const std::vector<T>& values) {
  return py::array_t<T>(static_cast<py::ssize_t>(values.size()), values.data());
}

Method method_of(bool exhaustive) { return exhaustive ? Method::kExhaustive : Method::kBound; }

py::tuple fit_models(const Problem& problem, const std::vector<Columns>& models,
                     const py::function& listener) {
  py::array_t<double> scaled({static_cast<int>(models.size()), problem.response});
  std::vector<double> rss;
  std::vector<Terms> terms;
  unlocked(listener, [&, row = scaled.mutable_data()](Heartbeat& heartbeat) mutable {
    LeastSquares fit(problem);
    for (const Columns& model : models) {
      heartbeat.beat();
      fit.fit(model);
      const std::vector<double> coefficients = fit.coefficients();
      std::fill_n(row, problem.response, 0.0);
      for (int position = 0; position < model.size(); ++position) {
        row[model[position]] = coefficients[position];
      }
      row += problem.response;
      rss.push_back(fit.rss());
      terms.push_back(problem.terms_of(model));
    }
  });
  return py::make_tuple(scaled, to_array(rss), terms);
}

void bind_problem(py::module_& module) {
  py::class_<Dependency>(module, "Dependency")
      .def_readonly("column", &Dependency::column)
      .def_readonly("on", &Dependency::on);

  py::class_<Problem>(module, "Problem")
      .def(py::init([](const py::array_t<double, py::array::c_style>& root,
                       const std::vector<Columns>& terms, const std::vector<Terms>& needs,
                       double n_observations, bool centred, double rank_tolerance,
                       const py::function& listener) {
             const std::span values(root.data(), root.size());
             const auto n_rows = static_cast<int>(root.shape(0));
             return unlocked(listener, [&](Heartbeat& heartbeat) {
               return std::make_unique<Problem>(values, n_rows, terms, needs, n_observations,
                                                centred, rank_tolerance, heartbeat);
             });
           }),
           // The problem reads the array in place, so it must not be a converted copy.
           py::arg().noconvert(), py::arg(), py::arg(), py::arg(), py::arg(), py::arg(), py::arg(),
           py::keep_alive<1, 2>())
      .def_readonly("basis", &Problem::basis)
      .def_readonly("basis_rss", &Problem::basis_rss)
      .def_readonly("dependencies", &Problem::dependencies)
      .def_readonly("full_rank", &Problem::full_rank)
      .def("independent_columns", &independent_columns)
      .def("fit", &fit_models);

  module.def("stepwise_path", [](const Problem& problem, const Terms& included, bool forward,
                                 bool swaps, int max_size, const py::function& listener) {
    return unlocked(listener, [&](Heartbeat& heartbeat) {
      return stepwise_path(problem, included, forward, swaps, max_size, heartbeat);
    });
  });

  using State = std::tuple<py::bytes, std::vector<double>, double, int>;
  py::class_<Subproblem>(module, "Subproblem")
      .def(py::init(&Subproblem::whole))
      .def_readonly("lower", &Subproblem::lower)
      .def_readonly("share", &Subproblem::share)
      .def(py::pickle(
          [](const Subproblem& part) {
            const py::bytes choices(reinterpret_cast<const char*>(part.choices.data()),
                                    part.choices.size());
            return State(choices, part.lower, part.share, part.lead);
          },
          [](const State& state) {
            const auto& [choices, lower, share, lead] = state;
            Subproblem part{{}, lower, share, lead};
            for (const char choice : std::string(choices)) {
              part.choices.push_back(static_cast<Choice>(choice));
            }
            return part;
          }));
}

void bind_search(py::module_& module) {
  py::class_<Incumbents>(module, "Incumbents")
      .def(py::init([](int n_best, std::vector<double> ceiling, std::vector<double> slope,
                       std::vector<double> offset, const Models& models) {
        auto incumbents = std::make_unique<Incumbents>(
            Goal{n_best, std::move(ceiling), std::move(slope), std::move(offset)});
        for (const auto& [columns, rss] : models) {
          incumbents->offer({columns, rss});
        }
        return incumbents;
      }))
      .def("models",
           [](const Incumbents& incumbents) {
             Models models;
             for (Model& model : incumbents.models()) {
               models.emplace_back(std::move(model.columns), model.rss);
             }
             return models;
           })
      .def("limits", [](const Incumbents& incumbents) {
        std::vector<double> limits(incumbents.max_size() + 1);
        for (int size = 0; size < limits.size(); ++size) {
          limits[size] = incumbents.limit(size);
        }
        return limits;
      });

  module.def("start_search", [](const Problem& problem, const Terms& included, double seconds,
                                Incumbents& incumbents, const py::function& listener) {
    unlocked(listener, [&](Heartbeat& heartbeat) {
      start_search(problem, included, seconds, incumbents, heartbeat);
    });
  });
  module.def("search", [](const Problem& problem, const Terms& included, bool exhaustive,
                          Incumbents& incumbents, Parts parts, int n_threads, double seconds,
                          const py::function& listener) {
    return unlocked(listener, [&](Heartbeat& heartbeat) {
      return search(problem, included, method_of(exhaustive), std::move(parts),
                    {n_threads, seconds}, incumbents, heartbeat);
    });
  });
  module.def("least_work",
             [](const Problem& problem, bool exhaustive, const Terms& included, int max_size) {
               return least_work(problem, method_of(exhaustive), included, max_size);
             });
}

py::tuple with_tally(const Parts& left, const Tally& tally) {
  return py::make_tuple(
      left, py::make_tuple(tally.weight, to_array(tally.inclusion), to_array(tally.coefficients)));
}

void bind_all_subsets(py::module_& module) {
  module.def("sum_weighted_models",
             [](const Problem& problem, double exponent, const std::vector<double>& log_weights,
                Parts parts, int n_threads, double seconds, const py::function& listener) {
               Tally tally;
               parts = unlocked(listener, [&](Heartbeat& heartbeat) {
                 return sum_weighted_models(problem, exponent, log_weights, std::move(parts),
                                            {n_threads, seconds}, tally, heartbeat);
               });
               return with_tally(parts, tally);
             });
  module.def("sum_r_squared",
             [](const Problem& problem, const std::vector<double>& factors, Parts parts,
                int n_threads, double seconds, const py::function& listener) {
               Tally tally;
               parts = unlocked(listener, [&](Heartbeat& heartbeat) {
                 return sum_r_squared(problem, factors, std::move(parts), {n_threads, seconds},
                                      tally, heartbeat);
               });
               return with_tally(parts, tally);
             });
  module.def("count_by_rss", [](const Problem& problem, double floor, int n_bins, Parts parts,
                                int n_threads, double seconds, const py::function& listener) {
    Spread spread{floor, n_bins, {}, {}, {}};
    parts = unlocked(listener, [&](Heartbeat& heartbeat) {
      return count_by_rss(problem, std::move(parts), {n_threads, seconds}, spread, heartbeat);
    });
    return py::make_tuple(parts, py::make_tuple(to_array(spread.counts), to_array(spread.lowest),
                                                to_array(spread.highest)));
  });
}

}  // namespace

void bind_subsets(py::module_& module) {
  module.attr("PERFECT_FIT") = kPerfectFit;
  bind_problem(module);
  bind_search(module);
  bind_all_subsets(module);
}

}  // namespace pyfastsub
