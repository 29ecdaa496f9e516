import socket
import threading
from contextlib import ExitStack, closing

import pytest
import uvicorn

from labelsieve.review.app import create_app
from labelsieve.review.session import Session


class Tab:
    """The review page in a browser whose clock moves only when the test says so."""

    def __init__(self, page):
        self.page, self.expect = page, pytest.importorskip("playwright.sync_api").expect

    def __getitem__(self, selector):
        return self.expect(self.page.locator(selector))

    def idle(self):
        """Wait until the last key has had its effect. The page's time stands still."""
        self["body"].to_have_attribute("aria-busy", "false")
        return self

    def look(self):
        """Take as long as a person does to see what is on show."""
        return self.idle().wait(lambda: self.page.get_attribute("body", "data-seen") == "true")

    def wait(self, is_done):
        """Let the page's time pass until then."""
        for _ in range(5000):
            if is_done():
                return self
            self.page.clock.run_for(1000)
        raise AssertionError("The page never got there.")

    def hit(self, *keys):
        """All at one instant."""
        for key in keys:
            self.page.keyboard.press(key)
        return self.idle()

    def press(self, *keys):
        """Returns the row that was on show."""
        row = self.look().rows()[0]
        self.hit(*keys)
        return row

    def rows(self):
        shown = self.page.locator("#single:visible, .tile:visible")
        return shown.evaluate_all("all => all.map(one => +one.dataset.row)")

    def labels(self):
        return self.page.locator(".tile > .label").all_inner_texts()

    def found(self):
        self["#found"].to_have_attribute("aria-busy", "false")
        return self.page.locator("#found button").evaluate_all(
            "all => all.map(b => +b.dataset.row)"
        )

    def reload(self):
        self.page.reload()
        return self.look()


@pytest.fixture
def open_tab(browser):
    """Fails the test if a page has an error, or asks for anything from elsewhere."""
    context, faults, homes = browser.new_context(viewport={"width": 1200, "height": 760}), [], []
    context.clock.install(time=0)
    context.clock.pause_at(3600)
    context.on("weberror", lambda fault: faults.append(fault.error))
    context.on("request", lambda r: r.url.startswith(tuple(homes)) or faults.append(r.url))

    def open_tab(address=None, duplicate=None):
        if duplicate:
            with context.expect_page() as opened:  # copies sessionStorage, as Duplicate does
                duplicate.page.evaluate("void open(location.href)")
            return Tab(opened.value)
        homes.append(address.split("?")[0])
        page = context.new_page()
        page.goto(address)
        return Tab(page)

    yield open_tab
    context.close()
    assert faults == []


@pytest.fixture
def serve(open_tab, tmp_path, monkeypatch):
    """Serves ./audit from this process, and opens its page."""
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:

        def start(data):
            session = stack.enter_context(closing(Session("audit", data)))
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            port = listener.getsockname()[1]
            app = create_app(session, "secret", port)
            server = uvicorn.Server(uvicorn.Config(app, log_level="error", ws="none"))
            thread = threading.Thread(target=server.run, args=[[listener]])
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return open_tab(f"http://127.0.0.1:{port}/?token=secret").look()

        yield start
