import pytest

pytest.importorskip("torch")

from dataclasses import replace

import numpy as np
import torch
from PIL import Image, ImageDraw
from sklearn.metrics import log_loss

from facecov.errors import InputError
from facecov.training.architectures import build_network, seeded
from facecov.training.batches import Batches
from facecov.training.losses import NO_CLASS, L2Softmax, Objective, alpha_bound, default_alpha
from facecov.training.recipe import Design, Recipe
from facecov.training.samples import as_inputs
from support import patterns

CNN4 = Recipe(Design("cnn4", 32, 0.1), batch_size=96)


def labelled(table):
    odd = np.array([int(subject[1:]) % 2 for subject in table.subjects], bool)
    gender = np.where(odd, "male", "female").astype(object)
    return replace(table, covariates={"gender": gender, "yaw": np.where(odd, 30.0, np.nan)})


def test_l2_softmax_is_cross_entropy_on_a_sphere():
    with seeded(0):
        loss, features, labels = L2Softmax(5, alpha=7), torch.randn(10, 512), torch.arange(10) % 5
    weight, bias = (part.detach().double().numpy() for part in loss.classifier.parameters())
    odds = np.exp(7 * features.numpy() / np.linalg.norm(features, axis=1, keepdims=True) @ weight.T + bias)
    expected = log_loss(labels, odds / odds.sum(axis=1, keepdims=True))
    assert loss(features, labels).item() == pytest.approx(expected, rel=1e-5)
    assert loss(features * torch.arange(1, 11)[:, None], labels).item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("classes", [3, 100, 57_440])
def test_alpha_lies_above_the_bound_that_gives_probability_09(classes):
    own = np.exp(alpha_bound(classes))
    assert own / (own + classes - 2) == pytest.approx(0.9)
    assert default_alpha(classes) > alpha_bound(classes)


def test_cnn4_learns_every_task_that_has_labels(people):
    [batch] = Batches(labelled(people), CNN4).load([0])
    with seeded(0):
        objective = Objective(build_network(CNN4.design), 24, alpha=10)
    inputs, optimiser = as_inputs(batch.crops), torch.optim.Adam(objective.parameters(), 0.003)
    before = objective.losses(inputs, batch)
    for _ in range(30):
        optimiser.zero_grad()
        objective(inputs, batch).backward()
        optimiser.step()
    after = objective.losses(inputs, batch)
    assert set(after) == {"identity", "gender", "detection", "landmarks", "pose"}
    assert all(after[task] < before[task] / 2 for task in after), (before, after)


def test_background_crops_have_no_other_label(people):
    [batch] = Batches(labelled(people), CNN4).load([0])
    background = batch.person == NO_CLASS
    assert 0 < background.sum() < 30
    assert (batch.gender[background] == NO_CLASS).all()
    assert batch.landmarks[background].isnan().all()
    assert batch.pose[background].isnan().all()
    assert (batch.gender[~background] >= 0).all()


def test_labels_follow_the_crop_through_jitter_and_mirror(tmp_path):
    table = patterns.located_people(tmp_path, people=1, photos_each=40)
    photo = Image.new("RGB", (patterns.SIDE, patterns.SIDE))
    landmarks = patterns.LANDMARKS.round()
    ImageDraw.Draw(photo).point(tuple(landmarks[0]), "white")  # the eye on the image's left
    for row in range(len(table)):
        photo.save(table.file(row))
    table = replace(table, landmarks=np.tile(landmarks, (40, 1, 1)), covariates={"yaw": np.full(40, 30.0)})
    [batch] = Batches(table, Recipe(Design("cnn4", 64), batch_size=40)).load([0])
    faces = batch.person != NO_CLASS
    mirrored = batch.pose[faces, 0] < 0
    assert 0 < mirrored.sum() < faces.sum()
    for crop, points, pose, flipped in zip(
        batch.crops[faces], batch.landmarks[faces], batch.pose[faces], mirrored, strict=True
    ):
        y, x = divmod(crop[..., 0].argmax().item(), 64)
        assert (points[int(flipped)] * 64 + 31.5).tolist() == pytest.approx([x, y], abs=1)
        across, down = points[1] - points[0]
        assert torch.atan2(down, across).item() == pytest.approx(pose[2].item(), abs=0.02)


def test_processes_share_each_batch_and_an_epoch_shows_each_face_once(people):
    recipe = Recipe(Design("cnn1", 32), batch_size=48)
    whole = list(Batches(people, recipe).load(range(3)))
    assert torch.cat([whole[0].person, whole[1].person]).bincount().tolist() == [4] * 24
    assert not whole[2].person.equal(whole[0].person)
    assert next(Batches(people, recipe, rank=1, processes=2).load([1])).crops.equal(whole[1].crops[1::2])


def test_a_vanished_photo_is_replaced_and_a_vanished_folder_is_an_error(people, tmp_path, caplog):
    recipe = Recipe(Design("cnn1", 32), batch_size=96)
    paths = people.paths.copy()
    paths[0] = "gone.jpg"
    assert len(next(Batches(replace(people, paths=paths), recipe).load([0])).crops) == 96
    assert "gone.jpg" in caplog.text
    with pytest.raises(InputError, match="in a row could not be read"):
        next(Batches(replace(people, root=tmp_path), recipe).load([0]))
