"""The editor of boxes, in a real browser."""

import pandas as pd

import labelsieve
from tests.tasks.boxes.case import CASE, CLASSES, HEIGHT, WIDTH

ROWS = 40


def opened(serve):
    X, y = CASE.X[:ROWS], CASE.given[:ROWS]
    X.assign(y=pd.Series(y)).to_parquet("data.parquet")
    labelsieve.audit(X, y, pred_probs=CASE.predictions[:ROWS], task="boxes").save("audit")
    return serve("data.parquet")


def go_to(tab, row):
    tab.press("f", *f"#{row}")
    tab.wait(lambda: tab.found()[:1] == [row])
    tab.page.locator("#found button").first.click()
    return tab.wait(lambda: tab.rows() == [row]).look()


def saved(row):
    result = labelsieve.load_audit("audit")
    return result.kind.shaped(result.reviews[row])


def test_boxes_are_accepted_deleted_reclassed_moved_and_added_by_keys(serve):
    tab = opened(serve)
    for row in (3, 13, 33):
        go_to(tab, row).press("n", "y", "Enter")
        assert sorted(map(str, saved(row))) == sorted(map(str, CASE.truth[row]))

    first, _, third = CASE.given[0]
    go_to(tab, 0).press(
        "c", "ArrowRight", "Shift+ArrowDown", "l", "End", "Enter", "n", "x", "b", "k"
    )
    tab["#status"].to_contain_text("Enter saves")
    tab.press("Enter")
    moved = first | {"class": CLASSES[-1], "x": first["x"] + 1, "h": first["h"] + 1}
    assert saved(0)[:2] == [moved, third] and len(saved(0)) == 3


def test_boxes_are_dragged_resized_and_drawn_by_mouse(serve):
    tab = go_to(opened(serve), 0)
    frame, mouse = tab.page.locator(".stage").bounding_box(), tab.page.mouse
    scale = min(frame["width"] / WIDTH, frame["height"] / HEIGHT)

    def drag(*points):
        for (x, y), act in zip(points, (mouse.down, mouse.up), strict=True):
            across, down = scale * (x - WIDTH / 2), scale * (y - HEIGHT / 2)
            mouse.move(
                frame["x"] + frame["width"] / 2 + across, frame["y"] + frame["height"] / 2 + down
            )
            act()

    first, second, third = CASE.given[0]
    x, y, w, h = (first[key] for key in "xywh")
    drag((x + 5, y + 5), (x + 4, y + 6))
    drag((x + w - 1, y + h + 1), (x + w - 4, y + h - 2))
    drag(*[(second["x"] + 5, second["y"] + 5)] * 2)
    tab.page.get_by_role("button", name="Delete").click()
    drag((31.6, 31.6), (40, 45))
    tab.page.get_by_label("The box's class").select_option(label="<b>bee</b>")
    tab.page.get_by_role("button", name="Enter Save", exact=True).click()
    tab.idle()
    added = {"class": "<b>bee</b>", "x": 32, "y": 32, "w": 8, "h": 13}
    assert saved(0) == [first | {"x": x - 1, "y": y + 1, "w": w - 3, "h": h - 3}, third, added]
