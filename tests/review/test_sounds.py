import io
from contextlib import closing

import pandas as pd
import pytest
import soundfile
from fastapi.testclient import TestClient

import labelsieve
from labelsieve.review.app import create_app
from labelsieve.review.session import Session

SECRET = b"recorded at 12 Elm Street"


@pytest.fixture
def audited(calls, beep, command, tiny_audio_encoder):
    for i, file in enumerate(sorted(calls.glob("*/0[0-5].*"), key=lambda file: file.name)):
        file.write_bytes(beep([300, 900, 2700][i % 3], i, seconds=12) + SECRET)
    command("audit", calls, "--audio-encoder", tiny_audio_encoder, "--out", "audit")


def test_a_clip_is_served_afresh_from_its_file_or_else_its_excerpt(
    audited, calls, tiny_audio_encoder
):
    files = sorted(calls.glob("*/*"))
    rows, labels = [f"{f.parent.name}/{f.name}" for f in files], [f.parent.name for f in files]
    labelsieve.audit(files, labels, audio_encoder=tiny_audio_encoder).save("from-python")
    for folder, seconds in [("audit", 12), ("from-python", 5)]:
        with closing(Session(folder)) as session:
            app = create_app(session, "secret", 80)
            client = TestClient(app, "http://127.0.0.1", headers={"x-token": "secret"})
            row = rows.index("dog/00.wav")
            response = client.get(f"/sound/{row}/0")
            assert SECRET not in response.content
            assert soundfile.info(io.BytesIO(response.content)).duration == pytest.approx(seconds)
            assert float(response.headers["x-seconds"]) == 12
            for absent in (f"{rows.index('cat/60.wav')}/0", f"{row}/1", f"{row}/-1", "61/0"):
                assert client.get(f"/sound/{absent}").status_code == 404
            assert client.get(f"/sound/{row}/0", headers={"x-token": ""}).status_code == 403


def test_the_player_obeys_keys_and_mouse_and_stops_with_its_row(audited, serve):
    tab = serve(None)
    tab.hit("f").page.fill("#query", "00.wav")
    tab.wait(lambda: len(tab.found()) == 1).page.click("#found button")
    tab.look()["#item .player .note"].to_have_text("sound · 12.0 s")
    button, wave = tab["#item .player button"], tab.page.locator("#item .wave")
    assert wave.locator("path").get_attribute("d").count("M") == 160

    tab.hit("ArrowRight", "ArrowRight", "ArrowLeft")
    assert "10.0%" in wave.get_attribute("style")
    for key, text in [("p", "Pause"), ("Space", "Play")]:
        tab.hit(key)
        button.to_have_text(text)
    wave.click()
    button.to_have_text("Pause")
    assert tab.page.evaluate("playing.at") == pytest.approx(6, abs=0.1)
    tab.page.click("#item .player button")
    button.to_have_text("Play")

    tab.hit("p")
    button.to_have_text("Pause")
    row = tab.press("a")
    assert tab.rows() != [row]
    assert tab.page.evaluate("playing === null")


def test_compared_clips_stand_side_by_side_and_play_in_turn(
    beep, tiny_audio_encoder, tmp_path, serve
):
    clips = [beep(300 + 20 * i, i, seconds=0.1) for i in range(40)]
    X = pd.DataFrame({"a": clips[:20], "b": clips[20:]})
    result = labelsieve.audit(
        X, ["a", "b"] * 10, task="preference", audio_encoder=tiny_audio_encoder
    )
    result.save(tmp_path / "audit")
    tab = serve(None)
    tab[".answer .player .note"].to_have_text(["a · 0.1 s", "b · 0.1 s"])
    tab["#item .player"].to_have_count(2)
    tab.hit("p").wait(lambda: tab.page.evaluate("rowPlayers[0].note.textContent[0] === 'b'"))


def test_the_report_plays_its_excerpts(audited, browser, tmp_path):
    with browser.new_page() as page:
        page.goto((tmp_path / "audit" / "report.html").as_uri())
        load = "a => new Promise((ok, no) => { a.onerror = no; a.oncanplay = () => ok(a.duration); a.load(); })"  # noqa: E501
        assert page.locator(".card audio").first.evaluate(load) == pytest.approx(5, abs=0.2)
