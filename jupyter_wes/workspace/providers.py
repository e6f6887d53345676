"""The providers that Wes can reach, a row for each."""

from dataclasses import dataclass

from jupyter_wes.workspace.values import DEFAULT_MODEL


@dataclass(frozen=True)
class Service:
    """A provider's own hosted service. The first of `main_models` is its default."""

    url: str
    url_variable: str
    key_variables: tuple[str, ...]
    main_models: tuple[str, ...]


SERVICES = {
    "anthropic": Service(
        "https://api.anthropic.com",
        "ANTHROPIC_BASE_URL",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        (DEFAULT_MODEL.removeprefix("anthropic:"), "claude-opus-5-6", "claude-fable-5-2", "claude-haiku-5-5"),
    ),
    # Through Chat Completions, the models from 5.6 on take tools only with the effort "none", or not at all.
    "openai": Service("https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",), ("gpt-5.4", "gpt-5.4-mini")),
    "deepseek": Service(
        "https://api.deepseek.com/v1", "DEEPSEEK_BASE_URL", ("DEEPSEEK_API_KEY",), ("deepseek-flash", "deepseek-v4-pro")
    ),
}
