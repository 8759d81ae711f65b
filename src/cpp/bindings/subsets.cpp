#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "bindings/arrays.hpp"
#include "bindings/unlocked.hpp"
#include "linear/least_squares.hpp"
#include "linear/term_fit.hpp"
#include "search/best_subset.hpp"
#include "stepwise/local_search.hpp"
#include "stepwise/stepwise.hpp"

namespace pyfastsub {
namespace {

using Parts = std::vector<Subproblem>;
using Models = std::vector<Model>;

std::optional<Criterion> criterion_if(const std::optional<Scoring>& scoring) {
  return scoring ? std::optional(criterion_of(*scoring)) : std::nullopt;
}

Method method_of(bool exhaustive) { return exhaustive ? Method::kExhaustive : Method::kBound; }

Root root_of(const Array& values, double freedom) {
  return {std::span(values.data(), values.size()), static_cast<int>(values.shape(0)), freedom};
}

py::tuple fit(const Problem& problem, const std::vector<Terms>& sets,
              const py::function& listener) {
  Array scaled({static_cast<int>(sets.size()), problem.root.response});
  const std::span values(scaled.mutable_data(), scaled.size());
  std::ranges::fill(values, 0);
  const std::vector<Model> models = unlocked(
      listener, [&](Heartbeat& heartbeat) { return fit_models(problem, sets, values, heartbeat); });
  std::vector<py::ssize_t> sizes;
  std::vector<double> losses;
  for (const Model& model : models) {
    sizes.push_back(model.size);
    losses.push_back(model.loss);
  }
  return py::make_tuple(to_array(sizes), scaled, to_array(losses));
}

void bind_problem(py::module_& module) {
  py::class_<Dependency>(module, "Dependency")
      .def_readonly("column", &Dependency::column)
      .def_readonly("on", &Dependency::on);

  py::class_<Basis>(module, "Basis")
      .def(py::init([](const Array& values, double freedom, const py::function& listener) {
        const Root root = root_of(values, freedom);
        Columns columns(root.response);
        std::iota(columns.begin(), columns.end(), 0);
        return unlocked(listener,
                        [&](Heartbeat& heartbeat) { return Basis::of(root, columns, heartbeat); });
      }))
      .def_property_readonly("rank", &Basis::rank)
      .def_readonly("columns", &Basis::columns)
      .def_readonly("rss", &Basis::rss)
      .def_readonly("dependencies", &Basis::dependencies)
      .def_readonly("is_wide", &Basis::is_wide);

  py::class_<Problem>(module, "Problem")
      .def(py::init([](const Array& values, double freedom, std::vector<Columns> terms,
                       std::vector<Terms> needs, const Terms& included,
                       const std::vector<Terms>& conflicts, const py::function& listener) {
             Root root = root_of(values, freedom);
             return unlocked(listener, [&](Heartbeat& heartbeat) {
               return std::make_unique<Problem>(std::move(root), std::move(terms),
                                                Rules(std::move(needs), included, conflicts),
                                                heartbeat);
             });
           }),
           // The problem reads the array in place, so it must not be a converted copy.
           py::arg().noconvert(), py::arg(), py::arg(), py::arg(), py::arg(), py::arg(), py::arg(),
           py::keep_alive<1, 2>())
      .def_readonly("given_basis", &Problem::given_basis)
      .def_readonly("basis", &Problem::basis)
      .def_property_readonly("widths",
                             [](const Problem& problem) {
                               std::vector<int> widths(problem.n_terms());
                               std::ranges::transform(problem.terms, widths.begin(), &Term::width);
                               return widths;
                             })
      .def("whole", &Problem::whole)
      .def("fit", &fit);

  module.def("stepwise_path", [](const Problem& problem, const Scoring& scoring, bool forward,
                                 bool swaps, int max_size, const py::function& listener) {
    const Criterion criterion = criterion_of(scoring);
    return unlocked(listener, [&](Heartbeat& heartbeat) {
      return stepwise_path({problem, swaps || !forward, heartbeat}, criterion, forward, swaps,
                           max_size);
    });
  });

  using State = std::tuple<py::bytes, std::vector<double>, double, int, std::vector<Terms>>;
  py::class_<Subproblem>(module, "Subproblem")
      .def_readonly("lower", &Subproblem::lower)
      .def_readonly("share", &Subproblem::share)
      .def(py::pickle(
          [](const Subproblem& part) {
            const py::bytes choices(reinterpret_cast<const char*>(part.choices.data()),
                                    part.choices.size());
            return State(choices, part.lower, part.share, part.lead, part.groups);
          },
          [](const State& state) {
            const auto& [choices, lower, share, lead, groups] = state;
            Subproblem part{{}, lower, share, lead, groups};
            for (const char choice : std::string(choices)) {
              part.choices.push_back(static_cast<Choice>(choice));
            }
            return part;
          }));
}

void bind_local_search(py::module_& module) {
  py::class_<LocalSearch>(module, "LocalSearch")
      .def(
          py::init([](const Problem& problem, int max_size, const std::optional<Scoring>& scoring) {
            return std::make_unique<LocalSearch>(problem, max_size, criterion_if(scoring));
          }),
          py::keep_alive<1, 2>())
      .def("start",
           [](LocalSearch& local, double work, double seconds, const py::function& listener) {
             return unlocked(listener, [&](Heartbeat& heartbeat) {
               local.start(work, seconds, heartbeat);
               return local.models(heartbeat);
             });
           })
      .def("improve", [](LocalSearch& local, double work, double seconds, bool all_sizes,
                         const py::function& listener) {
        return unlocked(listener, [&](Heartbeat& heartbeat) {
          local.improve(work, seconds, all_sizes, heartbeat);
          return local.models(heartbeat);
        });
      });

  module.def("first_of_span", [](const Problem& problem, const Model& model) {
    return TermFit(problem).first_of_span(model);
  });
  module.def("polish", [](const Problem& problem, const Terms& terms, const Scoring& scoring,
                          const py::function& listener) {
    const Criterion criterion = criterion_of(scoring);
    return unlocked(listener, [&](Heartbeat& heartbeat) {
      return polish(problem, terms, criterion, heartbeat);
    });
  });
}

void bind_search(py::module_& module) {
  using State = std::tuple<Terms, int, double>;
  py::class_<Model>(module, "Model")
      .def_readonly("terms", &Model::terms)
      .def_readonly("size", &Model::size)
      .def_readonly("loss", &Model::loss)
      .def(py::pickle([](const Model& model) { return State(model.terms, model.size, model.loss); },
                      [](const State& state) {
                        return Model{std::get<0>(state), std::get<1>(state), std::get<2>(state)};
                      }));

  py::class_<Incumbents>(module, "Incumbents")
      .def(py::init([](int n_best, const Array& ceiling, const std::optional<Scoring>& scoring,
                       Models models) {
        auto incumbents =
            std::make_unique<Incumbents>(Goal{n_best, to_vector(ceiling), criterion_if(scoring)});
        if (const auto& criterion = incumbents->goal().criterion) {
          // The best first, since each better one moves every limit.
          std::ranges::sort(models, {}, [&](const Model& model) {
            return criterion->score(model.size, model.loss);
          });
        }
        for (Model& model : models) {
          incumbents->offer(std::move(model));
        }
        return incumbents;
      }))
      .def("models", &Incumbents::models)
      .def("limits", [](const Incumbents& incumbents) {
        std::vector<double> limits(incumbents.max_size() + 1);
        for (int size = 0; size < limits.size(); ++size) {
          limits[size] = incumbents.limit(size);
        }
        return to_array(limits);
      });

  module.def("search",
             [](const Problem& problem, bool exhaustive, Incumbents& incumbents, Parts parts,
                int n_threads, double seconds, double work, const py::function& listener) {
               Remainder left = unlocked(listener, [&](Heartbeat& heartbeat) {
                 return search(problem, method_of(exhaustive), std::move(parts),
                               {n_threads, seconds, work}, incumbents, heartbeat);
               });
               return std::pair(std::move(left.parts), left.work_done);
             });
  module.def("least_work", [](const Problem& problem, bool exhaustive, int max_size) {
    return least_work(problem, method_of(exhaustive), max_size);
  });
}

}  // namespace

void bind_subsets(py::module_& module) {
  module.attr("PERFECT_FIT") = kPerfectFit;
  module.attr("RANK_TOLERANCE") = kRankTolerance;
  bind_problem(module);
  bind_local_search(module);
  bind_search(module);
}

}  // namespace pyfastsub
