"""Two answers side by side, in a real browser."""

import pandas as pd
import pytest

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


@pytest.mark.parametrize("turn", ["\n\nAssistant: ", " "])
def test_answers_stay_in_sight_after_a_long_start_and_a_tie_drops_the_pair(serve, turn):
    X, y = clear_pairs(20)
    long = X.assign(**{side: "Follow the rules. " * 1200 + turn + X[side] for side in "ab"})
    long.assign(y=y).to_csv("data.csv", index=False)
    labelsieve.audit(long, y, task="preference", text_encoder="none").save("audit")
    tab = serve("data.csv")
    tab[".answer blockquote"].to_contain_text(X.loc[tab.rows()[0], ["a", "b"]].tolist())
    for quote in tab.page.locator(".answer blockquote").all():
        box = quote.bounding_box()
        assert box["y"] + box["height"] < tab.page.viewport_size["height"]
    row = tab.press("3")
    assert labelsieve.load_audit("audit").reviews == {row: labelsieve.DROP}


def test_arrows_move_within_a_clip_and_decide_nothing(serve, beep, tmp_path):
    files = [tmp_path / f"{i}.wav" for i in range(20)]
    for i, file in enumerate(files):
        file.write_bytes(beep(seed=i))
    X, y = pd.DataFrame({"a": files[:10], "b": files[10:]}).map(str), ["a", "b"] * 5
    X.assign(y=y).to_csv("data.csv", index=False)
    labelsieve.audit(X, y, task="preference", pred_probs=[0.6, 0.4] * 5).save("audit")
    tab = serve("data.csv")
    tab[".answer .wave svg"].to_have_count(2)
    tab.look().hit("ArrowRight").idle()
    assert tab.page.evaluate("rowPlayers[0].time") == pytest.approx(0.04, abs=0.005)
    assert not labelsieve.load_audit("audit").reviews
