from dataclasses import replace

import pytest
import torch

from labelsieve import InputError
from labelsieve.methods import Distillation
from labelsieve.methods.plan import Plan
from tests.methods.paper import blend, ce, onehot
from tests.methods.stepping import Step, close, planned, small_run

GRAPH = torch.tensor([[1, 0, 0.4], [0, 1.4, 0], [0.4, 0, 1]]) / 1.4  # 0 and 2 are siblings


def test_the_student_learns_a_blend_of_the_label_and_the_spread_teacher():
    s = Step(Distillation(label_weight=0.3, parents=["a", "b", "a"]))
    teacher, _ = s.trainings
    assert teacher.rows.tolist() == list(range(6)) and not teacher.select
    soft = teacher.stage.net(s.plain).softmax(1).detach() @ GRAPH
    s.check(s.unless_trusted(ce(s.p(), blend(0.3, s.onehot, soft)), ce(s.p(), s.y)).mean())


def test_siblings_share_beta_among_them():
    graph = Distillation(parents=[0, 0, 0, 1], sibling_weight=0.6).graph(small_run(classes=4))
    close(graph[1], torch.tensor([0.3, 1, 0.3, 0]) / 1.6)


def test_lambda_weighs_the_teachers_held_out_error_against_the_labels():
    s = Step(Distillation(), trusted=21)
    _, *folds, _ = s.trainings
    errors = []
    for fold in folds:
        unseen = [row for row in range(21) if row not in fold.rows]
        p = fold.stage.net(s.everything.plain[unseen]).softmax(1)
        errors += (p - onehot(s.labels[unseen])).square().sum(1).tolist()
    assert len(errors) == 21
    risk, soft = sum(errors) / 21, s.trainings[0].stage.net(s.everything.plain).softmax(1)
    close(s.stage.targets, blend(risk / (risk + 2 * 0.25), onehot(s.labels), soft))


def test_a_class_without_trusted_rows_keeps_its_labels():
    s = Step(Distillation(), trusted=2)
    assert ((s.stage.targets.max(1).values == 1) == (s.labels == 2)).all()


def test_untrusted_labels_do_not_reach_the_teacher(skewed_run):
    run, beliefs = skewed_run(rows=60, trusted=12, epochs=2)[0], []
    for shift in (0, 1):
        labels = torch.where(run.rows.trusted, run.rows.labels, (run.rows.labels + shift) % 3)
        fresh = type(run)(replace(run.rows, labels=labels), run.factory, run.recipe, 0.2)
        with fresh.seeded():
            beliefs.append(Distillation(label_weight=0).fit(fresh).targets)
    assert torch.equal(*beliefs)


def test_parents_are_read_by_the_names_of_the_classes():
    plan = Plan.of("distillation", {"parents": '{"oak": "tree", "ash": "tree"}'})
    close(plan.for_classes(["ash", "cat", "oak"]).method.graph(small_run()), GRAPH)
    with pytest.raises(InputError, match="parents: there is no class 'oak'"):
        plan.for_classes(["ash", "cat"])


def test_too_few_parents_or_trusted_rows_are_refused():
    with pytest.raises(InputError, match="parents: it has 2 entries"):
        planned(Distillation(parents=[0, 1]), small_run())
    with pytest.raises(InputError, match="2 trusted rows; got 1"):
        planned(Distillation(), small_run(trusted=1))
