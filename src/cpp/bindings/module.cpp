#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "simd/instruction_set.hpp"

namespace pyfastsub {
void bind_rows(pybind11::module_& module);
void bind_subsets(pybind11::module_& module);
void bind_all_subsets(pybind11::module_& module);
void bind_sparse_ridge(pybind11::module_& module);
void bind_shrinkage(pybind11::module_& module);
void bind_glm(pybind11::module_& module);
void bind_posi(pybind11::module_& module);
}  // namespace pyfastsub

PYBIND11_MODULE(_core, module) {
  module.doc() = "The compiled core of pyfastsub. Private: see _core.pyi.";
  module.def("supported_instruction_sets", &pyfastsub::supported_instruction_sets);
  pyfastsub::bind_rows(module);
  pyfastsub::bind_subsets(module);
  pyfastsub::bind_all_subsets(module);
  pyfastsub::bind_sparse_ridge(module);
  pyfastsub::bind_shrinkage(module);
  pyfastsub::bind_glm(module);
  pyfastsub::bind_posi(module);
}
