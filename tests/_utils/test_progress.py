import io
import sys

from labelsieve._utils.progress import progress, quiet


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown_on(stream, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream)
    with progress("outer [/bold]", 2) as advance:
        with progress("inner", 3) as advance_inner:
            advance_inner(3)
        advance()
    return stream.getvalue()


def test_a_terminal_shows_nested_bars_with_their_text_as_it_is(monkeypatch):
    shown = shown_on(Terminal(), monkeypatch)
    assert "outer [/bold]" in shown
    assert "inner" in shown


def test_a_pipe_gets_nothing(monkeypatch):
    assert shown_on(io.StringIO(), monkeypatch) == ""


def test_quiet_lasts_for_its_block(monkeypatch):
    with quiet():
        assert shown_on(Terminal(), monkeypatch) == ""
    assert shown_on(Terminal(), monkeypatch) != ""
