"""A table with one row for each template, so that templates are scored and sliced as faces are."""

from dataclasses import replace

import numpy as np

from facecov._util.arrays import Doubles, Flags, Indices, Texts
from facecov.evaluation.slicing.factors import numbers
from facecov.faces.quality.guard import pooled_nuisances
from facecov.faces.table import FaceTable
from facecov.protocols.protocol import Templates
from facecov.scoring.pooling import pool, template_means
from facecov.scoring.scorer import Vectors


def first_faces(templates: Templates, acquired: Flags) -> Indices:
    """Each template's first acquired face, or else its first face."""
    order = np.lexsort((~acquired, templates.of_face))
    return np.asarray(order[np.searchsorted(templates.of_face[order], np.arange(templates.count))])


def pooled_table(table: FaceTable, templates: Templates, threads: int) -> FaceTable:
    """A template is acquired where any of its faces is, and has a category only where they agree."""
    acquired, of_face, count = table.acquired, templates.of_face, templates.count

    def embedding(name: str) -> np.typing.NDArray[np.float32]:
        values, scales = Vectors.of(table.embeddings[name], threads)
        scales[~acquired] = np.nan
        return pool(values, scales, of_face, templates.media, count)

    def joint(name: str, values: Texts | Doubles) -> Texts | Doubles:
        return _agreed(values, of_face, count) if values.dtype.kind not in "fiu" else mean(name, values)

    def mean(name: str, values: Texts | Doubles) -> Doubles:
        return template_means(numbers(name, values), np.ones(len(values), bool), of_face, count)

    bare = replace(table, embeddings={}, covariates={}, measured={}, nuisances={})
    return replace(
        bare.take(first_faces(templates, acquired)),
        detection_scores=template_means(table.detection_scores, acquired, of_face, count).astype(np.float32),
        covariates={name: joint(name, values) for name, values in table.covariates.items()},
        measured={name: mean(name, values) for name, values in table.measured.items()},
        embeddings={name: embedding(name) for name in table.embeddings},
        nuisances=pooled_nuisances(table, acquired.astype(np.float64), of_face, count),
    )


def _agreed(values: Texts | Doubles, of_face: Indices, count: int) -> Texts:
    known = values != ""
    agreed = np.full(count, "", object)
    agreed[of_face[known]] = values[known]
    agreed[of_face[known & (values != agreed[of_face])]] = ""
    return agreed
