"""The values of the settings that every layer passes on. Naming them loads no inference library."""

from typing import Literal

Device = Literal["auto", "cpu", "cuda", "tensorrt"]
Precision = Literal["auto", "float", "int8"]
