import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

import labelsieve
from labelsieve import DROP, NewClass
from labelsieve.io.writing import write_results
from tests.conftest import PETS
from tests.io.tools.exports import FORMS, annotation, choice, write_doccano, write_studio
from tests.io.tools.test_label_studio import voted
from tests.tasks.cases import case_of


def sent(command, *options):
    command("tasks", "audit", "--to", "label-studio", "--out", "tasks.json", *options)
    return json.loads(Path("tasks.json").read_text())


def accepted(task, by=1):
    return annotation(task["predictions"][0]["result"], by)


def says(name, by=1, **rest):
    return annotation(choice(name, control="label"), by, **rest)


def row_of(task):
    return task.get("data", task)["labelsieve_row"]


@pytest.fixture
def audited(pets, audit_of):
    audit_of("pets.csv", "--id", "tag", "--ignore", "note")


def test_suspects_go_out_with_the_suggestion_and_no_ignored_column(command, audited):
    tasks, found = sent(command), labelsieve.load_audit("audit")
    assert [*map(row_of, tasks)] == found.issues().query("flagged")["row"].tolist()
    for task in tasks:
        (result,) = task["predictions"][0]["result"]
        assert result["value"] == {"choices": [found.rows["suggested"][row_of(task)]]}
    assert "onerror" not in Path("tasks.json").read_text()
    control = ElementTree.parse("tasks.xml").find("Choices")
    assert [one.get("value") for one in control] == PETS
    assert (control.get("name"), control.get("toName")) == (result["from_name"], result["to_name"])
    found.with_reviews({row_of(tasks[0]): PETS[row_of(tasks[0]) % 3]}).save("audit")
    assert len(rest := [*map(row_of, sent(command, "--rows", "3"))]) == 3
    assert row_of(tasks[0]) not in rest


@pytest.mark.parametrize("name", FORMS)
def test_only_peoples_answers_come_back(command, audited, name):
    tasks = sent(command)
    own = [
        [accepted(tasks[0])],
        [says("owl"), says("owl", 2), says("cat", 3)],
        [says("lion")],
        [annotation(choice("No label fits", control="labelsieve_drop"))],
        [says("cat"), says("dog")],
        [says("owl"), says("cat", 2)],
        [says("cat", was_cancelled=True)],
        [annotation([])],
        [],
    ]
    write_studio(name, [(task["data"], one) for task, one in zip(tasks, own, strict=False)])
    assert "no answer has a majority stay undecided: 1" in command("decisions", "audit", name)
    rows, found = [*map(row_of, tasks)], labelsieve.load_audit("audit")
    answers = [PETS[rows[0] % 3], "owl", NewClass("lion"), DROP, "dog"]
    assert found.reviews == dict(zip(rows, answers, strict=False))
    assert found.picked == set(rows[:5])
    assert labelsieve.read_decisions("audit", name).result.reviews == found.reviews


def test_an_export_that_is_read_again_undoes_no_later_decision(command, audited):
    (task,) = sent(command, "--rows", "1")

    def read(name):
        write_studio(FORMS[0], [(task["data"], [says(name)])])
        labelsieve.read_decisions("audit", FORMS[0])
        return labelsieve.load_audit("audit").reviews[row_of(task)]

    assert read("owl") == "owl"
    labelsieve.load_audit("audit").with_reviews({row_of(task): DROP}).save("audit")
    assert [*map(read, ["owl", "cat", "owl"])] == [DROP, "cat", "owl"]


def test_the_queue_measures_the_rate(command, audited):
    tasks = sent(command, "--queue", "--rows", "40")
    assert [*map(row_of, tasks)] == labelsieve.load_audit("audit").next_to_review(40)
    write_studio(FORMS[0], [(task["data"], [says(PETS[row_of(task) % 3])]) for task in tasks])
    found = labelsieve.read_decisions("audit", FORMS[0]).result
    assert len(found.reviews) == 40 and not found.picked and found.review_model.measured


def test_answers_follow_their_rows_into_a_new_audit(command, audited, audit_of, pets):
    tasks = sent(command)[:2]
    write_studio(FORMS[0], [(task["data"], [says("owl")]) for task in tasks])
    pets.drop(index=row_of(tasks[0]))[::-1].to_csv("pets.csv", index=False)
    audit_of("pets.csv", "--id", "tag", "--ignore", "note")
    done = labelsieve.read_decisions("audit", FORMS[0])
    assert [done.result.ids[row] for row in done.decisions] == [f"pet-{row_of(tasks[1])}"]
    assert "fit no row" in done.warnings[0]
    pets.assign(x=pets["x"] + 0.01).to_csv("pets.csv", index=False)
    audit_of("pets.csv")
    assert "not from the audit" in command("decisions", "audit", FORMS[0], status=2)


def test_doccanos_untouched_suggestions_are_no_decisions(command, audited):
    command("tasks", "audit", "--to", "doccano", "--out", "tasks.jsonl", "--rows", "4")
    lines = [
        {"id": n} | json.loads(line)
        for n, line in enumerate(Path("tasks.jsonl").read_text().splitlines())
    ]
    rows = [*map(row_of, lines)]
    assert [line["label"] for line in lines] == [[PETS[row % 3]] for row in rows]
    answers = [["lion"], lines[1]["label"], [], []]
    other = [line | {"label": answer} for line, answer in zip(lines, answers, strict=True)]
    write_doccano("both.zip", {"admin": lines, "bo": other})
    done = labelsieve.read_decisions("audit", "both.zip")
    assert done.decisions == {rows[0]: NewClass("lion"), rows[1]: PETS[rows[1] % 3]}
    assert "skipped: 2 " in done.warnings[0]
    write_doccano("approved", {"admin": lines[2:3]}, ".csv")
    command("decisions", "audit", "approved/admin.csv", "--confirmed")
    assert labelsieve.load_audit("audit").reviews.keys() == set(rows[:3])


def test_tasks_of_an_export_fit_its_project(command):
    tasks = voted()
    write_studio(FORMS[0], tasks)
    command("audit", FORMS[0], "--effort", "fast", "--out", "audit")
    (task,) = sent(command, "--queue", "--rows", "1")
    (result,) = task["predictions"][0]["result"]
    assert (result["from_name"], result["to_name"]) == ("kind", "shown")
    assert task["data"].items() >= tasks[row_of(task)][0].items()
    write_studio("min.json", [*tasks, (task["data"], [annotation(choice("cat"))])])
    assert labelsieve.read_decisions("audit", "min.json").decisions == {row_of(task): "cat"}


@pytest.mark.parametrize("task", ["regression", "multilabel", "tokens", "preference", "boxes"])
def test_every_kind_of_suggestion_comes_back_as_it_went(command, task, monkeypatch):
    case = case_of(task)
    for name, stand_in in case.stand_ins.items():
        monkeypatch.setattr(name, stand_in)
    write_results(case.X.assign(y=pd.Series(case.given, dtype=object)), "data.parquet")
    settings = {"task": task, "effort": "fast", "pred_probs": case.predictions, **case.settings}
    found = labelsieve.audit(case.X, case.given, **settings)
    found.save("first")
    shutil.copytree("first", "audit")
    tasks = sent(command, "--data", "data.parquet", "--rows", "5")
    wanted = {row: found.kind.parse(found.rows["suggested"][row]) for row in map(row_of, tasks)}
    write_studio("export.csv", [(task["data"], [accepted(task)]) for task in tasks])
    assert labelsieve.read_decisions("audit", "export.csv").decisions == wanted
    options = {"to": "doccano", "data": "data.parquet", "rows": 5}
    if task in ("regression", "boxes"):
        with pytest.raises(labelsieve.InputError, match="--to label-studio"):
            labelsieve.write_tasks("first", "tasks.jsonl", **options)
        return
    labelsieve.write_tasks("first", "tasks.jsonl", **options)
    lines = [{"id": 1} | json.loads(line) for line in Path("tasks.jsonl").read_text().splitlines()]
    export = write_doccano("export.zip", {"all": lines})
    assert labelsieve.read_decisions("first", export, confirmed=True).decisions == wanted


def test_wrong_commands_are_refused(command, audited):
    for words, message in [
        (["tasks", "audit", "--to", "prodigy", "--out", "a.json"], "label-studio, doccano"),
        (["tasks", "audit", "--to", "doccano", "--out", "a.csv"], ".jsonl"),
        (["tasks", "audit", "--to", "label-studio", "--out", "audit/summary.json"], "replace"),
        (["decisions", "audit", "pets.csv"], "no export of tasks"),
    ]:
        assert message in command(*words, status=2)


def test_names_stay_text_in_the_config(command, pets):
    names = {"cat": "$cat", "dog": '"><Style>', "owl": "owl"}
    X, y = pets[list("xyz")].add_prefix("$"), pets["kind"].map(names)
    X.assign(y=y).to_csv("odd.csv", index=False)
    labelsieve.audit(X, y, effort="fast").save("audit")
    sent(command, "--data", "odd.csv")
    control = ElementTree.parse("tasks.xml").find("Choices")
    assert {one.get("alias", one.get("value")) for one in control} == {*names.values()}
    assert not any("$c" in one.get("value") for one in control)
