"""Giving a graph facecov's interface: uint8 RGB images in, float32 out."""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper

from facecov._util.arrays import Pixels
from facecov.runtime.graph.affine import Layer
from facecov.runtime.graph.editor import Array, Graph, dimensions
from facecov.runtime.graph_spec import FREE_AXES, GraphSpec, Normalisation

_COLOURS = 3


@dataclass(frozen=True)
class SourceInput:
    """The input as the file declares it."""

    name: str
    element_type: int
    channels_last: bool
    batch: int  # 1 where it is free
    width: int | None
    height: int | None

    @classmethod
    def of(cls, graph: Graph) -> "SourceInput":
        shape = dimensions(graph.input) or (None,) * 4
        channels_last = shape[-1] == _COLOURS and shape[1:2] != (_COLOURS,)
        if len(shape) != 4 or not (channels_last or shape[1] in (_COLOURS, None)):
            shown = "×".join(str(axis or "?") for axis in shape)
            raise ValueError(f"its input is {shown}, not a batch of colour images")
        height, width = shape[1:3] if channels_last else shape[2:]
        element_type = graph.input.type.tensor_type.elem_type
        return cls(graph.input.name, element_type, channels_last, shape[0] or 1, width, height)

    def feed(self, image: Pixels, normalisation: Normalisation) -> dict[str, Array]:
        """One image as the unprepared graph takes it, repeated to fill its batch."""
        ordered = image[..., ::-1] if normalisation.channels == "bgr" else image
        values = (ordered - np.array(normalisation.mean, np.float32)) / np.array(
            normalisation.std, np.float32
        )
        batch = np.stack([values if self.channels_last else values.transpose(2, 0, 1)] * self.batch)
        return {self.name: np.ascontiguousarray(batch, helper.tensor_dtype_to_np_dtype(self.element_type))}


def take_pixels(graph: Graph, source: SourceInput, spec: GraphSpec, *, batched: bool) -> None:
    """Replace the input by uint8 RGB (batch, height, width, 3), with the normalisation inside."""
    width, height = spec.size or (None, None)
    lengths = (None if batched else 1, height, width)
    shape = [*(length or name for length, name in zip(lengths, FREE_AXES, strict=True)), _COLOURS]
    graph.input = helper.make_tensor_value_info(graph.new_name(), TensorProto.UINT8, shape)
    values = graph.cast(graph.input.name)  # first, since TensorRT can do nothing else with bytes
    if not batched and source.batch > 1:
        values = graph.add("Concat", [values] * source.batch, axis=0)
    if not source.channels_last:
        values = graph.add("Transpose", [values], perm=[0, 3, 1, 2])
    by_channel = (_COLOURS,) if source.channels_last else (_COLOURS, 1, 1)
    mean, std = (
        np.reshape(spec.normalisation.mean, by_channel),
        np.reshape(spec.normalisation.std, by_channel),
    )
    if spec.normalisation.channels == "bgr":
        first = Layer.of(graph, graph.only_reader(source.name))
        if first is not None and first.groups == 1:
            first.weight, mean, std = first.weight[:, ::-1], mean[::-1], std[::-1]
            first.store(graph)
        else:
            order = graph.constant([2, 1, 0], np.int64)
            values = graph.add("Gather", [values, order], axis=3 if source.channels_last else 1)
    if mean.any():
        values = graph.add("Sub", [values, graph.constant(mean)])
    if (std != 1).any():
        values = graph.add("Div", [values, graph.constant(std)])
    if source.element_type != TensorProto.FLOAT:
        values = graph.cast(values, source.element_type)
    graph.rename(source.name, values)


def give_batches_of_floats(
    graph: Graph, source: SourceInput, examples: list[Array], *, batched: bool
) -> None:
    """Make each output float32, with one row for each image. `examples` are the unprepared outputs."""
    for name, example in zip(graph.outputs, examples, strict=True):
        if example.shape[:1] != (source.batch,):
            if source.batch > 1:
                raise ValueError(f"its output {name} has no batch axis")
            graph.unsqueeze(graph.detach_output(name), 0, name)
        elif source.batch > 1 and not batched:
            graph.add("Gather", [graph.detach_output(name), graph.constant([0], np.int64)], name)
        if example.dtype != np.float32:
            graph.cast(graph.detach_output(name), output=name)
