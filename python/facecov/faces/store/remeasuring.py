"""Checking stored faces against a pack, and taking the measures that 0.1.0 or another guard did not."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from facecov._util.arrays import Flags, Indices
from facecov.errors import InputError
from facecov.faces.table import BITS, FaceTable
from facecov.models.pack import Pack

if TYPE_CHECKING:
    from facecov.faces.pipeline import Pipeline
    from facecov.faces.pipeline.cluster import ClusterPipeline


def check_dimensions(table: FaceTable, pack: Pack, name: str = "the face table") -> None:
    """A column's type has no checksum. A guard knows its network's size without opening that."""
    for network in pack.networks:
        if network.guard and (vectors := table.embeddings.get(network.card.name)) is not None:
            size = len(network.guard.from_embedding.mean)
            if vectors.shape[1:] != (size,):
                raise InputError(
                    f"{name} is damaged: its embeddings have {vectors[0].size} numbers, and those of "
                    f"{network.card.name} have {size}"
                )


def predates_quality(faces: FaceTable) -> Flags:
    """The rows of release 0.1.0. Of a row without a face, only its table's columns can tell."""
    if "quality" not in faces.measured:
        return np.full(len(faces), bool(faces.embeddings))
    return np.asarray(faces.acquired & np.isnan(faces.measured["quality"]) & bool(faces.embeddings))


def unmeasured(faces: FaceTable, pipeline: Pipeline | ClusterPipeline) -> Indices:
    lacking = predates_quality(faces)
    if pipeline.signature.precision != "int8":  # such a file may give no nuisances, however often it runs
        for guard in (network.guard for network in pipeline.pack.networks if network.guard):
            lacking |= np.isnan(faces.nuisances[guard.key][:, 0]) if guard.key in faces.nuisances else True
    return np.flatnonzero(lacking & faces.acquired)


def with_measures(faces: FaceTable, rows: Indices, again: FaceTable) -> FaceTable:
    """`again` holds `rows`, processed from their stored landmarks. Every stored embedding stays as it is."""
    rows, again = rows[again.acquired], again.take(again.acquired)
    both = FaceTable.concatenate([replace(each, covariates={}, embeddings={}) for each in (faces, again)])
    count = len(faces)
    for name, values in both.measured.items():
        stored, new = values[rows], values[count:]
        if name != BITS:  # that describes the embedding
            values[rows] = np.where(np.isnan(stored) | (name == "degradation"), new, stored)
    for key, nuisances in again.nuisances.items():
        both.nuisances[key][rows] = nuisances
    stored_rows = both.take(slice(count))
    return replace(faces, measured=stored_rows.measured, nuisances=stored_rows.nuisances)
