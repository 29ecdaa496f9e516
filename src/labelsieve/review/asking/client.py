"""One question to an OpenAI-compatible server."""

import os
from typing import Any
from urllib.parse import urlsplit

import openai

from labelsieve._utils.errors import InputError
from labelsieve.results.report import shorten
from labelsieve.review.asking.prompts import Prompt

KEYS = ("LABELSIEVE_API_KEY", "OPENAI_API_KEY")
_RETRIES = 4  # the client waits longer each time, and as long as Retry-After says
_LOCAL = ("localhost", "127.0.0.1", "::1")
_CURES = {
    401: f"Set {KEYS[0]} to a valid key.",
    403: f"Set {KEYS[0]} to a key that may use this model.",
    404: "Check --model, and --endpoint, which usually ends in /v1.",
    429: "Wait, or check your quota.",
}


class NoReply(Exception):
    """`final` if no other row would fare better."""

    def __init__(self, message: str, final: bool = False) -> None:
        super().__init__(message)
        self.final = final


def checked_endpoint(endpoint: str) -> str:
    try:
        parts = urlsplit(endpoint)
        fits = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        fits = False
    if not fits or parts.username is not None or parts.query:  # not echoed: it may hold a secret
        raise InputError(
            "--endpoint must be an address such as http://127.0.0.1:8080/v1, with no password or "
            f"query in it. A key goes in {KEYS[0]}."
        )
    return endpoint.rstrip("/").removesuffix("/chat/completions")


class Client:
    def __init__(self, endpoint: str, model: str, timeout: float) -> None:
        self._key = next(filter(None, (os.environ.get(name, "").strip() for name in KEYS)), "")
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"The key in {' or '.join(KEYS)} holds characters that no key has.")
        self._model, self._constrained = model, True
        self._client = openai.OpenAI(
            base_url=endpoint,
            api_key=self._key or "none",
            timeout=timeout,
            max_retries=_RETRIES,
            # Rows go to the named server: a redirect is not followed, nor a proxy to this machine.
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False, trust_env=urlsplit(endpoint).hostname not in _LOCAL
            ),
        )

    def close(self) -> None:
        self._client.close()

    def reply(self, prompt: Prompt) -> str:
        try:
            return self._reply(prompt)
        except openai.APIStatusError as error:
            status = error.status_code
            said = error.message.replace(self._key, "(the key)") if self._key else error.message
            said = shorten(said.removeprefix(f"Error code: {status} - ").rstrip("."), 300)
            message = f"The server answered {status}: {said}. {_CURES.get(status, '')}"
            raise NoReply(message.strip(), final=status in _CURES or status < 400) from None
        except openai.APITimeoutError:
            raise NoReply("The server took too long. Raise --timeout.") from None
        except openai.APIError:
            raise NoReply("The connection failed. Check --endpoint, and the server.") from None

    def _reply(self, prompt: Prompt) -> str:
        if self._constrained:
            schema = {"name": "vote", "strict": True, "schema": prompt.schema()}
            form = {"type": "json_schema", "json_schema": schema}
            try:
                return self._complete(prompt, response_format=form, temperature=0)
            except (openai.BadRequestError, openai.UnprocessableEntityError):
                pass  # many servers take no schema, and some models no temperature
        reply = self._complete(prompt)
        self._constrained = False
        return reply

    def _complete(self, prompt: Prompt, **options: Any) -> str:
        messages: Any = prompt.messages()
        response = self._client.chat.completions.with_raw_response.create(
            model=self._model, messages=messages, **options
        )
        try:
            choices = response.http_response.json()["choices"]
            content = choices[0]["message"].get("content") if choices else ""
        except (AttributeError, LookupError, TypeError, ValueError):
            raise NoReply("The server's reply is no chat completion. Check --endpoint.") from None
        if isinstance(content, list):
            content = "".join(str(part.get("text", "")) for part in content if type(part) is dict)
        return content if isinstance(content, str) else ""
