"""An ONNX model in a form that is easy to rewrite."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from facecov.runtime.ort import cpu_inference, ort

Array = NDArray[Any]

# onnxruntime 1.23 reads nothing newer, and later versions only add data types.
_IR_VERSION = 10
_LENT_BYTES = 1 << 16
_PREFIX = "facecov/"
_AXES_AS_INPUT_OPSET = 13


def attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    found = next((item for item in node.attribute if item.name == name), None)
    return default if found is None else helper.get_attribute_value(found)


def set_attribute(node: NodeProto, name: str, value: Any) -> None:
    """None removes it."""
    kept = [item for item in node.attribute if item.name != name]
    del node.attribute[:]
    node.attribute.extend(kept if value is None else [*kept, helper.make_attribute(name, value)])


def subgraphs(node: NodeProto) -> list[onnx.GraphProto]:
    return [item.g for item in node.attribute if item.type == onnx.AttributeProto.GRAPH]


def names_read(node: NodeProto) -> Iterator[str]:
    """Its inputs, and what the bodies of If, Loop and Scan take from the scope around them."""
    yield from filter(None, node.input)
    for body in subgraphs(node):
        yield from (output.name for output in body.output)
        for inner in body.node:
            yield from names_read(inner)


def dimensions(value: ValueInfoProto) -> tuple[int | None, ...]:
    """None for a free axis."""
    return tuple(axis.dim_value if axis.dim_value > 0 else None for axis in value.type.tensor_type.shape.dim)


@dataclass
class Graph:
    """Nodes may be in any order while a pass runs. Constants are shared, so never change one in place."""

    input: ValueInfoProto
    outputs: list[str]
    nodes: list[NodeProto]
    constants: dict[str, Array]
    opsets: dict[str, int]
    functions: list[onnx.FunctionProto]
    names_made: int = 0

    @classmethod
    def from_model(cls, model: onnx.ModelProto) -> "Graph":
        constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        # Old exporters list the weights as inputs too, and quantisers leave those names behind.
        read = {name for node in model.graph.node for name in names_read(node)}
        needed = read - {*constants, *(name for node in model.graph.node for name in node.output)}
        inputs = [value for value in model.graph.input if value.name in needed]
        if len(inputs) != 1:
            raise ValueError(
                f"it has {len(inputs)} inputs ({', '.join(value.name for value in inputs)}), where facecov "
                "gives one image: export it with the others as constants"
            )
        opsets = {
            "" if opset.domain == "ai.onnx" else opset.domain: opset.version for opset in model.opset_import
        }
        outputs = [value.name for value in model.graph.output]
        # Copies, since a message keeps its whole model alive.
        return cls(
            deepcopy(inputs[0]),
            outputs,
            deepcopy(list(model.graph.node)),
            constants,
            opsets,
            deepcopy(list(model.functions)),
            # A graph that facecov wrote has such names already.
            max(map(int, re.findall(rf"{_PREFIX}(\d+)", " ".join(read))), default=0),
        )

    def to_model(self, external: Collection[str] = ()) -> onnx.ModelProto:
        """The constants named in `external` are declared, and left out."""
        self.tidy()
        outputs = [ValueInfoProto(name=name) for name in self.outputs]
        model = helper.make_model(
            helper.make_graph(self.nodes, "facecov", [self.input], outputs),
            opset_imports=[helper.make_opsetid(*opset) for opset in self.opsets.items()],
            functions=self.functions,
            ir_version=_IR_VERSION,
        )
        for name, value in self.constants.items():  # in place: the helpers would copy all weights twice
            model.graph.initializer.append(
                (_declare if name in external else numpy_helper.from_array)(value, name)
            )
        return model

    def to_bytes(self) -> bytes:
        return bytes(self.to_model().SerializeToString())

    def on_cpu(self, options: Any) -> Any:
        """An onnxruntime session. Large weights are lent to it, since serialising takes three copies."""
        self.tidy()
        lent = {
            name: ort.OrtValue.ortvalue_from_numpy(np.ascontiguousarray(value))
            for name, value in self.constants.items()
            if value.dtype == np.float32 and value.nbytes > _LENT_BYTES
        }
        if lent:
            options.add_external_initializers(list(lent), list(lent.values()))
        inference = cpu_inference(self.to_model(lent).SerializeToString(), options)
        inference.lent = lent  # they must live as long as it does
        return inference

    def copy(self) -> "Graph":
        return replace(
            self,
            input=deepcopy(self.input),
            outputs=list(self.outputs),
            nodes=deepcopy(self.nodes),
            constants=dict(self.constants),
            opsets=dict(self.opsets),
        )

    def tidy(self) -> None:
        """Sort the nodes, and drop the nodes and constants that no output needs."""
        producers = {name: node for node in self.nodes for name in node.output}
        ordered: dict[int, NodeProto] = {}
        seen: set[str] = set()
        stack = [(name, False) for name in reversed(self.outputs)]
        while stack:
            name, inputs_done = stack.pop()
            if inputs_done:
                ordered.setdefault(id(producers[name]), producers[name])
            elif name not in seen:
                seen.add(name)
                if name in producers:
                    stack += [(name, True), *((read, False) for read in names_read(producers[name]))]
        self.nodes = list(ordered.values())
        self.constants = {name: value for name, value in self.constants.items() if name in seen}

    def find(self, *op_types: str) -> list[NodeProto]:
        return [node for node in self.nodes if node.op_type in op_types and not node.domain]

    def producer(self, name: str) -> NodeProto | None:
        return next((node for node in self.nodes if name in node.output), None)

    def readers(self, name: str) -> list[NodeProto]:
        return [node for node in self.nodes if name in names_read(node)]

    def only_reader(self, name: str) -> NodeProto | None:
        """The node that reads `name`, where nothing else does and it is no output."""
        readers = self.readers(name)
        alone = len(readers) == 1 and list(readers[0].input).count(name) == 1 and name not in self.outputs
        return readers[0] if alone else None

    def new_name(self) -> str:
        self.names_made += 1
        return f"{_PREFIX}{self.names_made}"

    def constant(self, value: Any, dtype: Any = np.float32) -> str:
        name = self.new_name()
        self.constants[name] = np.array(value, dtype, order="C")
        return name

    def add(self, op_type: str, inputs: Sequence[str], output: str | None = None, **attributes: Any) -> str:
        """Add a node, and return the name of its output."""
        output = output or self.new_name()
        self.nodes.append(helper.make_node(op_type, inputs, [output], **attributes))
        return output

    def remove(self, removed: NodeProto) -> None:
        self.nodes = [node for node in self.nodes if node is not removed]

    def rename(self, old: str, new: str) -> None:
        """In every node. The graph's own input and outputs keep their names."""
        rename_in(self.nodes, old, new)
        if old in self.constants:
            self.constants[new] = self.constants[old]

    def detach_output(self, name: str) -> str:
        """Move an output's value to a new name, so that an added node can produce the output."""
        inner = self.new_name()
        self.rename(name, inner)
        self.constants.pop(name, None)
        return inner

    def cast(self, name: str, to: int = TensorProto.FLOAT, output: str | None = None) -> str:
        return self.add("Cast", [name], output, to=to)

    def unsqueeze(self, name: str, axis: int, output: str | None = None) -> str:
        if self.opsets[""] < _AXES_AS_INPUT_OPSET:
            return self.add("Unsqueeze", [name], output, axes=[axis])
        return self.add("Unsqueeze", [name, self.constant([axis], np.int64)], output)


def _declare(value: Array, name: str) -> TensorProto:
    tensor = TensorProto(
        name=name, dims=value.shape, data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL
    )
    tensor.external_data.add(key="location", value="lent")
    return tensor


def rename_in(nodes: Iterable[NodeProto], old: str, new: str) -> None:
    for node in nodes:
        for names in (node.input, node.output):
            if old in names:
                names[:] = [new if name == old else name for name in names]
        for body in subgraphs(node):
            rename_in(body.node, old, new)
