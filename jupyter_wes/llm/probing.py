"""Asks an endpoint what it serves, with requests that are never billed."""

import asyncio
import importlib
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar
from urllib.parse import quote

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.threads import in_thread
from jupyter_wes.llm.endpoints import Endpoint
from jupyter_wes.llm.providers import provider_at
from jupyter_wes.llm.refusals import Refusal

_T = TypeVar("_T")
ANSWER_SECONDS = 10.0
_LOADING_SECONDS = 30.0
_DEADLINE_SECONDS = 90  # For a server that trickles its answer, and so never meets a request's own timeout.
_OLLAMA_SMALLEST_WINDOW = 4096
_NAMES_SHOWN = 8
# Of Anthropic, vLLM, OpenRouter and Groq.
_WINDOW_FIELDS = ("max_input_tokens", "max_model_len", "context_length", "context_window")
_OUTPUT_FIELDS = ("max_tokens", "max_output_tokens", "max_completion_tokens")
_NOT_FOR_CHAT = re.compile(r"embed|rerank|whisper|tts|dall-e|moderation|transcribe|realtime|audio|image|sora")


@dataclass(frozen=True)
class ServedModel:
    name: str
    window: int | None = None
    is_local: bool = False
    window_is_assumed: bool = False
    max_output: int | None = None


@dataclass(frozen=True)
class Discovery:
    """`listed` is empty if the endpoint has no list of models."""

    chosen: ServedModel
    listed: tuple[ServedModel, ...]


class _UnreachableError(WesError):
    pass


def discover(endpoint: Endpoint, model: str, usual: str = "") -> Discovery:
    """Check the endpoint, the key and `model`. An empty name picks the only model, else `usual` or the default."""
    return _probe(endpoint, lambda prober: prober.discover(model, usual))


def describe(endpoint: Endpoint, model: str) -> ServedModel:
    """What the endpoint says of one model, which may be nothing. Raises `WesError` if it cannot be asked."""
    return _probe(endpoint, lambda prober: prober.describe(model))


def _probe(endpoint: Endpoint, question: Callable[["_Prober"], Awaitable[_T]]) -> _T:
    async def in_time() -> _T:
        try:
            async with asyncio.timeout(_DEADLINE_SECONDS):
                return await question(_Prober(endpoint))
        except TimeoutError:
            raise WesError(f"{endpoint.host} did not answer in time.") from None

    return in_thread("connect", lambda: asyncio.run(in_time())).result()


class _Prober:
    """Asks an endpoint what it serves."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._provider = provider_at(endpoint, "")
        self._key = endpoint.read_key()
        self._ollama_api = f"{endpoint.url.removesuffix('/v1')}/api"
        self._client = self._provider.client(self._key, ANSWER_SECONDS)

    async def discover(self, model: str, usual: str) -> Discovery:
        async with self._client:
            listed = await self._list_models()
            chosen = await self._pick(model, usual, listed)
            await self._check_protocol(chosen.name)
            if listed and await self._is_ollama():
                listed = [_as_ollamas(other) for other in listed]
                chosen = await self._ask_ollama(_as_ollamas(chosen))
        return Discovery(chosen, tuple(listed))

    async def describe(self, name: str) -> ServedModel:
        async with self._client:
            listed = await self._list_models()
            found = next((model for model in listed if model.name in (name, f"{name}:latest")), None)
            if await self._is_ollama():
                return await self._ask_ollama(_as_ollamas(found or ServedModel(name)))
            if len(listed) == 1 and listed[0].is_local:  # llama.cpp answers to any name.
                return listed[0]
            return found or (await self._look_up(name) if listed else None) or ServedModel(name)

    async def _look_up(self, alias: str) -> ServedModel | None:
        """An alias is not listed."""
        answer = await self._call(f"{self._provider.models_path}/{quote(alias, safe='')}")
        found = None if isinstance(answer, Refusal) else _served_model(answer)
        return replace(found, name=alias) if found else None

    async def _list_models(self) -> list[ServedModel]:
        answer = await self._call(self._provider.models_path + self._provider.models_query)
        if isinstance(answer, Refusal):
            if answer.status in (401, 408, 429, 502, 503, 504, 529):
                raise answer.explained(self._endpoint, "")
            return []  # A gateway may have no list, and a restricted key may not read it.
        served = filter(None, map(_served_model, _entries(answer, "data")))
        return [model for model in served if not _NOT_FOR_CHAT.search(model.name)]

    async def _pick(self, name: str, usual: str, listed: list[ServedModel]) -> ServedModel:
        if not name and len(listed) == 1:
            return listed[0]
        name = name or usual
        wanted = name or self._endpoint.service.main_models[0]
        for model in listed:
            if model.name in (wanted, f"{wanted}:latest"):
                return model
        if not listed:
            return ServedModel(wanted)
        if aliased := await self._look_up(wanted):
            return aliased
        problem = f"has no model {name}" if name else "has several models"
        more = f" and {len(listed) - _NAMES_SHOWN} more" if len(listed) > _NAMES_SHOWN else ""
        names = ", ".join(model.name for model in listed[:_NAMES_SHOWN])
        raise WesError(f"{self._endpoint.host} {problem}. Choose one of: {names}{more}.")

    async def _check_protocol(self, model: str) -> None:
        """Send a request without messages, which no server can run.

        How it is turned down shows that the server speaks the protocol and takes the key. A list of models shows
        neither: llama.cpp's is open to all.
        """
        answer = await self._call(self._provider.request_path, {"model": model})
        if not isinstance(answer, Refusal):
            if "error" in answer:
                return
        elif answer.is_about_money:
            raise answer.explained(self._endpoint, model)
        elif answer.status in (400, 422) or (answer.status == 500 and "messages" in answer.said):  # llama.cpp's way.
            if "HTTPS" not in answer.said:  # Any web server gives a 400 for http:// on its HTTPS port.
                return
        elif answer.status not in (405, 501):
            raise answer.explained(self._endpoint, model)
        raise WesError(f"{self._endpoint.url} does not speak {self._provider.api_name}. Check the URL and provider.")

    async def _is_ollama(self) -> bool:
        return not self._endpoint.operator and "version" in await self._call_ollama("version")

    async def _ask_ollama(self, model: ServedModel) -> ServedModel:
        """Ollama silently cuts a prompt to the window that it loaded the model with, and only then tells its size."""
        shown = await self._call_ollama("show", {"model": model.name})
        if "tools" not in (shown.get("capabilities") or ["tools"]):
            raise WesError(f"Ollama's {model.name} cannot call tools, which Wes needs. Choose a model that can.")
        if shown.get("remote_host"):
            return ServedModel(model.name)
        await self._call_ollama("generate", {"model": model.name}, _LOADING_SECONDS)  # With no prompt, it only loads.
        for loaded in _entries(await self._call_ollama("ps"), "models"):
            if loaded.get("name") == model.name and (window := _window(loaded)):
                return ServedModel(model.name, window, is_local=True)
        own = re.search(r"^num_ctx\s+([1-9]\d*)", str(shown.get("parameters")), re.MULTILINE)
        return ServedModel(model.name, int(own[1]), is_local=True) if own else model

    async def _call_ollama(self, route: str, body: object = None, seconds: float | None = None) -> dict[str, Any]:
        try:
            answer = await self._call(f"{self._ollama_api}/{route}", body, seconds)
        except _UnreachableError:
            return {}
        return {} if isinstance(answer, Refusal) else answer

    async def _call(self, path: str, body: object = None, seconds: float | None = None) -> dict[str, Any] | Refusal:
        """GET, or POST with a body. An answer that is no JSON object reads as an empty one."""
        import httpx2

        sdk = importlib.import_module(self._provider.sdk_name)
        host = self._endpoint.host
        how = {"cast_to": httpx2.Response, "options": {"timeout": seconds or ANSWER_SECONDS}}
        try:
            if body:
                response = await self._client.post(path, body=body, **how)
            else:
                response = await self._client.get(path, **how)
            answer = response.json()
            return answer if isinstance(answer, dict) else {}
        except sdk.APITimeoutError:
            problem = f"{host} did not answer in time."
        except (sdk.APIConnectionError, httpx2.HTTPError) as error:
            is_certificate = "CERTIFICATE" in str(error.__cause__)
            problem = f"Cannot reach {host}" + (": its certificate is not trusted." if is_certificate else ".")
        except sdk.APIError as error:
            return Refusal.of(error, self._key)
        except ValueError:
            return {}
        raise _UnreachableError(f"{problem} Check the URL, and that the server is running.")


def _entries(answer: dict[str, Any], field: str) -> list[dict[str, Any]]:
    entries = answer.get(field)
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []


def _served_model(entry: dict[str, Any]) -> ServedModel | None:
    name = entry.get("id")
    if not (isinstance(name, str) and name.isprintable() and name.rpartition(":")[2].strip()):
        return None
    is_local = entry.get("owned_by") in ("llamacpp", "vllm")
    return ServedModel(name, _window(entry), is_local, max_output=_first_count(*map(entry.get, _OUTPUT_FIELDS)))


def _window(entry: dict[str, Any]) -> int | None:
    meta = entry.get("meta")
    return _first_count(meta.get("n_ctx") if isinstance(meta, dict) else None, *map(entry.get, _WINDOW_FIELDS))


def _first_count(*sizes: object) -> int | None:
    return next((size for size in sizes if type(size) is int and size > 0), None)


def _as_ollamas(model: ServedModel) -> ServedModel:
    if model.name.endswith("cloud"):
        return model
    return ServedModel(model.name, _OLLAMA_SMALLEST_WINDOW, is_local=True, window_is_assumed=True)
