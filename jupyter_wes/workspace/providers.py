"""The providers that Wes can reach, a row for each.

A provider that speaks one of the `Api`s needs only a row: the settings, Connect, the model picker, the prices and
the masking of keys all read this table.
"""

import re
from dataclasses import dataclass
from enum import StrEnum


class Api(StrEnum):
    """A protocol. `llm/providers.py` names the adapter that speaks each."""

    MESSAGES = "messages"
    CHAT_COMPLETIONS = "chat-completions"


@dataclass(frozen=True, kw_only=True)
class ProviderSpec:
    label: str  # In the Connect form.
    api: Api
    url: str  # Of its own hosted service.
    url_variable: str
    key_variables: tuple[str, ...]  # The first that is set holds the key.
    priced_as: str  # Its id in genai-prices.
    main_models: tuple[str, ...]  # The first is its default.
    max_output: int | None = None  # Tokens in a reply of those, for an endpoint that does not say.
    family: str | None = None  # The first word of its own models' names, by which a name without a prefix finds it.
    own_names: str = ""  # A pattern for the names of the models that it hosts, without open weights named like them.

    # Where it differs from others that speak the same API.
    family_is_hosted_only: bool = False  # No server of a user's own runs those models, so they always need a key.
    bearer_variable: str | None = None  # The one of `key_variables` that holds a token, and no API key.
    owns_sdk_variables: bool = False  # The headers that its API's SDK reads from the environment are meant for it.
    prefers_max_completion_tokens: bool = False  # To `max_tokens`, whatever the model, at `url`.
    has_thinking_switch: bool = False  # The effort "none" is sent as `thinking`, not as `reasoning_effort`.
    requires_reasoning: bool = False  # It refuses a history in which a reply has none, even another model's reply.
    counts_images_in_patches: bool = False  # Of 32 pixels, as OpenAI does.

    def owns(self, model: str) -> bool:
        """Whether the model is this provider's own, also under a gateway's name such as `openai/gpt-5.4`."""
        name = model.rpartition("/")[2]
        if name.endswith(".gguf"):
            return False
        return name in self.main_models or bool(self.own_names and re.fullmatch(self.own_names, name))


PROVIDERS = {
    "anthropic": ProviderSpec(
        label="Anthropic",
        api=Api.MESSAGES,
        url="https://api.anthropic.com",
        url_variable="ANTHROPIC_BASE_URL",
        key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        priced_as="anthropic",
        main_models=("claude-sonnet-5-6", "claude-opus-5-6", "claude-fable-5-2", "claude-haiku-5-5"),
        max_output=128_000,
        family="claude",
        own_names=r"(?:[\w-]+\.)*claude-[\w.@-]+(?::\d)?",  # Bedrock's are like us.anthropic.claude-NAME-v1:0.
        family_is_hosted_only=True,
        bearer_variable="ANTHROPIC_AUTH_TOKEN",
        owns_sdk_variables=True,
    ),
    "openai": ProviderSpec(
        label="OpenAI, Ollama, llama.cpp or compatible",
        api=Api.CHAT_COMPLETIONS,
        url="https://api.openai.com/v1",
        url_variable="OPENAI_BASE_URL",
        key_variables=("OPENAI_API_KEY",),
        priced_as="openai",
        # Through Chat Completions, the models from 5.6 on take tools only with the effort "none", or not at all.
        main_models=("gpt-5.4", "gpt-5.4-mini"),
        max_output=128_000,
        family="gpt",
        own_names=r"(?:gpt-[3-9]|o\d\b|chatgpt-)[a-z\d.-]*|ft:gpt-.+",
        owns_sdk_variables=True,
        prefers_max_completion_tokens=True,
        counts_images_in_patches=True,
    ),
    "deepseek": ProviderSpec(
        label="DeepSeek",
        api=Api.CHAT_COMPLETIONS,
        url="https://api.deepseek.com/v1",
        url_variable="DEEPSEEK_BASE_URL",
        key_variables=("DEEPSEEK_API_KEY",),
        priced_as="deepseek",
        main_models=("deepseek-flash", "deepseek-v4-pro"),
        max_output=384_000,
        family="deepseek",
        own_names=r"deepseek-(?:chat|reasoner|(?:v[\d.]+-)?(?:flash|pro))",
        has_thinking_switch=True,
        requires_reasoning=True,
    ),
}
DEFAULT_PROVIDER = "anthropic"


def provider_prefix(model: str) -> str | None:
    """`qwen3:8b` is a model's name, so only a known prefix names a provider."""
    prefix, colon, _ = model.partition(":")
    return prefix if colon and prefix in PROVIDERS else None


def prefixed(model: str) -> str:
    return model if provider_prefix(model) else f"{DEFAULT_PROVIDER}:{model}"
