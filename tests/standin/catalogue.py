"""The routes that tell what a server has. None of them is billed."""

from urllib.parse import unquote

HOSTED_MODELS = ("claude-sonnet-5-6", "claude-haiku-4-5-20251001", "gpt-5.4", "deepseek-flash")


def look_up(standin, path, body, is_anthropic):
    """Return the route's JSON, or None for a 404."""
    if standin.server == "ollama" and path.startswith("/api/"):
        return _ollama(standin, path.removeprefix("/api/"), body)
    if standin.models is None:
        return None
    entries = [_entry(standin, name, is_anthropic) for name in standin.models]
    if path == "/v1/models":
        return {"object": "list", "data": entries, "has_more": False}
    if path.startswith("/v1/models/") and standin.server == "hosted":
        name = unquote(path.removeprefix("/v1/models/"))
        return next((entry for entry in entries if name in (entry["id"], entry["id"].rpartition("-20")[0])), None)
    return None


def _entry(standin, name, is_anthropic):
    if standin.server == "llama.cpp":
        return {"id": name, "owned_by": "llamacpp", "meta": {"n_ctx": standin.window, "n_ctx_train": 131_072}}
    if standin.server == "hosted" and is_anthropic:
        return {"id": name, "type": "model", "max_input_tokens": standin.window}
    return {"id": name, "object": "model", "owned_by": "library"}


def _ollama(standin, route, body):
    """The window in use shows only once a model is loaded, and is not the one that the model was trained for."""
    if route == "version":
        return {"version": "0.24.0"}
    if route == "ps":
        return {"models": [{"name": name, "context_length": standin.window} for name in standin.loaded]}
    name = next((name for name in standin.models if body.get("model") in (name, name.removesuffix(":latest"))), None)
    if name and route == "show":
        return {"capabilities": list(standin.capabilities), "model_info": {"llama.context_length": 131_072}}
    if name and route == "generate" and "prompt" not in body and standin.can_load:
        standin.loaded.append(name)
        return {"done": True, "done_reason": "load"}
    return None
