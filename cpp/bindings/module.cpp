#include "bindings/bindings.hpp"

namespace facecov::bindings {

void register_isa(py::module_ module);
void register_align(py::module_ module);
void register_cascade(py::module_ module);
void register_score(py::module_ module);
void register_pairs(py::module_ module);
void register_roc(py::module_ module);
void register_quality(py::module_ module);

PYBIND11_MODULE(_core, module) {
  register_isa(module.def_submodule("isa"));
  register_align(module.def_submodule("align"));
  register_cascade(module.def_submodule("cascade"));
  register_score(module.def_submodule("score"));
  register_pairs(module.def_submodule("pairs"));
  register_roc(module.def_submodule("roc"));
  register_quality(module.def_submodule("quality"));
}

}  // namespace facecov::bindings
