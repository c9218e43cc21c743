from . import align as align
from . import isa as isa
