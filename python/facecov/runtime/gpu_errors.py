"""Reading onnxruntime's GPU errors, which bury their cause in C++ signatures and file names."""

import re

OUT_OF_MEMORY = "the GPU is out of memory"
NO_KERNELS = "this build of onnxruntime has no kernel image for the GPU"
_PARTITIONED = "TensorRT does not take the whole graph; use --device cuda"

# Of onnxruntime's arena, of CUDA, of cuDNN and of cuBLAS.
_MEMORY_SIGNS = re.compile(
    r"failed to allocate memory|available memory of|out of memory|alloc_failed|allocation[ _]failed", re.I
)
_KERNEL_SIGNS = re.compile(r"no ?kernel ?image", re.I)
# The profile names only the graph's input, and each partition would need one for its own.
_PARTITION_SIGNS = re.compile(r"no associated shape profiles|TensorRT input: .* has no shape")
_KNOWN_CAUSES = {OUT_OF_MEMORY: _MEMORY_SIGNS, NO_KERNELS: _KERNEL_SIGNS, _PARTITIONED: _PARTITION_SIGNS}
_LIBRARY_FAILURE = re.compile(r"\bCU[A-Z_]+ failure \d+: [^;\n]*")
_SOURCE_PLACE = re.compile(r"^\S+\.cc:\d+ [^(]*\([^)]*\) ")


def cause_of(error: Exception | str) -> str:
    text = str(error).strip()
    for cause, signs in _KNOWN_CAUSES.items():
        if signs.search(text):
            return cause
    failure = _LIBRARY_FAILURE.search(text)
    return failure[0].strip() if failure else _SOURCE_PLACE.sub("", text.partition("\n")[0])
