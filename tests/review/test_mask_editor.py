"""The editor of masks, in a real browser."""

import numpy as np

import labelsieve
from tests.tasks.masks.case import CASE, GIVEN, HEIGHT, TRUTHS, WIDTH, decoded


def test_regions_are_accepted_and_reclassed_by_keyboard_and_mouse(serve):
    CASE.X.assign(y=CASE.given).to_parquet("data.parquet")
    settings = {"pred_probs": CASE.predictions, "task": "masks", "effort": "fast"}
    labelsieve.audit(CASE.X, CASE.given, **settings).save("audit")
    tab, expected = serve("data.parquet"), {}

    def next_wrong():
        while not CASE.wrong[row := tab.look().rows()[0]]:
            tab.press("s")
        return row

    row = next_wrong()
    tab[".region"].to_contain_text("suggested")
    tab.hit("Enter", "y", "y", "Enter")  # nothing has changed, so nothing is saved
    tab.hit("y", "k", "Escape")  # K would lose the edit
    assert tab.press("y", "Enter") == row
    expected[row] = TRUTHS[row]

    row = next_wrong()
    tab.hit("n", "c", "3", "Enter")  # the largest other region
    tab.press("Enter")
    expected[row] = np.where((GIVEN[row] == 0) & (TRUTHS[row] == 0), 3, GIVEN[row])

    row, page = next_wrong(), tab.page
    page.get_by_role("button", name="Accept region").click()
    box, right = page.locator("canvas").bounding_box(), (TRUTHS[row] > 0) & (np.arange(WIDTH) > 20)
    down, across = np.argwhere(right).mean(axis=0) - [HEIGHT / 2, WIDTH / 2]
    scale = min(box["width"] / WIDTH, box["height"] / HEIGHT)
    page.mouse.click(
        box["x"] + box["width"] / 2 + scale * across, box["y"] + box["height"] / 2 + scale * down
    )
    page.get_by_role("button", name="Choose").click()
    page.locator("#options").get_by_role("option", name="0").click()
    tab.look().page.locator(".region").get_by_role("button", name="Save").click()
    expected[row] = np.where(right, 0, TRUTHS[row])

    row = tab.idle().reload().press("k")
    expected[row] = GIVEN[row]
    saved = labelsieve.load_audit("audit").reviews
    assert {r: decoded(m).tolist() for r, m in saved.items()} == {
        r: m.tolist() for r, m in expected.items()
    }
