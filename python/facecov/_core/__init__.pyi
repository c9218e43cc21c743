from . import align as align
from . import cascade as cascade
from . import isa as isa
from . import pairs as pairs
from . import quality as quality
from . import roc as roc
from . import score as score
