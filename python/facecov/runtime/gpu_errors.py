"""Reading onnxruntime's GPU errors, which bury their cause in C++ signatures and file names."""

import re

OUT_OF_MEMORY = "the GPU is out of memory"

# Of onnxruntime's arena, of CUDA, of cuDNN and of cuBLAS.
_MEMORY_SIGNS = re.compile(
    r"failed to allocate memory|available memory of|out of memory|alloc_failed|allocation[ _]failed", re.I
)
_LIBRARY_FAILURE = re.compile(r"\bCU[A-Z_]+ failure \d+: [^;\n]*")
_SOURCE_PLACE = re.compile(r"^\S+\.cc:\d+ [^(]*\([^)]*\) ")


def cause_of(error: Exception | str) -> str:
    text = str(error).strip()
    if _MEMORY_SIGNS.search(text):
        return OUT_OF_MEMORY
    failure = _LIBRARY_FAILURE.search(text)
    return failure[0].strip() if failure else _SOURCE_PLACE.sub("", text.partition("\n")[0])
