"""The editor of spans, in a real browser."""

import json
from pathlib import Path

import labelsieve
from tests.tasks.tokens.case import CASE, GIVEN, SCHEME, TRUTH, WORDS
from tests.tasks.tokens.test_kind import SPAN_FORMS, conll, span_lines


def saved():
    return labelsieve.load_audit("audit").reviews


def test_tags_are_edited_by_keys_and_by_mouse(serve):
    Path("data.conll").write_text(conll(GIVEN))
    labelsieve.audit(WORDS, GIVEN, task="tokens", pred_probs=CASE.predictions).save("audit")
    tab = serve("data.conll")
    accepted, kept = tab.press("a"), tab.press("k")
    whole = ["c", *["ArrowLeft"] * 10, *["Shift+ArrowRight"] * 9]
    typed = tab.press(*whole, "3", "a", "Escape", *whole, "0", "ArrowLeft", "2", "ArrowUp", "Enter")

    clicked, words = tab.look().rows()[0], tab.page.locator("#draft .word")
    assert words.all_inner_texts() == WORDS[clicked]
    words.first.drag_to(words.last)
    tab.page.click(".types button:has-text('ant')")
    words.nth(4).click()
    tab["#draft .selected"].to_have_count(10)
    tab.page.click("#save-spans")
    tab["#reviewed"].to_contain_text("4")
    assert {row: list(label) for row, label in saved().items()} == {
        accepted: TRUTH[accepted],
        kept: GIVEN[kept],
        typed: SCHEME.spelled([(8, 9, "<b>bee</b>")], 10),
        clicked: SCHEME.spelled([(0, 10, "ant")], 10),
    }


def test_spans_are_saved_in_characters(serve):
    lines = [span_lines(rows, SPAN_FORMS["doccano"]) for rows in (GIVEN, TRUTH)]
    Path("data.jsonl").write_text(lines[0])
    given, truth = ([*map(json.loads, text.splitlines())] for text in lines)
    X, y, mine = (
        [row[key] for row in rows]
        for rows, key in ((given, "text"), (given, "label"), (truth, "label"))
    )
    labelsieve.audit(X, y, task="tokens", pred_probs=mine).save("audit")
    row = serve("data.jsonl").press("c", *["ArrowLeft"] * 60, "ArrowRight", "3", "Enter")
    assert saved() == {row: ((3, 4, "ant"), *map(tuple, mine[row]))}
