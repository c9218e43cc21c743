"""The data sets of fit_guard.py and guard.py, and which of their people a shipped guard is fitted on."""

import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from facecov.faces.detection.policy import FaceRule
from facecov.faces.pipeline import Pipeline
from facecov.faces.table import FaceTable
from facecov.faces.table_io import read_table, write_table
from facecov.fitting.guard import CLEAN_SHARE, fit_guard
from facecov.fitting.guard_examples import ExampleMaker, Examples
from facecov.models.pack_io import load_pack
from facecov.protocols import open_faces

FOLDERS = {"cfp": "cfp/Data/Images"}
LAST_UNSEEN_IN_CFP = 150
ROUNDING_EVERY = 10
PARTS, COPIES = 4, 2  # a round makes two flawed copies of each photo, a quarter of the photos at a time


def add_arguments(parser):
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="default", help="a pack of one network")
    parser.add_argument("--models", type=Path, action="append", default=[], help="a folder of weights")
    parser.add_argument("--rounds", type=int, default=5, help="each makes two flawed copies of each photo")
    parser.add_argument("--clean-share", type=float, default=CLEAN_SHARE, help="of the examples in a step")
    parser.add_argument("--cache", type=Path, required=True, help="a folder for face tables and examples")
    parser.add_argument("--threads", type=int)


class GuardData:
    def __init__(self, arguments):
        self.arguments, self.pack = arguments, load_pack(arguments.model)
        [self.network] = self.pack.networks
        self.card = self.network.card
        self.pipeline = Pipeline(self.pack, models=arguments.models, threads=arguments.threads)
        self.cache = arguments.cache / self.card.name
        self.cache.mkdir(parents=True, exist_ok=True)

    @cached_property
    def maker(self):
        return ExampleMaker(self.pipeline, self.card)

    @cached_property
    def as_shipped(self):
        return ExampleMaker(self.pipeline, self.card, fastest=True)

    def fit(self, examples):
        random = np.random.default_rng(0)
        return fit_guard(examples, self.maker.layers, random, self.roundings(), self.arguments.clean_share)

    def roundings(self):
        """What int8 changes in a guard's inputs, on some of the photos for fitting."""
        file = self.cache / "roundings.npy"
        if not file.exists():
            rows = np.arange(0, len(self.fitted), ROUNDING_EVERY)
            rounded, exact = (
                each.make(self.fitted, rows, 1, 0).inputs for each in (self.as_shipped, self.maker)
            )
            np.save(file, rounded - exact)
        return np.load(file)

    def table(self, name):
        """The acquired faces of a data set."""
        file = self.cache / f"{name}.parquet"
        if not file.exists():
            faces = open_faces(self.arguments.data / FOLDERS.get(name, name))
            write_table(self.pipeline.embed(faces, FaceRule("center")), file)
        table = read_table(file)
        return table.take(table.acquired)

    def embeddings(self, table):
        return table.embeddings[self.card.name]

    @staticmethod
    def ages(table):
        return np.array([float(re.search(r"\dA(\d+)", path)[1]) for path in table.paths])

    @staticmethod
    def for_fitting(name, table):
        """Of LFW, those with one photo and every second of the others. Of CFP, the later subjects."""
        if name == "cfp":
            return table.subjects.astype(int) > LAST_UNSEEN_IN_CFP
        _, person, photos = np.unique(table.subjects, return_inverse=True, return_counts=True)
        return (photos[person] == 1) | (person % 2 == 0)

    @cached_property
    def fitted(self):
        tables = {name: self.table(name) for name in ("lfw", "cfp")}
        tables = [table.take(self.for_fitting(name, table)) for name, table in tables.items()]
        return FaceTable.concatenate(
            [replace(each, paths=each.absolute_paths(), covariates={}, fingerprints={}) for each in tables]
        )

    def examples(self):
        """Round 0 holds the clean photos."""
        rounds = range(1 + self.arguments.rounds)
        return Examples.concatenate([self._part(seed, part) for seed in rounds for part in range(PARTS)])

    def _part(self, seed, part):
        file = self.cache / f"examples-{seed}-{part}.npz"
        if not file.exists():
            rows = np.arange(part, len(self.fitted), PARTS)
            made = self.maker.make(self.fitted, rows, COPIES if seed else 0, seed, clean=not seed)
            np.savez(file, **vars(made))
        return Examples(**np.load(file))
