#include "search/all_subsets.hpp"

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "bindings/arrays.hpp"
#include "bindings/chains.hpp"
#include "bindings/unlocked.hpp"
#include "search/model_average.hpp"

namespace pyfastsub {
namespace {

using Parts = std::vector<Subproblem>;
using Doubles = std::vector<double>;

// A row of scale, weight, mean and variance for each.
Array to_table(const std::vector<Moments>& list) {
  Array table({static_cast<int>(list.size()), 4});
  double* entry = table.mutable_data();
  for (const auto& [scale, weight, mean, variance] : list) {
    entry = std::ranges::copy(std::array{scale, weight, mean, variance}, entry).out;
  }
  return table;
}

std::vector<Moments> from_table(const Array& table) {
  std::vector<Moments> list;
  const Doubles values = to_vector(table);
  for (std::size_t at = 0; at < values.size(); at += 4) {
    list.push_back({values[at], values[at + 1], values[at + 2], values[at + 3]});
  }
  return list;
}

// A row for each of its share of all the weight, and its mean and variance within that share.
Array to_shares(const std::vector<Moments>& list, const Moments& all) {
  Array table({3, static_cast<int>(list.size())});
  auto entries = table.mutable_unchecked<2>();
  for (int index = 0; index < list.size(); ++index) {
    const Moments& own = list[index];
    const bool exists = own.weight > 0 && own.scale > -kInfinity;
    entries(0, index) = exists ? own.weight / all.weight * std::exp(own.scale - all.scale) : 0;
    entries(1, index) = exists ? own.mean : std::nan("");
    entries(2, index) = exists ? std::max(own.variance, 0.0) : std::nan("");
  }
  return table;
}

void bind_totals(py::module_& module) {
  using State = std::tuple<Array, Array, Array, int, double, std::vector<Leaders::Entry>>;
  py::class_<Totals>(module, "Totals")
      .def(py::init([](int n_terms, int n_estimates, int n_leaders) {
        return Totals(n_terms, n_estimates, Leaders(n_leaders));
      }))
      .def("blank", &Totals::blank)
      .def("with_leaders",
           [](Totals totals, const std::vector<Leaders::Entry>& more) {
             for (const auto& [log_weight, model] : more) {
               totals.leaders.offer(log_weight, model);
             }
             return totals;
           })
      .def("merged",
           [](Totals totals, const Totals& other) {
             totals.merge(other);
             return totals;
           })
      .def_property_readonly("log_weight", [](const Totals& self) { return self.all.log_weight(); })
      .def_property_readonly("terms",
                             [](const Totals& self) { return to_shares(self.terms, self.all); })
      .def_property_readonly("estimates",
                             [](const Totals& self) { return to_shares(self.estimates, self.all); })
      .def_property_readonly("leaders", [](const Totals& self) { return self.leaders.entries(); })
      .def(py::pickle(
          [](const Totals& self) {
            return State(to_table({self.all}), to_table(self.terms), to_table(self.estimates),
                         self.leaders.capacity(), self.leaders.floor(), self.leaders.entries());
          },
          [](const State& state) {
            const auto& [all, terms, estimates, capacity, floor, entries] = state;
            Totals totals(0, 0, Leaders(capacity, floor));
            totals.all = from_table(all).front();
            totals.terms = from_table(terms);
            totals.estimates = from_table(estimates);
            for (const auto& [log_weight, model] : entries) {
              totals.leaders.offer(log_weight, model);
            }
            return totals;
          }));
}

void bind_average(py::module_& module) {
  module.def("with_earlier_columns", [](const Problem& problem, const py::function& listener) {
    return unlocked(listener,
                    [&](Heartbeat& heartbeat) { return problem.with_earlier_columns(heartbeat); });
  });
  py::class_<Averaging> bound(module, "Averaging");
  bound
      .def(py::init([](const Problem& problem, double exponent, const Array& by_size,
                       const Array& log_odds, const Array& on_intercept, double intercept_variance,
                       std::vector<Estimands::Shares> borrowed) {
             return Averaging{problem,
                              {exponent, to_vector(by_size), to_vector(log_odds)},
                              {to_vector(on_intercept), intercept_variance, std::move(borrowed)}};
           }),
           py::keep_alive<1, 2>())
      .def("count_models",
           [](const Averaging& self) {
             return count_models(self.problem, self.weighting.max_size());
           })
      .def("sum_models", [](const Averaging& self, const Totals& known, Parts parts, int n_threads,
                            double seconds, double work, const py::function& listener) {
        Totals totals = known.blank();
        Remainder left = unlocked(listener, [&](Heartbeat& heartbeat) {
          return sum_models(self, known, std::move(parts), {n_threads, seconds, work}, totals,
                            heartbeat);
        });
        return std::tuple(std::move(left.parts), std::move(totals), left.work_done);
      });
  bind_chains(bound, [](const Averaging& self, Heartbeat& /*heartbeat*/, const auto& run) {
    return run({*least_squares_position(self), self.problem.rules, self.weighting.log_odds});
  });
}

}  // namespace

void bind_all_subsets(py::module_& module) {
  bind_totals(module);
  bind_average(module);
  module.def("sum_r_squared", [](const Problem& problem, const Doubles& factors, Parts parts,
                                 int n_threads, double seconds, const py::function& listener) {
    Doubles sums;
    parts = unlocked(listener, [&](Heartbeat& heartbeat) {
      return sum_r_squared(problem, factors, std::move(parts), {n_threads, seconds}, sums,
                           heartbeat);
    });
    return py::make_tuple(parts, py::make_tuple(to_array(sums)));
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

}  // namespace pyfastsub
