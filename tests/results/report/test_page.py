import numpy as np
import pandas as pd
import pytest

import labelsieve
from labelsieve.results.report import render_report
from labelsieve.tasks.classification.kind import Classes
from labelsieve.tasks.classification.label_model import ClassModel

MARKUP = '"><script>window.ran = true</script><img src=x onerror="window.ran = true">'
PIXEL = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgAB"
    "SK+kcQAAAABJRU5ErkJggg=="
)


def report(n=60, classes=("cat", "dog", "owl"), text="text", omitted=0, unflagged=(), **changes):
    """Rows rank from last to first, and the top half is flagged as the next class."""
    k, row = len(classes), np.arange(n)[::-1]
    issues = pd.DataFrame(
        {
            "row": row,
            "id": [f"{text}-{i}" for i in row],
            "given": np.array(classes)[row % k],
            "suggested": np.array(classes)[(row + 1) % k],
            "error_probability": row / n,
            "flagged": (row >= n // 2) & ~np.isin(row, unflagged),
            "reason": text,
        }
    )
    summary = {
        "rows": n,
        "classes": list(classes),
        "flagged": n // 2 - len(unflagged),
        "noise_rate": 0.5,
        "noise_rate_interval": None,
        "columns": {text: text},
        "warnings": [text],
        "conclusive": True,
        "conflicting_duplicates": [[i, i + 1] for i in range(0, n, 2)],
        "near_duplicates": [list(range(i, i + 10)) for i in range(0, n - 9, 10)],
        "defects": {"garbled_texts": list(range(n // 4))},
        "outliers": list(range(n // 4)),
        "unreadable": list(range(n // 4)),
    }
    preview = {
        "images": [{"column": text, "uri": PIXEL, "tiny": True}],
        "texts": [[text, text]],
        "cells": [[text, text]],
        "omitted": omitted,
    }
    previews = dict.fromkeys(range(n), preview)
    usual = 0.8 * np.eye(k) + 0.2 * np.roll(np.eye(k), 1, axis=1)
    transition = pd.DataFrame(changes.get("transition", usual))
    model = ClassModel(Classes(tuple(classes)), np.arange(n) % k, None, transition)
    return render_report(summary | changes, issues, model.codes, previews, model)


@pytest.fixture
def show(browser, tmp_path):
    """Open a page, and fail if it makes any request or logs any error."""
    page, path, noticed = browser.new_page(offline=True), tmp_path / "report.html", []
    page.on("request", lambda request: noticed.append(request.url))
    page.on("console", lambda message: noticed.append(message.text))
    page.on("pageerror", noticed.append)

    def open_page(html):
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert set(noticed) == {path.as_uri()}


def rows_shown(page):
    return page.locator("#cards .card").evaluate_all("cards => cards.map(c => +c.dataset.row)")


def test_near_copies_take_a_card_for_each_group(show):
    section = show(report(n=200)).locator("#near-copies")
    cards = section.locator(".card")
    assert cards.count() == 12 and "12 of 20 groups" in section.inner_text()
    assert cards.nth(1).locator("blockquote").count() == 2
    assert "row 10 · text-10" in (text := cards.nth(1).inner_text()) and "6 of 10 rows" in text


def test_the_page_states_the_findings(show):
    page = show(report())
    assert page.inner_text("h1") == (
        "About 50.0% of the labels look wrong; 30 of the 60 rows are flagged."
    )
    assert "only errors that a model can see" in page.inner_text("header")
    assert page.locator(".heat tr").nth(1).inner_text().split() == ["cat", "80", "20", "·"]
    assert page.locator("#pairs tr").nth(1).inner_text().split() == ["owl", "cat", "10"]
    assert page.locator("#cards img").first.evaluate("image => image.naturalWidth") == 1


def test_suspects_filter_and_sort(show):
    page = show(report())
    assert rows_shown(page) == list(range(59, 47, -1))
    page.click("#more")
    assert len(rows_shown(page)) == 30
    page.select_option("#given", "dog")
    page.select_option("#sort", "row")
    assert rows_shown(page) == list(range(31, 60, 3))
    page.uncheck("#flagged")
    assert rows_shown(page) == list(range(1, 60, 3))
    page.fill("#search", "TEXT-58")
    assert rows_shown(page) == [58]


def test_search_takes_words_in_any_order_and_finds_rows_that_are_not_flagged(show):
    page = show(report())
    page.fill("#search", " text-13  DOG ")
    assert rows_shown(page) == [13] and page.is_checked("#flagged")
    page.select_option("#given", "cat")
    assert page.inner_text("#shown") == "No match in this report; the filters hide 1"


def test_search_says_how_far_it_reaches(show):
    reach = show(report(1000, omitted=38)).inner_text("#reach")
    assert "200 of the 1,000 rows, with 200 of the 500 flagged" in reach
    assert "38 more columns are left out" in reach


def test_back_restores_the_filters_and_the_list_together(show):
    page = show(report())
    page.select_option("#given", "dog")
    page.uncheck("#flagged")
    page.click("#more")
    page.goto("about:blank")
    page.go_back()
    assert page.input_value("#given") == "dog" and not page.is_checked("#flagged")
    assert rows_shown(page) == list(range(58, 0, -3))


def test_the_list_counts_as_many_flagged_rows_as_the_headline(show):
    """Rows that are not flagged can rank above flagged ones, and took their room."""
    page = show(report(440, unflagged=range(386, 440)))
    assert "166 of the 440 rows" in page.inner_text("h1")
    assert page.inner_text("#shown") == "12 of 166 shown"


def test_decided_rows_say_what_became_of_them_and_can_be_hidden(show, tmp_path, monkeypatch):
    monkeypatch.setattr("labelsieve.results.report.content.MAX_SUSPECTS", 4)
    given = np.array(["cat", "None"])[np.arange(200) % 2]
    chances = np.where(
        (given[:, None] == ["None", "cat"]) != (np.arange(200) < 8)[:, None], 0.95, 0.05
    )
    answers = {0: labelsieve.DROP, 1: "cat", 2: "None", 3: labelsieve.NewClass("fox")}
    result = labelsieve.audit(None, given, pred_probs=chances).with_reviews(answers)
    result.save(tmp_path / "audit")
    page = show((tmp_path / "audit/report.html").read_text(encoding="utf-8"))
    suggested = [page.inner_text(f"#cards [data-row='{row}'] .suggested") for row in answers]
    assert suggested == ["(dropped)", "cat", "None", "fox"]
    assert "(dropped)" in page.inner_text("#pairs") and "(dropped)" in result._repr_html_()
    page.check("#undecided")
    assert sorted(rows_shown(page)) == [4, 5, 6, 7]


@pytest.mark.parametrize("width", [380, 1200])
def test_names_are_not_broken_in_mid_word(show, width):
    classes = ("Hemerocallidoideae", "card_payment_not_recognised", "Amaryllidaceae of Patagonia")
    page = show(report(classes=classes, text="concave_points_worst"))
    page.set_viewport_size({"width": width, "height": 800})
    broken = page.evaluate(
        """() => {
          const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
          const range = new Range(), broken = [];
          for (let node; (node = texts.nextNode()); ) {
            for (const word of node.data.matchAll(/\\w+/g)) {
              range.setStart(node, word.index);
              range.setEnd(node, word.index + word[0].length);
              if (range.getClientRects().length > 1) broken.push(word[0]);
            }
          }
          return broken;
        }"""
    )
    assert broken == [] and page.evaluate("document.documentElement.scrollWidth") <= width


def test_markup_in_the_data_stays_text(show):
    page = show(report(classes=(MARKUP, "</select>{{ 7 }}"), text=MARKUP))
    assert page.evaluate("window.ran") is None
    assert page.locator("script").count() == 1
    assert page.locator("img[onerror]").count() == 0
    assert page.locator("#cards blockquote").first.inner_text() == MARKUP
    page.select_option("#given", "</select>{{ 7 }}")
    assert rows_shown(page)[:2] == [59, 57]


def test_an_inconclusive_audit_shows_no_estimates():
    html = report(conclusive=False)
    assert "cannot tell" in html
    assert "50.0%" not in html and 'id="transition"' not in html


def test_size_does_not_grow_with_the_data():
    small, large = (
        len(report(n, [f"{i:03}" for i in range(k)])) for n, k in [(1000, 200), (20_000, 900)]
    )
    assert large < 1.05 * small < 500_000


def test_the_heat_map_keeps_both_classes_of_the_worst_confusion():
    transition = np.eye(60)
    transition[40, [40, 59]] = 0.6, 0.4
    html = report(classes=[f"c{i}" for i in range(60)], transition=transition.tolist())
    assert html.count('<th scope="row"') == 25
    assert '<td class="shade6" title="40.0%">' in html
