"""Small protocols with known error counts, and a reader for the page."""

from html.parser import HTMLParser

import numpy as np

from facecov.protocols.protocol import ScoreBlock, ScoreProtocol

THRESHOLD = 0.5
AWKWARD = (
    "<script>alert(1)</script>",
    "=1+1",
    "$\\x{$",
    "王小明",
    'a & "b" </svg>',
    "{{ 7 * 7 }}",
    "long " * 30 + "end",
)


def counted(groups, *, pairs=2000, covariates=("site",), named=True):
    """`groups` maps a value, or a tuple of them, to its (false non-matches, false matches) at THRESHOLD.

    Each group has `pairs` pairs of each class, and no subject is in two pairs.
    """
    keys = [key if isinstance(key, tuple) else (key,) for key in groups]
    wrong = np.concatenate([np.arange(pairs) < errors for counts in groups.values() for errors in counts])
    genuine = np.tile(np.repeat([True, False], pairs), len(groups))
    scores = np.where(genuine != wrong, 0.6, 0.1) + np.random.default_rng(0).uniform(0, 0.3, len(wrong))
    categories, columns = {}, {}
    for name, values in zip(covariates, zip(*keys, strict=True), strict=True):
        categories[name], codes = np.unique(np.array(values, object), return_inverse=True)
        columns[name] = np.repeat(codes, 2 * pairs).astype(np.int32)
    a = np.arange(0, 2 * len(wrong), 2, dtype=np.int32)
    subjects = (a, (a + ~genuine).astype(np.int32)) if named else (None, None)
    block = ScoreBlock(scores, genuine, *subjects, columns)
    names = np.arange(2 * len(wrong)).astype(str).astype(object) if named else None
    return ScoreProtocol("counted", lambda: iter([block]), names, categories)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    @property
    def text(self):
        return " ".join("".join(self.texts).split())

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]
