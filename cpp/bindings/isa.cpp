#include "common/isa.hpp"

#include "bindings/bindings.hpp"

namespace facecov::bindings {

void register_isa(py::module_ module) {
  module.def("supported", &supported_isas);
  module.def("active", &active_isa_name);
  module.def("select", &select_isa, py::arg("name"));
}

}  // namespace facecov::bindings
