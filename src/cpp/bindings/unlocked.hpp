// How a binding calls a long computation.
#pragma once

#include <pybind11/pybind11.h>

#include "base/heartbeat.hpp"

namespace pyfastsub {

namespace py = pybind11;

// Runs work(heartbeat) without the GIL. Each beat handles signals, and then calls the listener.
template <class Work>
auto unlocked(const py::function& listener, Work work) {
  Heartbeat heartbeat([&](double share_left) {
    const py::gil_scoped_acquire locked;
    if (PyErr_CheckSignals() != 0) {
      throw py::error_already_set();
    }
    listener(share_left);
  });
  const py::gil_scoped_release released;
  return work(heartbeat);
}

}  // namespace pyfastsub
