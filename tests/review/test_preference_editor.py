"""Two answers side by side, in a real browser."""

import labelsieve
from tests.tasks.cases import wrong_rows
from tests.tasks.preference.made_up import clear_pairs, reversed_in


def test_a_side_is_chosen_by_one_key_or_one_click(serve):
    X, truth = clear_pairs(120)
    y = reversed_in(truth, wrong_rows(120))
    y[:2] = "tie"
    X.assign(y=y).to_csv("data.csv", index=False)
    labelsieve.audit(X, y, task="preference", text_encoder="none").save("audit")
    tab = serve("data.csv")
    tab[".answer blockquote"].to_have_text(X.loc[tab.rows()[0], ["a", "b"]].tolist())
    for width in (1200, 380):
        tab.page.set_viewport_size({"width": width, "height": 760})
        left, right = (one.bounding_box() for one in tab.page.locator(".answer").all())
        assert left["y"] == right["y"] and left["x"] < right["x"] <= width - right["width"]

    keys = {"1": "a", "2": "b", "ArrowLeft": "a", "ArrowRight": "b", "3": "tie"}
    decided = {tab.press(key): label for key, label in keys.items()}
    decided[tab.press("c", *"tie", "Enter")] = "tie"
    decided[tab.look().rows()[0]] = "b"
    tab.page.get_by_role("button", name="b is better").click()
    tab.idle()
    assert labelsieve.load_audit("audit").reviews == decided
