import numpy as np
import pytest

from facecov import InputError, protocols
from support.files import write


def listed(protocol):
    """Each pair's subjects, and the folds."""
    subjects = protocol.faces.subjects
    if protocol.templates:
        subjects = np.empty(protocol.templates.count, object)
        subjects[protocol.templates.of_face] = protocol.faces.subjects
    blocks = list(protocol.pairs.blocks())
    pairs = [pair for block in blocks for pair in zip(subjects[block.a], subjects[block.b], strict=True)]
    return pairs, [fold for block in blocks if block.folds is not None for fold in block.folds]


def counts(protocol):
    pairs, _ = listed(protocol)
    return len(protocol.faces), len(pairs), sum(a == b for a, b in pairs), protocol.pairs.fold_count


def test_the_published_protocols_have_their_known_counts(shared):
    assert counts(protocols.lfw(shared / "data/lfw")) == (7701, 6000, 3000, 10)
    assert counts(protocols.ijb(shared / "data/ijba-split1")) == (17997, 11787, 1803, 0)
    for setting in ("ff", "fp"):
        protocol = protocols.cfp(shared / "data/cfp", setting)
        assert counts(protocol)[1:] == (3500, 1750, 5)
        assert all(protocol.faces.file(row).is_file() for row in range(len(protocol.faces)))


def test_lfw_with_folds_and_as_a_development_list(tmp_path):
    write(tmp_path / "pairs.txt", "2\t1\r\nAl\t1\t12\r\nAl 1 Bo 1\r\nBo\t1\t2\r\nCy\t3\tAl\t12\r\n")
    protocol = protocols.lfw(tmp_path)
    assert listed(protocol) == ([("Al", "Al"), ("Al", "Bo"), ("Bo", "Bo"), ("Cy", "Al")], [0, 0, 1, 1])
    assert protocol.faces.file(1) == tmp_path / "Al/Al_0012.jpg"
    assert counts(protocols.lfw(tmp_path, write(tmp_path / "dev.txt", "1\nAl 1 2\nAl 1 Bo 1\n"))) == (
        3,
        2,
        1,
        0,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [("Al 1 2\n", "line 1"), ("1\nAl 1 2\nAl one\n", "line 3"), ("10 300\nAl 1 2\n", "promises 6000 pairs")],
)
def test_a_bad_lfw_list_is_refused(tmp_path, text, message):
    write(tmp_path / "pairs.txt", text)
    with pytest.raises(InputError, match=message):
        protocols.lfw(tmp_path)


def test_cfp_indexes_frontal_then_profile_from_one(tmp_path):
    for letter, view, people in (("F", "frontal", ["001", "001", "002"]), ("P", "profile", ["001", "002"])):
        lines = [f"{at} ../Data/Images/{person}/{view}/0{at}.jpg\n" for at, person in enumerate(people, 1)]
        write(tmp_path / f"Protocol/Pair_list_{letter}.txt", "".join(lines))
    for name, text in {"01/same": "2,1", "01/diff": "2,2", "04/same": "3,2", "04/diff": "3,1"}.items():
        write(tmp_path / f"Protocol/Split/FP/{name}.txt", text)
    protocol = protocols.cfp(tmp_path)
    assert listed(protocol) == (
        [("001", "001"), ("001", "002"), ("002", "002"), ("002", "001")],
        [0, 0, 1, 1],
    )
    (block,) = protocol.pairs.blocks()
    assert protocol.faces.file(block.b[0]) == tmp_path / "Data/Images/001/profile/01.jpg"
    assert protocol.notes == ("2 of CFP's 10 splits are present.",)
    write(tmp_path / "Protocol/Split/FP/04/diff.txt", "3,1\n3,0\n")
    with pytest.raises(InputError, match=r"diff\.txt, line 2: second '0'"):
        protocols.cfp(tmp_path)


IJB_HEADER = "TEMPLATE_ID,SUBJECT_ID,FILENAME,SIGHTING_ID,FACE_X,FACE_Y,FACE_WIDTH,FACE_HEIGHT"


@pytest.mark.parametrize("far_id", [30, 2**40])
def test_ijbc_covariates_get_the_papers_names_and_words(tmp_path, far_id):
    write(
        tmp_path / "protocols/ijbc_11_covariate_probe_reference.csv",
        f"{IJB_HEADER},GENDER,SKINTONE,INDOOR_OUTDOOR,AGE,YAW,OCC1\n"
        f"{far_id},5,img/1.jpg,1,10,20,30,40,0,6,1,3,-12.5,0\n"
        "4,6,img/1.jpg,2,NaN,NaN,NaN,NaN,1.0,NaN,0,0,NaN,1\n"
        "9,5,img/2.jpg,3,1,2,3,4,0,6,,2,4,0\n",
    )
    matches = write(tmp_path / "protocols/ijbc_11_covariate_matches.csv", f"{far_id},4\n9,{far_id}\n")
    (tmp_path / "images/img").mkdir(parents=True)
    protocol = protocols.ijb(tmp_path)
    assert listed(protocol) == ([("5", "6"), ("5", "5")], [])
    assert protocol.faces.file(0) == tmp_path / "images/img/1.jpg"
    np.testing.assert_equal(protocol.faces.boxes[:2], [[10, 20, 30, 40], [np.nan] * 4])
    np.testing.assert_equal(
        {name: list(values) for name, values in protocol.faces.covariates.items()},
        {
            "gender": ["female", "male", "female"],
            "skin_tone": ["6 dark brown", "", "6 dark brown"],
            "indoor": ["yes", "no", ""],
            "age": ["3", "0", "2"],
            "yaw": [-12.5, np.nan, 4],
            "occ1": ["0", "1", "0"],
        },
    )
    for unknown in (5, -4, 31, 2**41):
        write(matches, f"4,9\n\n9,{unknown}\n")
        with pytest.raises(
            InputError, match=f"matches.csv, line 3: second template '{unknown}' is not among"
        ):
            listed(protocols.ijb(tmp_path))


def test_ijb_metadata_may_be_saved_with_decimal_commas(tmp_path):
    header = f"{IJB_HEADER},GENDER".replace(",", ";")
    write(tmp_path / "ijbc_11_covariate_probe_reference.csv", f"{header}\n1;5;a.jpg;1;10,5;20;30;40;1,0\n")
    write(tmp_path / "ijbc_11_covariate_matches.csv", "1;1\n")
    faces = protocols.ijb(tmp_path).faces
    assert (faces.boxes[0, 0], faces.covariates["gender"][0]) == (10.5, "male")


def test_plain_ijbb_joins_its_files_into_templates_and_media(tmp_path):
    files = {
        "gallery_S1": ["1,5,a.jpg,70", "1,5,b.jpg,70", "1,5,c.jpg,71"],
        "gallery_S2": ["2,6,d.jpg,72"],
        "probe_mixed": ["2,6,d.jpg,72", "3,5,e.jpg,73"],
    }
    for name, rows in files.items():
        write(
            tmp_path / f"protocol/ijbb_1N_{name}.csv",
            "\n".join([IJB_HEADER, *(f"{row},1,1,9,9" for row in rows)]),
        )
    write(tmp_path / "protocol/ijbb_11_S1_S2_matches.csv", "1,3\n2,3\n")
    protocol = protocols.ijb(tmp_path)
    assert protocol.name == "ijb-b-plain"
    assert list(protocol.templates.of_face) == [0, 0, 0, 1, 2]
    assert list(protocol.templates.media) == [0, 0, 1, 2, 3]
    assert listed(protocol)[0] == [("5", "5"), ("6", "5")]
    with pytest.raises(InputError, match="no IJB match file"):
        protocols.ijb(tmp_path, "covariate")
    write(tmp_path / "protocol/ijbb_1N_probe_mixed.csv", f"{IJB_HEADER}\n3,5,e,1,,,,\n2,7,d,1,,,,\n")
    with pytest.raises(InputError, match="line 3: template_id '2' is listed earlier with another subject"):
        protocols.ijb(tmp_path)


def test_ijbcs_other_release_joins_covariates_by_subject_file_and_box(tmp_path):
    header = IJB_HEADER.replace("SIGHTING_ID,", "")
    for test, first in (("test1", 1), ("test2", 7)):
        folder = tmp_path / "protocols" / test
        write(folder / "enroll_templates.csv", f"{header}\n1,5,a.jpg,1,1,9,9\n{first},5,b.jpg,1,1,9,9\n")
        write(folder / "verif_templates.csv", f"{header}\n2,6,a.jpg,50,1,9,9\n3,5,c.jpg,1,1,9,9\n")
        write(folder / "match.csv", "1,2\n1,3\n")
    assert "is missing" in protocols.ijb(tmp_path).notes[0]
    write(
        tmp_path / "protocols/ijbc_metadata_with_age.csv",
        f"{IJB_HEADER.removeprefix('TEMPLATE_ID,')},YAW\n"
        "6,a.jpg,71,1,1,9,9,88\n6,a.jpg,72,50.0,1,9,9,30\n5,a.jpg,70,1,1,9,9,10\n5,b.jpg,70,1,1,9,9,20\n",
    )
    for setting, templates in ((None, [0, 3, 1, 2]), ("plain", [0, 0, 1, 2])):
        protocol = protocols.ijb(tmp_path, setting)
        assert listed(protocol)[0] == [("5", "6"), ("5", "5")]
        assert (list(protocol.templates.of_face), list(protocol.templates.media)) == (templates, [0, 0, 1, 2])
        np.testing.assert_equal(protocol.faces.covariates["yaw"], [10, 20, 30, np.nan])


def test_ijba_splits_become_folds_with_templates_of_their_own(tmp_path):
    for split, other in ((1, 5), (2, 6), (10, 7)):
        header = "TEMPLATE_ID,SUBJECT_ID,FILE,MEDIA_ID,SIGHTING_ID,AGE"
        rows = f"{header}\n1,5,a,1,1,5\n1,5,b,1,2,0\n2,{other},c,2,3,1\n"
        write(tmp_path / f"sets/split{split}/verify_metadata_{split}.csv", rows)
        write(tmp_path / f"sets/split{split}/verify_comparisons_{split}.csv", "1,2\r\n")
    protocol = protocols.ijb(tmp_path)
    assert listed(protocol) == ([("5", "5"), ("5", "6"), ("5", "7")], [0, 1, 2])
    assert list(protocol.templates.media[:3]) == [0, 0, 1]
    assert list(protocol.faces.covariates["age"][:3]) == ["65+", "", "0-19"]


def test_insightfaces_labels_are_reproduced_by_the_subjects_derived_from_them(tmp_path):
    random = np.random.default_rng(0)
    person = random.integers(8, size=60)
    a, b = random.integers(60, size=(2, 900))
    labels = (person[a] == person[b]).astype(int)
    write(tmp_path / "meta/ijbc_face_tid_mid.txt", "".join(f"{at}.jpg {at + 1} {at}\n" for at in range(60)))
    points = "".join(f"{at}.jpg {at} 1 2 3 4 5 6 7 8 9 0.5\n" for at in reversed(range(60)))
    write(tmp_path / "meta/ijbc_name_5pts_score.txt", points)
    text = "".join(f"{x + 1} {y + 1} {label}\n" for x, y, label in zip(a, b, labels, strict=True))
    write(tmp_path / "meta/ijbc_template_pair_label.txt", text)
    protocol = protocols.ijb(tmp_path)
    assert [x == y for x, y in listed(protocol)[0]] == list(labels)
    assert protocol.faces.file(7) == tmp_path / "loose_crop/7.jpg"
    assert protocol.faces.landmarks[7].tolist() == [[7, 1], [2, 3], [4, 5], [6, 7], [8, 9]]
    write(tmp_path / "meta/ijbc_template_pair_label.txt", "1 2 1\n2 3 1\n3 1 0\n")
    with pytest.raises(InputError, match="line 3: label '0' contradicts"):
        listed(protocols.ijb(tmp_path))


@pytest.mark.parametrize("effects", [True, False])
def test_the_demo_has_the_effects_that_it_states_and_no_others(effects):
    faces = protocols.demo(effects=effects).faces
    scores = sum(vectors @ vectors.T for vectors in faces.embeddings.values()) / 2
    person = np.unique(faces.subjects, return_inverse=True)[1]
    genuine = (person[:, None] == person) & ~np.eye(len(faces), dtype=bool)

    def gap(name, pairs):
        values = faces.covariates[name]
        group = values == values[0] if values.dtype == object else np.abs(values) < 15
        return abs(
            scores[pairs & np.outer(group, group)].mean() - scores[pairs & np.outer(~group, ~group)].mean()
        )

    planted = {name for name in faces.covariates if gap(name, genuine) > 0.02}
    assert planted == ({"yaw", "nose_mouth_visible", "indoor"} if effects else set())
    assert (gap("gender", person[:, None] != person) > 0.02) == effects
