"""The provider that the settings name."""

from pathlib import Path

from jupyter_wes.errors import WesError
from jupyter_wes.providers.claude import Claude
from jupyter_wes.providers.messages import Provider
from jupyter_wes.workspace.settings import Settings


def choose_provider(settings: Settings, home: Path) -> Provider:
    if settings.provider != "anthropic":
        raise WesError(
            f"{settings.model}: only Anthropic's Messages API is supported. If the server speaks it, "
            f"set WES_MODEL=anthropic:{settings.model_name} and WES_BASE_URL."
        )
    return Claude(settings)
