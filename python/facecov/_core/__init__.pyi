from . import align as align
from . import isa as isa
from . import score as score
