"""The page and its requests, behind one guard."""

import json
import secrets
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel, Field, StrictInt

from labelsieve._utils.errors import InputError
from labelsieve.review.finding import Among
from labelsieve.review.items import encode
from labelsieve.review.page import Page
from labelsieve.review.session import Clash, Session

_Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9-]{1,64}$")]
_Choice = StrictInt | Annotated[str, Field(max_length=2_000_000)]


class _Wish(BaseModel):
    tab: _Name
    count: Annotated[int, Field(ge=0, le=100)]
    held: list[StrictInt] = []
    skipped: list[StrictInt] = []
    scope: Annotated[list[StrictInt], Field(max_length=2)] = []


class _Rows(BaseModel):
    rows: list[StrictInt]


class _Search(BaseModel):
    text: Annotated[str, Field(max_length=1000)] = ""
    among: Among = "all"
    choice: _Choice | None = None
    start: Annotated[int, Field(ge=0)] = 0


class _Decision(BaseModel):
    row: StrictInt
    choice: _Choice
    seen: _Choice | None = None  # the row's decision as the page showed it
    picked: bool = False


class _Action(BaseModel):
    action: _Name  # chosen by the page, which undoes it by this name
    decisions: list[_Decision] = []


class _Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()  # as ASCII, which can spell even a broken character


def create_app(session: Session, token: str, port: int) -> FastAPI:
    app = FastAPI(openapi_url=None, default_response_class=_Json)
    page = Page(session.record.kind)
    headers = {
        "Content-Security-Policy": page.policy,
        "Cache-Control": "no-store",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
    }

    @app.middleware("http")
    async def guard(request: Request, proceed: Callable[..., Awaitable[Response]]) -> Response:
        why = _refusal(request, token, port)
        if not why:
            response = await proceed(request)
        elif request.url.path.startswith("/api/"):
            response = _Json({"detail": why}, 403)
        else:
            response = HTMLResponse(page.refusal(why), 403)
        response.headers.update(headers)
        return response

    @app.exception_handler(InputError)
    def refuse(request: Request, error: InputError) -> Response:
        return _Json({"detail": str(error)}, 409 if isinstance(error, Clash) else 400)

    @app.get("/")
    def index() -> Response:
        return HTMLResponse(page.html)

    @app.get("/api/about")
    def about() -> Response:
        return _Json(session.about())

    @app.get("/api/progress")
    def progress(tab: str | None = None) -> Response:
        return _Json(session.progress(tab))

    @app.post("/api/rows")
    def rows(wish: _Rows) -> Response:
        return _Json({"items": session.rows(wish.rows)})

    @app.post("/api/next")
    def more(wish: _Wish) -> Response:
        items = session.next(wish.tab, wish.count, wish.held, wish.skipped, wish.scope)
        return _Json({"items": items})

    @app.post("/api/find")
    def find(wish: _Search) -> Response:
        return _Json(session.find(wish.text, wish.among, wish.choice, wish.start))

    @app.post("/api/decide")
    def decide(step: _Action) -> Response:
        choices = {one.row: one.choice for one in step.decisions}
        seen = {one.row: one.seen for one in step.decisions}
        picked = {one.row for one in step.decisions if one.picked}
        session.decide(step.action, choices, seen, picked)
        return _Json(session.progress())

    @app.post("/api/undo")
    def undo(step: _Action) -> Response:
        session.undo(step.action)
        return _Json(session.progress())

    # An image is named by its row, so no request can name a file.
    @app.get("/image/{row}/{place}")
    def image(row: int, place: int, size: Annotated[int, Query(ge=16, le=2048)] = 1024) -> Response:
        known = 0 <= row < len(session.record.codes)
        if not known or (found := session.items.image(row, place, size)) is None:
            return _Json({"detail": "There is no such image, or it cannot be read."}, 404)
        content, media_type = encode(found, size)
        return Response(content, media_type=media_type)

    @app.get("/sound/{row}/{place}")
    def sound(row: int, place: int) -> Response:
        known = 0 <= row < len(session.record.codes)
        if not known or (clip := session.items.sound(row, place)) is None:
            return _Json({"detail": "There is no such sound, or it cannot be read."}, 404)
        length = {"X-Seconds": f"{clip.seconds:.3f}"}
        return Response(clip.encoded("WAV"), media_type="audio/wav", headers=length)

    return app


def _refusal(request: Request, token: str, port: int) -> str | None:
    """The token is no cookie, since browsers hand those to every port of a host."""
    host = request.headers.get("host", "")
    suffix = "" if port == 80 else f":{port}"
    if host not in (f"127.0.0.1{suffix}", f"localhost{suffix}"):
        return f"This server answers only as 127.0.0.1{suffix}."
    if request.headers.get("origin", f"http://{host}") != f"http://{host}":
        return "Requests from other sites are refused."
    offered = request.headers.get("x-token") or request.query_params.get("token", "")
    if not secrets.compare_digest(offered.encode(errors="replace"), token.encode()):
        return "Open the whole address that labelsieve review printed; it is new at each start."
    return None
