"""Lists of pairs that carry their own labels."""

import numpy as np
import pytest

from facecov import InputError, protocols


def read(tmp_path, text, **options):
    (tmp_path / "list.txt").write_text(text)
    return protocols.pairs(tmp_path / "list.txt", **options)


def listed(protocol):
    """Each pair's photos and whether it is genuine, and the folds."""
    [(a, b, folds)] = protocol.pairs.blocks()
    paths, subjects = protocol.faces.paths, protocol.faces.subjects
    return list(zip(paths[a], paths[b], subjects[a] == subjects[b], strict=True)), folds


A1, A2, B1 = "Al/Al_0001.jpg", "Al/Al_0002.jpg", "Bo/Bo_0001.jpg"


@pytest.mark.parametrize(
    "text",
    [
        f"{A1} {A2} 1\n{A1} {B1} 0\n",
        f"1 {A1} {A2}\n\u22121 {A1} {B1}\n",
        f"b;label;a\n{A2};true;{A1}\n{B1};false;{A1}\n",
        f"My pairs\n,file_x,file_y,Decision\n0,{A1},{A2},Yes\n1,{A1},{B1},No\n",
        f"a,b,subject_a,subject_b\n{A1},{A2},Al,Al\n{A1},{B1},Al,Bo\n",
        f"name same_person\n{A1} 1\n{A2} 1\n{A1} 0\n{B1} 0\n",
        "Al\t1\t2\nAl\t1\tBo\t1\n",
        "1\nAl 1 2\nAl 1 Bo 1\n",
        "name,imagenum1,imagenum2,\nAl,1,2,\nAl,1,Bo,1\n",
    ],
)
def test_each_style_gives_the_same_pairs(tmp_path, text):
    protocol = read(tmp_path, text)
    assert listed(protocol) == ([(A1, A2, True), (A1, B1, False)], None)
    assert protocol.faces.subjects.tolist() == ["Al", "Al", "Bo"]


def test_columns_may_have_any_name(tmp_path):
    columns = {"a": "left", "b": "right", "label": "same", "fold": "split"}
    protocol = read(tmp_path, "split,same,left,right\n7,1,x,y\n9,0,x,z\n", columns=columns)
    pairs, folds = listed(protocol)
    assert (pairs, folds.tolist()) == ([("x", "y", True), ("x", "z", False)], [0, 1])


def test_a_heading_is_not_taken_for_a_label(tmp_path):
    assert listed(read(tmp_path, "one,two,same\nx,y,1\nx,z,0\n"))[0] == [("x", "y", True), ("x", "z", False)]


def test_genuine_pairs_link_photos_whose_names_show_nothing(tmp_path):
    protocol = read(tmp_path, "id/1.jpg cam/7.jpg 1\nid/1.jpg cam/8.jpg 1\nid/2.jpg cam/8.jpg 0\n")
    assert [genuine for *_, genuine in listed(protocol)[0]] == [True, True, False]
    assert len(set(protocol.faces.subjects)) == 2
    assert "do not show who is who" in protocol.notes[0]


def test_all_genuine_pairs_first_still_gives_folds_of_both_kinds(tmp_path):
    lines = [f"p{n}/1.jpg p{n}/2.jpg 1" for n in range(30)] + [f"p{n}/1.jpg q/1.jpg 0" for n in range(20)]
    _, folds = listed(read(tmp_path, "\n".join(lines)))
    assert folds.tolist() == [n // 3 for n in range(30)] + [n // 2 for n in range(20)]


def test_calfw_labels_genuine_pairs_by_their_fold(tmp_path):
    lines = [f"P{n}_000{photo}.jpg {fold}" for n, fold in enumerate([2, 2, 1, 1]) for photo in (1, 2)]
    lines += [f"{name}_0001.jpg 0" for n in range(4) for name in (f"P{n}", "Q")]
    pairs, folds = listed(read(tmp_path, "\n".join(lines)))
    assert [genuine for *_, genuine in pairs] == [True] * 4 + [False] * 4
    assert (folds == folds[0]).tolist() == [True] * 2 + [False] * 4 + [True] * 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{A1} {A2} 1\n{A1} {B1} 0\n{A2} Cy/Cy_0001.jpg 1\n", "line 3: label '1' contradicts the names"),
        ("1.jpg 2.jpg 1\n2.jpg 3.jpg 1\n1.jpg 3.jpg 0\n", "line 3: label '0' contradicts a chain"),
        (f"{A1} {A2} 2\n{A1} {B1} 0\n", "line 1: label '2' is neither"),
        (f"{A1} 1\n{A2} 1\n{A1} 0\n", "line 3: .* lacks its second"),
        (f"{A1} 1\n{A2} 0\n", "line 2: label '0' differs"),
        ("Al 1 two\nAl 1 Bo 1\n", "line 1: expected 'Name 1 4'"),
        (f"{A1} {A2}\n", "expected lines such as"),
        (f"{A1} {A2} 1 0\n", "expected lines such as"),
    ],
)
def test_a_bad_list_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_a_label_that_contradicts_a_tables_subjects_is_refused(tmp_path):
    (tmp_path / "faces.csv").write_text("path,subject\n1,x\n2,x\n3,y\n")
    (tmp_path / "pairs.csv").write_text("a,b,label\n1,2,1\n1,3,1\n")
    with pytest.raises(InputError, match="line 3: label '1' contradicts"):
        list(protocols.table(tmp_path / "faces.csv", tmp_path / "pairs.csv").pairs.blocks())


def test_a_copy_with_other_extensions_is_found(tmp_path):
    on_disk = ["Al/Al_0001.png", A2, "Bo_0001.png"]
    for name in [*on_disk, "Al/Al_0002.png"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert read(tmp_path, "1\nAl 1 2\nAl 1 Bo 1\n").faces.paths.tolist() == on_disk
    assert protocols.lfw(tmp_path, tmp_path / "list.txt").faces.paths.tolist() == on_disk


def test_the_published_lists(shared):
    lfw = protocols.lfw(shared / "data/lfw")
    same = protocols.pairs(shared / "data/pair-lists/lfw_test_pair.txt", shared / "data/lfw")

    def with_folds(protocol):
        pairs, folds = listed(protocol)
        return sorted(zip(pairs, folds, strict=True))

    assert (with_folds(same), same.rule) == (with_folds(lfw), lfw.rule)
    pairs, folds = listed(protocols.pairs(shared / "data/pair-lists/pairs_CPLFW.txt"))
    assert np.bincount(2 * folds + [genuine for *_, genuine in pairs]).tolist() == [300] * 20
    mfr2 = protocols.pairs(shared / "data/mfr2/pairs.txt").faces
    assert all(mfr2.file(row).is_file() for row in range(len(mfr2)))


def test_labels_that_the_names_show_to_be_reversed_are_refused(tmp_path):
    with pytest.raises(InputError, match="labels are reversed"):
        read(tmp_path, "".join(f"p{n}/1.jpg p{n}/2.jpg 0\np{n}/1.jpg q{n}/3.jpg 1\n" for n in range(10)))
