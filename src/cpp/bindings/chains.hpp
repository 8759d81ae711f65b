// The methods by which Python runs Markov chains over the models of any loss.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdint>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "averaging/sampler.hpp"
#include "bindings/arrays.hpp"
#include "bindings/unlocked.hpp"

namespace pyfastsub {

// on_landscape(self, heartbeat, run) must return run(landscape), for a fresh position.
template <class Self, class OnLandscape>
void bind_chains(py::class_<Self>& bound, OnLandscape on_landscape) {
  bound.def("survey", [=](const Self& self, double density, std::uint64_t seed, double work,
                          const py::function& listener) {
    Survey found = unlocked(listener, [&](Heartbeat& heartbeat) {
      return on_landscape(self, heartbeat, [&](const Landscape& landscape) {
        return survey(landscape, density, seed, work, heartbeat);
      });
    });
    return std::tuple(std::move(found.peaks), std::move(found.swaps), found.work);
  });
  bound.def("sample", [=](const Self& self, std::vector<Terms> swaps, std::vector<Terms> jumps,
                          const Terms& landmark, int n_sweeps, const Totals& blank,
                          const Terms& start, std::uint64_t seed, const py::function& listener) {
    const Shortcuts shortcuts{std::move(swaps), std::move(jumps)};
    Stretch run = unlocked(listener, [&](Heartbeat& heartbeat) {
      return on_landscape(self, heartbeat, [&](const Landscape& landscape) {
        return sample(landscape, shortcuts, start, landmark, n_sweeps, seed, blank, heartbeat);
      });
    });
    return std::tuple(std::move(run.last), to_array(run.inclusion), to_array(run.n_looks),
                      std::move(run.visited), std::move(run.nearby), run.landmark.log_weight(),
                      run.work);
  });
}

}  // namespace pyfastsub
