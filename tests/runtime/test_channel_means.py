"""The further output that a guard reads, against the layers of the untouched file."""

from dataclasses import replace

import numpy as np
import onnx
import pytest

from facecov.errors import InputError
from facecov.runtime.cpu import open_uncached
from facecov.runtime.graph.channel_means import activations
from facecov.runtime.graph.source import read_graph
from facecov.runtime.graph_spec import Normalisation, channel_means_output
from facecov.runtime.int8.quantise import quantise
from support import graphs


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return graphs.embedder(tmp_path_factory.mktemp("means") / "net.onnx")


@pytest.mark.parametrize(("int8", "tolerance"), [(False, 1e-4), (True, 0.03)])
def test_the_means_are_those_of_the_layers(file, tmp_path, int8, tolerance):
    layers, images = tuple(activations(read_graph(file))), graphs.images(32)
    assert layers[0] == "c"
    model = onnx.load(file)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in layers)
    expected = [
        np.concatenate([layer.mean(axis=(0, 2, 3)) for layer in outputs[1:]])
        for outputs in graphs.stock(model.SerializeToString(), images)
    ]
    spec = replace(graphs.spec_of(file), layers=layers)
    if int8:
        content, file = quantise(file, spec, images), tmp_path / "int8.onnx"
        file.write_bytes(content)
        spec = graphs.spec_of(file, normalisation=Normalisation("rgb", (0, 0, 0), (1, 1, 1)))
    found = open_uncached(spec, file).run(images)[channel_means_output(layers)]
    assert np.linalg.norm(found - expected) < tolerance * np.linalg.norm(expected)


def test_a_missing_layer_is_named(file):
    with pytest.raises(InputError, match="no layer gone"):
        open_uncached(replace(graphs.spec_of(file), layers=("gone",)), file)
