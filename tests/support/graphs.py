"""Small generated ONNX networks, and what stock onnxruntime makes of them."""

import hashlib

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper

from facecov.models.card import ARCFACE_CROP, Card, Crop
from facecov.runtime.graph_spec import GraphSpec, Normalisation
from facecov.runtime.ort import cpu_inference, session_options

SIDE = 16
SKEWED = Normalisation("bgr", (120.0, 110.0, 100.0), (50.0, 60.0, 70.0))


def write(path, body, *, image=f"float[1,3,{SIDE},{SIDE}]", outputs="float[] y", opset=13, seed=0, **weights):
    """`body` is ONNX text that reads `x`. A weight is an array, or the shape of a random one."""
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": {opset}]> net ({image} x) => ({outputs}) {{ {body} }}'
    )
    random = np.random.default_rng(seed)
    for name, value in weights.items():
        if isinstance(value, tuple):
            value = random.normal(0, np.prod(value[1:]) ** -0.5, value).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    onnx.save(model, path)
    return path


def floats(values, shape=-1):
    return np.asarray(values, np.float32).reshape(shape)


def embedder(path, seed=0, slopes=None):
    """A small IResNet: PRelu, batch normalisation on both sides of layers, a residual sum, batch 1."""
    body = """
        a = Conv<pads=[1,1,1,1]>(x, w1)
        b = BatchNormalization(a, gain, shift, mean, variance)
        c = PRelu(b, slopes)
        d = Conv<pads=[1,1,1,1], strides=[2,2]>(c, w2)
        e = BatchNormalization(d, gain, shift, mean, variance)
        f = Conv<pads=[1,1,1,1]>(e, w3)
        g = PRelu(f, slopes)
        h = Conv<pads=[1,1,1,1], group=16>(g, w4)
        i = Relu(h)
        j = Conv(i, w5)
        k = Add(j, d)
        l = BatchNormalization(k, gain, shift, mean, variance)
        m = Dropout(l)
        n = Flatten(m)
        o = Gemm<transB=1>(n, w6)
        y = Reshape(o, target)
    """
    shapes = {"w1": (16, 3, 3, 3), "w2": (16, 16, 3, 3), "w3": (16, 16, 3, 3), "w4": (16, 1, 3, 3)}
    return write(
        path,
        body,
        seed=seed,
        **shapes,
        w5=(16, 16, 1, 1),
        w6=(32, 16 * 8 * 8),
        gain=floats(np.linspace(-1.5, 2, 16)),
        shift=(16,),
        mean=(16,),
        variance=floats(np.linspace(0.5, 2, 16)),
        slopes=floats(np.linspace(-0.5, 1.4, 16) if slopes is None else slopes, (-1, 1, 1)),
        target=np.array([1, 32]),
    )


def detector(path, *, batch_axis=True):
    """Scores and boxes at three strides, with the batch and a Resize's size baked in, as in SCRFD."""
    order, lead = ("0,2,3,1", [1]) if batch_axis else ("2,3,0,1", [])
    body = """
        f32 = AveragePool<kernel_shape=[32,32], strides=[32,32]>(x)
        coarse = AveragePool<kernel_shape=[16,16], strides=[16,16]>(x)
        up = Resize(f32, none, none, sizes)
        f16 = Add(coarse, up)
        f8 = AveragePool<kernel_shape=[8,8], strides=[8,8]>(x)
    """
    names = [(kind, stride) for kind in ("score", "box") for stride in (8, 16, 32)]
    for kind, stride in names:
        body += f"""
            {kind}{stride}a = Conv(f{stride}, {kind}_weight)
            {kind}{stride}b = Transpose<perm=[{order}]>({kind}{stride}a)
            {kind}_{stride} = Reshape({kind}{stride}b, {kind}_shape)
        """
    return write(
        path,
        body,
        image="float[1,3,160,160]",
        outputs=", ".join(f"float[] {kind}_{stride}" for kind, stride in names),
        opset=11,
        none=floats([]),
        sizes=np.array([1, 3, 10, 10]),
        score_weight=(2, 3, 1, 1),
        box_weight=(8, 3, 1, 1),
        score_shape=np.array([*lead, -1, 1]),
        box_shape=np.array([*lead, -1, 4]),
    )


def spec_of(path, size=(SIDE, SIDE), normalisation=SKEWED):
    return GraphSpec(hashlib.sha256(path.read_bytes()).hexdigest(), normalisation, size)


def card_of(path, **fields):
    template = tuple((x * SIDE / 112, y * SIDE / 112) for x, y in ARCFACE_CROP.template)
    return Card(
        path.stem, "embedder", spec_of(path).sha256, path.name, SKEWED, Crop((SIDE, SIDE), template), **fields
    )


def images(count, height=SIDE, width=SIDE, seed=1):
    return np.random.default_rng(seed).integers(0, 256, (count, height, width, 3), np.uint8)


def stock(model, pixels, normalisation=SKEWED, arrange=lambda image: image.transpose(2, 0, 1)[None]):
    """Each image's outputs from the untouched file, normalised in NumPy."""
    inference = cpu_inference(
        model if isinstance(model, bytes) else str(model), session_options(optimise=False)
    )
    values = (
        pixels[..., :: -1 if normalisation.channels == "bgr" else 1] - np.array(normalisation.mean)
    ) / normalisation.std
    name = inference.get_inputs()[0].name
    return [inference.run(None, {name: arrange(image.astype(np.float32))}) for image in values]


def assert_same(outputs, expected, tolerance=1e-4):
    """A session's outputs against those of `stock`, by relative length. 1e-4 is a cosine of 1 - 5e-9."""
    for row, image in enumerate(expected):
        for found, wanted in zip(outputs.values(), image, strict=True):
            assert found.dtype == np.float32
            assert len(found) == len(expected)
            sigmoid_rounding = 1e-7 * np.sqrt(wanted.size)
            error = np.linalg.norm(found[row].ravel() - wanted.ravel())
            assert error <= tolerance * np.linalg.norm(wanted) + sigmoid_rounding


def unit(outputs):
    vectors = next(iter(outputs.values()))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
