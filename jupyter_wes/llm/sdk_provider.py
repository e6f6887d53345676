"""What the two protocols share: sending a request, and reading its stream into blocks.

Their SDKs have the same shape, so one piece of code drives both. Either protocol takes the blocks back as history.
"""

import asyncio
import importlib
import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any, ClassVar

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.base.threads import in_thread
from jupyter_wes.llm.endpoints import Endpoint
from jupyter_wes.llm.images import sees_images, without_images
from jupyter_wes.llm.messages import (
    Block,
    Image,
    ProviderError,
    Reply,
    Request,
    SilentEndpointError,
    Text,
    Thinking,
    ThinkingRefusedError,
    ToolCall,
    ToolResult,
    new_call_id,
)
from jupyter_wes.llm.refusals import Refusal, duration

_CONNECT_SECONDS = 10
SILENCE_SECONDS = 600  # A local model may read a long prompt for minutes before its first byte.
_THINKING_PATIENCE = 6  # Times as long, while the model thinks unseen. Its longest reply takes most of an hour.
SIGNED_THINKING = ("thinking", "redacted_thinking")
NO_KEY = "none"  # Both SDKs insist on a key, and would otherwise look for one themselves.
# Anthropic limits the characters and OpenAI the length. A shorter id is a counter, which will come again.
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{9,40}")
_DEEPEST = 20
_TOO_DEEP = f"The arguments are nested over {_DEEPEST} levels deep."

# The URL, the model and the image's hash, for each image of a request that a server has refused in this process.
_refused_images: set[tuple[str, str, int]] = set()
# By the URL and the model, the longest reply that a server has said it allows.
_output_limits: dict[tuple[str, str], int] = {}


class SdkProvider(ABC):
    """The adapter for one `Api`."""

    api_name: ClassVar[str]
    sdk_name: ClassVar[str]
    request_path: ClassVar[str]
    models_path: ClassVar[str]
    models_query: ClassVar[str] = ""  # Asks for the whole list at once.
    _resource_module: ClassVar[str]
    _reader: ClassVar[type["StreamReader"]]

    def __init__(self, endpoint: Endpoint, model: str) -> None:
        self.endpoint = endpoint
        self._model = model

    @property
    def missing_setup(self) -> str | None:
        if not self.endpoint.lacks_key_for(self._model):
            return None
        return (
            "No model is connected. Use the sidebar's Connect form or `wes connect`, for a hosted model or a local "
            f"server. {self.endpoint.variable_advice}"
        )

    @property
    def is_hosted(self) -> bool:
        return self.endpoint.is_hosted

    @property
    @abstractmethod
    def cache_seconds(self) -> float | None: ...

    def warm_up(self) -> None:
        importlib.import_module(self._resource_module)

    @abstractmethod
    def body(self, request: Request) -> dict[str, Any]: ...

    def client(self, key: str, silence_seconds: float | None) -> Any:
        import httpx2

        # A proxy cannot reach this machine's loopback, and should not see what was meant to stay here.
        is_direct = self.endpoint.is_loopback and self.endpoint.url.startswith("http:")
        if is_direct:
            http = httpx2.AsyncClient(verify=_certificates(), trust_env=False)
        else:
            trusted = _certificates(*map(os.environ.get, ("SSL_CERT_FILE", "SSL_CERT_DIR")))
            http = importlib.import_module(self.sdk_name).DefaultAsyncHttpxClient(verify=trusted)
        http.event_hooks["request"].append(self._bare_if_redirected)
        return self._client(
            key,
            base_url=self.endpoint.url,
            timeout=httpx2.Timeout(silence_seconds, connect=min(_CONNECT_SECONDS, silence_seconds or _CONNECT_SECONDS)),
            max_retries=0,  # The loop retries, so that every request is on the ledger.
            http_client=http,
        )

    async def _bare_if_redirected(self, request: Any) -> None:
        """The HTTP client would take any key but `Authorization` along to another server."""
        import httpx2

        own = httpx2.URL(self.endpoint.url)
        is_downgrade = (own.scheme, request.url.scheme) == ("https", "http")
        if (request.url.host, request.url.port) != (own.host, own.port) or is_downgrade:
            for name in set(request.headers) - {"host", "accept", "content-type", "content-length"}:
                del request.headers[name]

    async def stream(self, request: Request, reply: Reply, on_text: Callable[[str], None]) -> None:
        try:
            self._check(request)
            key = await asyncio.wrap_future(in_thread("key", self.endpoint.read_key))
        except WesError as error:
            reply.was_refused = True
            raise ProviderError(str(error)) from None
        # Raised out here, so that it has no context: the SDK's error holds the key.
        failure = await self._send(request, reply, on_text, key)
        if failure:
            raise failure

    async def _send(
        self, request: Request, reply: Reply, on_text: Callable[[str], None], key: str
    ) -> ProviderError | None:
        import httpx2

        sdk = importlib.import_module(self.sdk_name)
        host = self.endpoint.host
        reader = self._reader(request, reply, on_text)
        started = False
        patience = SILENCE_SECONDS
        try:
            async with (
                asyncio.timeout(patience) as deadline,  # A read timeout would be reset by every ping.
                self.client(key, None) as client,
                await self._create(client, self.body(request)) as events,
            ):
                async for event in events:
                    started = True
                    if reader.take(event.to_dict(warnings=False)):
                        patience = SILENCE_SECONDS * (_THINKING_PATIENCE if reader.is_thinking else 1)
                        deadline.reschedule(asyncio.get_running_loop().time() + patience)
        except TimeoutError:
            if reply.stop_reason is None:
                return SilentEndpointError(f"{host} sent nothing new for {duration(patience)}.", transient=True)
        except (sdk.APIConnectionError, httpx2.HTTPError):
            if not started:
                return ProviderError(f"Cannot reach the model at {host}.", transient=True)
        except sdk.APIError as error:
            refusal = Refusal.of(error, key)
            reply.was_refused = refusal.status in (401, 403)
            return self._explain(refusal, request, reply)
        except (KeyError, IndexError, TypeError, ValueError, AttributeError):
            return ProviderError(f"{host} sent a reply that is not in the format of {self.api_name}.")
        if not started and "html" in events.response.headers.get("content-type", ""):
            said = f"{host} answered with a web page, not with {self.api_name}. Check the URL, or log in first."
            return ProviderError(said, transient=True)
        if not started:
            return ProviderError(f"{host} sent no answer. Does it speak {self.api_name}?", transient=True)
        if reply.stop_reason is None:
            dropped = ProviderError("The connection dropped before the answer was complete.", transient=True)
            return reader.failure or dropped
        return None

    def _check(self, request: Request) -> None:  # noqa: B027
        """Raise for a request that the protocol cannot express."""

    def _explain(self, refusal: Refusal, request: Request, reply: Reply) -> ProviderError:
        request = self._as_seen(request)
        if allowed := refusal.output_allowed(request.max_output):
            _output_limits[self.endpoint.url, request.model] = allowed
            reply.was_refused = True
            said = f"{request.model} allows replies of at most {allowed:,} tokens."
            return ProviderError(said, transient=True, retry_after=0)
        if refusal.is_about_thinking and any(message.thoughts for message in request.messages):
            reply.was_refused = True
            return ThinkingRefusedError(refusal.said)
        images = [image for message in request.messages for image in message.images]
        if images and refusal.may_be_about_images:
            _refused_images.update((self.endpoint.url, request.model, hash(image)) for image in images)
            reply.was_refused = True
            said = f"{self.endpoint.host} refused a request with images, so they are left out ({refusal.said})."
            return ProviderError(said, transient=True, retry_after=0)
        return refusal.explained(self.endpoint, request.model, request.effort)

    def _as_seen(self, request: Request) -> Request:
        """Within the model's limit on a reply, and with a note in place of each image that it cannot be sent."""
        can_see = sees_images(request.model)
        was_altered = False
        why = "the model's server refused it" if can_see else "this model does not see images"

        def is_sent(image: Image) -> bool:
            return can_see and (self.endpoint.url, request.model, hash(image)) not in _refused_images

        messages = []
        for message in request.messages:
            blocks: list[Block] = []
            for block in message.blocks:
                if isinstance(block, ToolResult) and not all(map(is_sent, block.images)):
                    block = without_images(block, why, is_sent)
                    was_altered = can_see
                # Signed thinking may have been made with the image, and is then refused without it.
                if not (was_altered and isinstance(block, Thinking) and block.block.get("type") in SIGNED_THINKING):
                    blocks.append(block)
            messages.append(replace(message, blocks=tuple(blocks)))
        allowed = _output_limits.get((self.endpoint.url, request.model), request.max_output)
        return replace(request, messages=tuple(messages), max_output=min(request.max_output, allowed))

    @abstractmethod
    def _client(self, key: str, **options: Any) -> Any: ...

    @abstractmethod
    async def _create(self, client: Any, body: dict[str, Any]) -> Any: ...


class StreamReader(ABC):
    """Builds a reply from a stream's events. Each protocol has its own."""

    def __init__(self, request: Request, reply: Reply, on_text: Callable[[str], None]) -> None:
        self.failure: ProviderError | None = None
        self.is_thinking = False  # The server has said so, and may send only pings until that ends.
        self._reply = reply
        self._on_text = on_text
        self._taken_ids = {call.id for message in request.messages for call in message.tool_calls}

    @abstractmethod
    def take(self, event: dict[str, Any]) -> bool:
        """Whether it brought the reply any further."""

    @staticmethod
    def _text(text: str) -> Text | None:
        return Text(clean_text(text)) if text.strip() else None

    def _tool_call(self, call_id: object, name: object, arguments: str) -> ToolCall:
        if not isinstance(call_id, str) or not _PORTABLE_ID.fullmatch(call_id) or call_id in self._taken_ids:
            call_id = new_call_id()
        self._taken_ids.add(call_id)
        portable_name = re.sub(r"[^A-Za-z0-9_-]", "_", str(name or "unnamed"))[:64]
        parsed, fault = _parse_arguments(arguments)
        return ToolCall(call_id, portable_name, parsed, fault)


def headers_named_in(variable: str) -> list[str]:
    """Those that an SDK adds from this variable of its own. They may hold a key."""
    names = (line.partition(":")[0].strip() for line in os.environ.get(variable, "").split("\n"))
    return [name for name in names if name]


def _parse_arguments(text: str) -> tuple[dict[str, Any], str]:
    """What of them every later request can carry, and their fault. Python's parser lets NaN and surrogates through."""
    try:
        parsed = json.loads(text.strip() or "null", strict=False)
        written = json.dumps(parsed, ensure_ascii=False, allow_nan=False)
    except ValueError as error:
        return {}, f"The arguments are not valid JSON ({error})."
    except RecursionError:
        return {}, _TOO_DEEP
    if parsed is None:
        return {}, ""
    if not isinstance(parsed, dict):
        return {}, "The arguments must be a JSON object."
    if _is_deeper(parsed, _DEEPEST):
        return {}, _TOO_DEEP
    cleaned = clean_text(written)
    has_lone_surrogate = cleaned.count("\ufffd") > written.count("\ufffd")
    fault = "The arguments hold a lone surrogate, which is no character." if has_lone_surrogate else ""
    return json.loads(cleaned), fault


def _is_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(item, levels - 1) for item in items)


@lru_cache(maxsize=4)
def _certificates(*variables: str | None) -> Any:
    """Each request has a client of its own. Loading these for each would leave a megabyte to the collector."""
    import httpx2

    return httpx2.create_ssl_context(trust_env=any(variables))
