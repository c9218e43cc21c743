from collections import Counter

import numpy as np
import pytest

from facecov import InputError, protocols
from support.files import write


@pytest.fixture
def protocol(tmp_path):
    rows = "path,subject\nal/al_1.jpg,al\nal/2.jpg,al\nbo/2.jpg,bo\ncy/cy_1.jpg,cy\n"
    return protocols.table(write(tmp_path / "photos/faces.csv", rows))


def test_labels_by_subject_may_cover_more_and_fewer(tmp_path, protocol):
    file = write(
        tmp_path / "l.csv", "subject,region,weight\nal,north,70.5\nzed,east,1\nbo,south,\nal,north,\n"
    )
    labelled = protocols.with_labels(protocol, file)
    assert list(labelled.faces.covariates["region"]) == ["north", "north", "south", ""]
    np.testing.assert_equal(labelled.faces.covariates["weight"], [70.5, 70.5, np.nan, np.nan])
    assert "3 of 4 faces" in labelled.notes[0]


@pytest.mark.parametrize(
    "name",
    ["cy/cy_1.jpg", "cy\\cy_1.jpg", "cy_1.jpg", "cy_1", "../photos/cy/cy_1.jpg", "{root}/photos/cy/cy_1.jpg"],
)
def test_a_photo_may_be_named_in_any_clear_way(tmp_path, protocol, name):
    file = write(tmp_path / "labels/l.csv", f"path,hat\n{name.format(root=tmp_path)},yes\nother/2.jpg,no\n")
    assert list(protocols.with_labels(protocol, file).faces.covariates["hat"]) == ["", "", "", "yes"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,hat\ncy_1.jpg,no\n2.jpg,yes\n", "line 3: path '2.jpg' fits several photos"),
        ("path,hat\ncy_1.jpg,no\nal/2.jpg,no\ncy/cy_1.jpg,yes\n", "line 4: hat contradicts .*line 2"),
        ("subject,age\nal,31\nal,32\n", "line 3: age contradicts .*line 2"),
        ("subject,hat\nAl,yes\n", "line 2: neither subject 'Al' nor any other"),
        ("subject\nal\n", "no column of labels"),
        ("name,hat\nal,yes\n", "line 1: .* path, or subject"),
    ],
)
def test_unclear_labels_are_refused(tmp_path, protocol, text, message):
    with pytest.raises(InputError, match=message):
        protocols.with_labels(protocol, write(tmp_path / "l.csv", text))


def test_a_folder_of_lists_leaves_a_photo_in_two_of_them_unknown(tmp_path, protocol):
    write(tmp_path / "our-gender/female_names.txt", "al_1\r\n\r\ncy_1.jpg\r\n")
    write(tmp_path / "our-gender/male.txt", "bo/2.jpg\ncy_1.jpg\n")
    labelled = protocols.with_labels(protocol, tmp_path / "our-gender")
    assert list(labelled.faces.covariates["gender"]) == ["female", "", "male", ""]
    assert "two lists" in labelled.notes[0]


def test_lfws_published_gender_lists(shared):
    folder = shared / "data/lfw-gender"
    female, male = (
        {name.removesuffix(".jpg") for name in file.read_text().split()} for file in sorted(folder.iterdir())
    )
    faces = protocols.with_labels(protocols.lfw(shared / "data/lfw"), folder).faces
    photos = {faces.file(row).stem for row in range(len(faces))}
    counts = Counter(faces.covariates["gender"])
    assert (counts["female"], counts["male"]) == (
        len(photos & (female - male)),
        len(photos & (male - female)),
    )


def test_scores_take_their_pairs_labels_from_the_subjects(tmp_path):
    scores = protocols.scores(write(tmp_path / "s.txt", "a a x 0.9\na b x 0.1\na c x 0.2\nb d x 0.3\n"))
    file = write(tmp_path / "l.csv", "subject,gender,age\na,female,20\nb,male,30\nc,female,26\n")
    labelled = protocols.with_labels(scores, file)
    (block,) = labelled.blocks()
    assert list(labelled.categories["gender"][block.covariates["gender"]]) == [
        "female",
        "mixed",
        "female",
        "",
    ]
    np.testing.assert_equal(block.covariates["age"], [20, 25, 23, np.nan])
    np.testing.assert_equal(block.covariates["age_difference"], [0, 10, 6, np.nan])
    with pytest.raises(InputError, match="must name its subjects"):
        protocols.with_labels(protocols.scores(write(tmp_path / "s.txt", "1 0.9\n-1 0.1\n")), file)
