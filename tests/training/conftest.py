from importlib.util import find_spec

import pytest

from facecov.faces.table_io import write_table
from support import patterns


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    if find_spec("torch"):
        import torch

        torch.set_num_threads(1)


@pytest.fixture(scope="session")
def people(tmp_path_factory):
    return patterns.located_people(tmp_path_factory.mktemp("people"), people=24, photos_each=4)


@pytest.fixture(scope="session")
def people_file(people):
    write_table(people, people.root / "faces.parquet")
    return people.root / "faces.parquet"
