#include "bindings/bindings.hpp"

namespace facecov::bindings {

void register_isa(py::module_ module);

PYBIND11_MODULE(_core, module) {
  register_isa(module.def_submodule("isa"));
}

}  // namespace facecov::bindings
