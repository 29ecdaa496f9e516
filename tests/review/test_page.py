"""The review page in a real browser, against a server in this process."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import labelsieve
from labelsieve import DROP, NewClass, load_audit

ROWS = 90
NAMES = ["cat", "dog", "Hemerocallidoideae of the southern_hemisphere"]
NARROW = {"width": 400, "height": 700}


@pytest.fixture(scope="module")
def audits(tmp_path_factory):
    """Row i is truly class i % 3, and the first twelve are labelled as the next class."""
    home, row = tmp_path_factory.mktemp("audits"), np.arange(ROWS)
    given = (row + (row < 12)) % 3
    for i in row:
        Image.new("L", (8, 900 if i in (1, 4, 7, 10) else 8), 2 * int(i)).save(home / f"{i}.png")
    notes = [f"Seen near {['Oslo', 'Lima'][i % 2]} on day{i:02} of the walk" for i in row]
    sets = {
        "texts": ({"tag": [f"pet-{i}" for i in row], "note": notes}, ["cat", "dog", "owl"]),
        "images": ({"photo": [str(home / f"{i}.png") for i in row]}, ["cat", "dog", "owl"]),
        "long names": ({"photo": [str(home / f"{i}.png") for i in row]}, NAMES),
    }
    for name, (columns, classes) in sets.items():
        frame = pd.DataFrame(columns).assign(kind=np.array(classes)[given])
        frame.to_csv(home / f"{name}.csv", index=False)
        chances = pd.DataFrame(0.02 + 0.94 * np.eye(3)[row % 3], columns=classes)
        labelsieve.audit(None, frame["kind"], pred_probs=chances).save(home / name)
    return home


@pytest.fixture
def review(audits, serve):
    """Serves a fresh copy of an audit as ./audit, and opens its page."""

    def start(name):
        shutil.copytree(audits / name, "audit")
        return serve(audits / f"{name}.csv")

    return start


@pytest.fixture
def grid(review):
    tab = review("images").hit("g").look()
    assert len(tab.rows()) == 18
    return tab


def saved():
    return load_audit("audit").reviews


def box(tab, selector):
    found = tab.page.locator(selector).bounding_box()
    return found["x"], found["y"], found["x"] + found["width"], found["y"] + found["height"]


def test_enter_on_a_focused_button_presses_only_that_button(grid):
    grid.page.focus("[data-key=d]")
    grid.hit("Enter")
    assert grid.labels()[0] == "dropped"
    grid.look().page.focus("#undo")
    grid.hit("Enter").hit("Enter")
    grid.page.focus("#single-mode")
    assert len(grid.hit("Enter").rows()) == 1 and saved() == {}


@pytest.mark.parametrize(("view", "key", "button"), [("", "k", "#keep"), ("g", "Enter", "#save")])
def test_doubled_and_held_keys_and_double_clicks_decide_once(review, view, key, button):
    tab = review("images").hit(*view).look()
    seen = tab.rows()
    tab.hit(key, key).hit(key)  # during the save, and just after it
    tab["#status"].to_contain_text("Ignored")
    assert saved().keys() == set(seen)

    seen += tab.look().rows()
    for _ in range(3):
        tab.page.keyboard.down(key)
        tab.look()
    tab.page.keyboard.up(key)
    assert saved().keys() == set(seen)

    seen += tab.rows()
    tab.page.hover(button)
    for clicks in (1, 2):  # a slow double click
        tab.page.mouse.down(click_count=clicks)
        tab.page.mouse.up(click_count=clicks)
        tab.look()
    assert saved().keys() == set(seen)


def test_a_doubled_enter_in_the_picker_does_not_save_the_grid(grid):
    grid.hit("c", "o", "w", "Enter", "Enter")
    assert grid.labels()[0] == "owl" and saved() == {}


def test_a_narrow_window_saves_only_tiles_in_sight(grid):
    grid.page.set_viewport_size(NARROW)
    grid.expect(grid.page.locator(".tile")).not_to_have_count(18)
    rows = grid.look().rows()
    _, _, right, bottom = box(grid, ".tile:last-child")
    assert right <= NARROW["width"] and bottom <= box(grid, ".actions")[1] and len(rows) >= 6
    grid.page.evaluate("scrollTo(0, 300)")
    grid.hit("Enter")
    assert saved() == {}
    grid.press("Enter")
    assert saved().keys() == set(rows)


def test_undo_in_the_grid_takes_back_one_mark_at_a_time(grid):
    first = grid.rows()
    grid.press("ArrowRight", "d", "Enter")
    rows, labels = grid.look().rows(), grid.labels()
    grid.hit("d", "d", "u")
    assert (grid.rows(), grid.labels()) == (rows, ["dropped", *labels[1:]])
    assert saved().keys() == set(first)
    grid.hit("u", "u")
    assert grid.rows() == first and grid.labels()[1] == "dropped" and saved() == {}
    grid.hit("r", "r", "r")
    assert grid.rows() == rows and grid.labels()[:2] == ["dropped"] * 2
    assert saved().keys() == set(first) and saved()[first[1]] is DROP


def test_a_reload_keeps_the_marks(grid):
    grid.hit("d", "s")
    rows, labels = grid.rows(), grid.labels()
    assert labels[:2] == ["dropped", "skipped"]
    assert (grid.reload().rows(), grid.labels()) == (rows, labels) and saved() == {}


def test_undo_and_redo_outlast_a_reload(review):
    tab = review("texts")
    first, second = tab.press("d"), tab.press("d")
    assert tab.reload().hit("u").rows() == [second] and saved() == {first: DROP}
    tab.reload().hit("r")
    assert saved() == {first: DROP, second: DROP}
    assert tab.hit("u", "u").rows() == [first] and saved() == {}


def test_any_steps_are_undone_and_redone_whole(grid):
    keys = ["k", "a", "d", "d", "s", "u", "r", "g", "ArrowDown", "Enter", "Enter", "reload"]
    for key in np.random.default_rng(3).choice(keys, 24):
        grid.reload() if key == "reload" else grid.press(key)
    decided, marks, steps = saved(), grid.page.evaluate("state.marks"), 0
    while grid.page.is_enabled("#undo"):
        grid.hit("u")
        steps += 1
    assert len(decided) > 18 and saved() == {}
    assert not {"drop", "skip"} & {*grid.page.evaluate("state.marks").values()}
    for _ in range(steps):
        grid.hit("r")
    assert (saved(), grid.page.evaluate("state.marks")) == (decided, marks)


def test_a_duplicated_tab_is_a_tab_of_its_own(review, open_tab, monkeypatch):
    monkeypatch.setattr("labelsieve.review.session._HOLD_SECONDS", 3600)
    tab = review("texts")
    decided = tab.press("d")
    twin = open_tab(duplicate=tab).look()
    assert twin.rows() != tab.rows()
    twin.hit("u")
    assert saved() == {decided: DROP}

    (row,) = tab.rows()
    twin.hit("f", *f"#{row}")
    twin.page.click(f"#found [data-row='{row}']")
    twin.press("c", "o", "w", "Enter")
    tab.press("d")
    tab["#problem"].to_contain_text(f"Not saved. Row {row} was decided as 'owl' elsewhere")
    assert saved()[row] == "owl"
    tab.press("d")
    assert saved()[row] is DROP


def test_text_typed_after_c_during_a_slow_save_is_text(review):
    tab, held = review("texts"), []
    tab.page.route("**/api/decide", lambda route: held.append(route), times=1)
    (first,) = tab.rows()
    tab.page.keyboard.type("dcdog")
    tab.page.keyboard.press("Enter")  # for a row that is not on show yet
    tab["#search"].to_have_value("dog")
    while not held:
        tab.page.evaluate("0")  # lets Playwright deliver the request
    held.pop().continue_()
    tab.idle()
    assert saved() == {first: DROP}
    second = tab.press("Enter")
    assert saved() == {first: DROP, second: "dog"}


def test_the_history_reaches_searches_and_filters_every_decision(review):
    tab = review("texts")
    oldest = tab.press("d")
    answers = {row: ["cat", "dog", "owl"][row % 3] for row in range(40, 80) if row != oldest}
    load_audit("audit").with_reviews(answers).save("audit")
    assert len(tab.hit("h").found()) == 30
    tab.page.click("#more")
    assert tab.found()[-1] == oldest and set(tab.found()) == saved().keys()
    tab.page.select_option("#among", "kept")
    tab.page.select_option("#class", label="owl")
    tab.page.fill("#query", "lima")
    assert sorted(tab.found()) == [row for row in answers if row % 6 == 5]

    tab.hit("Escape", "h").page.select_option("#among", "dropped")
    assert tab.found() == [oldest]
    tab.page.click("#found button")
    tab.press("c", "d", "Enter")
    assert saved()[oldest] == "dog" and oldest not in load_audit("audit").picked


def test_one_class_or_one_confused_pair(review):
    tab = review("texts")
    tab.page.select_option("#scope", label="cat ↔ dog (4 flagged)")
    assert sorted(tab.press("a") for _ in range(4)) == [0, 3, 6, 9]
    tab["#scope-finished"].to_be_visible()
    tab.page.select_option("#scope", label="owl")
    rows = [tab.press("a") for _ in range(4)] + [tab.reload().press("k")]
    assert sorted(rows[:4]) == [1, 4, 7, 10] and saved()[rows[4]] == "owl"
    result = load_audit("audit")
    assert result.picked == result.reviews.keys() and not len(result.review_model.sample.rows)


def test_a_row_is_found_by_its_id_number_or_words(review):
    tab = review("texts").hit("f")
    for text, rows in [("DAY57 lima", [57]), ("pet-8 oslo", [8, 80, 82, 84, 86, 88]), ("%", [])]:
        tab.page.fill("#query", text)
        assert tab.found() == rows
    tab.page.fill("#query", "#71")
    tab.page.keyboard.press("Enter")
    tab["#single"].to_have_attribute("data-row", "71")
    tab.press("d")
    assert saved() == {71: DROP} and load_audit("audit").picked == {71}


def test_a_class_that_the_data_lacks_is_given_on_purpose(review):
    tab = review("texts")
    first = tab.press("c", *"fox", "Enter")
    assert saved() == {}
    tab.hit("ArrowDown", "Enter")
    second = tab.press("c", *"fo", "Enter")
    assert saved() == {first: NewClass("fox"), second: NewClass("fox")}
    tab["#changed"].to_have_text("2")
    tab.hit("h").page.select_option("#class", label="fox")
    assert tab.found() == [second, first]


@pytest.mark.parametrize(
    "size", [{"width": 1200, "height": 760}, {"width": 880, "height": 600}, NARROW]
)
def test_names_are_whole_and_the_picker_leaves_the_item_in_view(review, size):
    tab = review("long names")
    tab.page.set_viewport_size(size)
    tab.page.select_option("#scope", label=NAMES[2])
    for item in ("#item", ".tile.current"):
        tab.press("d", "c", "Escape")
        spilling = tab.page.locator(".label:visible, .tile .note").evaluate_all(
            "all => all.filter(one => one.scrollWidth > one.clientWidth).length"
        )
        assert not spilling and NAMES[2] in tab.page.inner_text("main")
        tab.hit("c")
        (_, top, right, bottom), picker = box(tab, item), box(tab, "#picker")
        assert top >= 0 and (right <= picker[0] or bottom <= picker[1])
        assert max(bottom, picker[3]) <= size["height"] and picker[2] <= size["width"]
        tab.hit("Escape", "g")


def test_the_buttons_keep_still_whatever_the_names_and_pictures(review):
    tab, places = review("long names"), set()
    for name in (NAMES[0], NAMES[2]):
        tab.page.select_option("#scope", label=name)
        places.add(box(tab.look(), "#keep"))
        _, top, _, bottom = box(tab, "#item img")
        assert 140 <= bottom - top <= 400
    assert len(places) == 1


def test_the_message_goes_when_the_server_is_back(review):
    tab = review("texts")
    tab.page.route("**/api/**", lambda route: route.abort())
    row = tab.press("d")
    tab["#problem"].to_contain_text("Not saved. The server does not answer")
    tab.page.unroute("**/api/**")
    tab.wait(lambda: "does not answer" not in tab.page.inner_text("#problem"))
    tab["#problem"].to_have_text("Not saved.")
    assert tab.press("d") == row and saved() == {row: DROP}
    tab["#problem"].to_be_hidden()


def test_an_outdated_address_is_explained_on_a_page(review):
    tab = review("texts")
    assert tab.page.goto(tab.page.url.replace("secret", "earlier")).status == 403
    tab["h2"].to_have_text("This address does not open the review")
    tab["section p"].to_contain_text("it is new at each start")
