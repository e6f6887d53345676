"""Turns a server's error, in either protocol, into one that says what to do and how long to wait."""

import html
import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from jupyter_wes.base.text import clean_text
from jupyter_wes.llm.endpoints import Endpoint
from jupyter_wes.llm.messages import ProviderError
from jupyter_wes.workspace.values import Effort

_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60))
_YEAR = 365 * 86_400
_SAID_LENGTH = 400
_SHORTEST_KEY = 4  # Masking a placeholder such as "x" would only garble the message.
# Anthropic, DeepSeek and vLLM have no code for this, only words.
_TOO_LONG = re.compile(
    r"prompt is too long|context_length_exceeded|exceed_context_size|maximum context length"
    r"|exceeds? (the )?(available )?context",
    re.IGNORECASE,
)
_PAGE = re.compile(r"\s*<(?:!doctype|html|head|body|\?xml|!--)", re.IGNORECASE)
_HEADLINE = re.compile(r"<(?:title|h1)\b[^<>]*>\s*+([^<]+)", re.IGNORECASE)
_ABOUT_IMAGES = re.compile(r"\b(?:image|vision|multi-?modal)", re.IGNORECASE)
_ABOUT_THINKING = re.compile(r"signature|thinking", re.IGNORECASE)
_ABOUT_OUTPUT = re.compile(r"max_?(?:completion_|output_?|new_)?tokens", re.IGNORECASE)
_COUNT = re.compile(r"(?<![\w.,-])(?:\d{1,3},\d{3}|\d{4,6})(?![\w-])")  # Not a part of a model's name.
_ABOUT_EFFORT = re.compile(r"effort|output_config|reasoning value|not support thinking", re.IGNORECASE)


@dataclass(frozen=True)
class Refusal:
    """`codes` joins the error's type, code and parameter. An error in mid-stream has the status 200."""

    status: int
    codes: str
    said: str
    retry_after: float | None = None

    @classmethod
    def of(cls, error: Any, key: str) -> "Refusal":
        """From either SDK's `APIError`, with the key masked."""
        body = error.body.get("error", error.body) if isinstance(error.body, dict) else error.body
        details = body if isinstance(body, dict) else {"message": body}
        said = str(details.get("message") or details.get("detail") or body or "no reason was given")
        if _PAGE.match(said):
            said = _page_in_short(said)
        if len(key) >= _SHORTEST_KEY:
            said = said.replace(key, "[key]")
        said = " ".join(clean_text(said).split())[:_SAID_LENGTH]
        codes = [*map(details.get, ("type", "code", "param")), getattr(error, "error_code", None)]
        wait = _seconds_to_wait(error.response.headers.get("retry-after", "")) if hasattr(error, "response") else None
        status = getattr(error, "status_code", 200)
        return cls(status, " ".join(str(code) for code in codes if code), said, wait)

    @property
    def is_about_money(self) -> bool:
        return self.status == 402 or "spend" in self.codes or "insufficient_quota" in self.codes

    @property
    def is_about_thinking(self) -> bool:
        words = f"{self.codes} {self.said}"
        return self.status in (400, 422) and bool(_ABOUT_THINKING.search(words)) and not _ABOUT_EFFORT.search(words)

    def output_allowed(self, asked: int) -> int | None:
        """The limit on a reply's length, if that is the complaint. Servers give it only in words."""
        if self.status not in (400, 422) or not _ABOUT_OUTPUT.search(self.said) or _TOO_LONG.search(self.said):
            return None
        numbers = (int(digits.replace(",", "")) for digits in _COUNT.findall(self.said))
        return max((number for number in numbers if number < asked), default=None)

    @property
    def may_be_about_images(self) -> bool:
        """Servers have no code for it, and many only complain of the request's shape. llama.cpp answers 500."""
        words = f"{self.codes} {self.said}"
        if self.status in (401, 429) or self.is_about_money or _TOO_LONG.search(words) or _ABOUT_EFFORT.search(words):
            return False
        return self.status in (400, 413, 415, 422) or _ABOUT_IMAGES.search(words) is not None

    def explained(self, endpoint: Endpoint, model: str, effort: Effort | None = None) -> ProviderError:
        status = self.status
        said = self.said
        wait = self.retry_after
        words = f"{self.codes} {said}"
        if status == 401:
            return ProviderError(_about_the_key(endpoint))
        if self.is_about_money:
            return ProviderError(f"The account has reached a spending limit: {said}")
        if status == 429 or "rate_limit" in self.codes:
            return ProviderError("The provider's rate limit was reached.", transient=True, retry_after=wait)
        if status == 413 or _TOO_LONG.search(words):
            return ProviderError(
                f"The conversation is too long for the model ({said}). Start a new one.", too_long=True
            )
        if "/v1/responses" in said:
            return ProviderError(
                f"{model} refuses this request through Chat Completions, the API that Wes uses ({said}) "
                'Choose the effort "none", or another model.'
            )
        if status == 404:
            return ProviderError(
                f"{endpoint.host} does not know the model {model}, or is not an endpoint for {endpoint.provider}: "
                "models. Check the model's name, its prefix and the endpoint."
            )
        if status in (400, 422) and effort and _ABOUT_EFFORT.search(words):
            return effort_refused(model, effort, said)
        if status == 529 or "overloaded" in self.codes:
            return ProviderError("The model is overloaded.", transient=True, retry_after=wait)
        if status in (200, 408, 409) or status >= 500:
            return ProviderError(f"The provider failed: {said}", transient=True, retry_after=wait)
        return ProviderError(f"The provider refused the request ({status}): {said}")


def effort_refused(model: str, effort: Effort, reason: str) -> ProviderError:
    return ProviderError(
        f'{model} does not take the effort "{effort}" ({reason}). Choose another effort or "default": '
        "in the sidebar, with --effort, or in WES_EFFORT or settings.toml."
    )


def duration(seconds: float) -> str:
    if seconds > _YEAR:
        return "over a year"
    for name, size in _UNITS:
        if seconds >= 2 * size:
            return f"{math.ceil(seconds / size)} {name}s"
    return f"{math.ceil(seconds)} seconds"


def _seconds_to_wait(header: str) -> float | None:
    """`Retry-After` holds seconds or a date."""
    try:
        seconds = float(header)
    except ValueError:
        try:
            date = parsedate_to_datetime(header)
        except (ValueError, OverflowError):
            return None
        seconds = math.ceil((date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
    return None if math.isnan(seconds) else max(0.0, seconds)


def _page_in_short(page: str) -> str:
    """A gateway's markup means nothing to the user, and a word in it could pass for the model's complaint."""
    headline = _HEADLINE.search(page)
    return f"a web page, “{html.unescape(headline[1]).strip()}”" if headline else "a web page"


def _about_the_key(endpoint: Endpoint) -> str:
    if endpoint.key_variable:
        return f"{endpoint.host} refused the key. Check {endpoint.key_variable}."
    if endpoint.given_key:
        return f"{endpoint.host} refused the key."
    how = "in the sidebar's Connect form or with `wes connect`"
    if endpoint.stored_key:
        return f"{endpoint.host} refused the stored key. Give a new one {how}."
    return f"{endpoint.host} needs a key. Give one {how}. {endpoint.variable_advice}"
