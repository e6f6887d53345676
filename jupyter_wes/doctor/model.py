"""The model in force: its endpoint, its key, its window and its price. Nothing here is billed."""

import json
from collections.abc import Iterator

from jupyter_wes.agent.limits import unpriced_under_limit
from jupyter_wes.base.errors import WesError
from jupyter_wes.doctor.checks import Check
from jupyter_wes.llm.connecting import try_endpoint
from jupyter_wes.llm.endpoints import Endpoint, endpoint_for
from jupyter_wes.llm.prices import model_card
from jupyter_wes.workspace.config_files import settings_file
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.settings import Settings, load_settings, overriding_variables


def checks(workspace: Workspace) -> Iterator[Check]:
    try:
        settings = load_settings(workspace.home)
    except WesError:
        yield Check("note", "Not checked, since the settings do not open.")
        return
    if fixed := settings.policy.fixed:
        shown = fixed | ({"base_url": Endpoint("", fixed["base_url"]).host} if "base_url" in fixed else {})
        yield Check("ok", f"Your administrator has fixed {json.dumps(shown, ensure_ascii=False)}.")
    if variables := overriding_variables():
        yield Check("ok", f"These variables override your settings: {', '.join(variables.values())}.")
    endpoint = endpoint_for(settings.provider, settings, workspace.home)
    if endpoint.lacks_key_for(settings.model_name):
        remedy = f"Run `wes connect`, use the sidebar's Connect form, or set {endpoint.service.key_variables[0]}."
        yield Check("failed", f"{settings.prefixed_model} at {endpoint.host} has no key.", remedy)
        return
    yield from _connection(endpoint, settings)
    if model_card(settings).price is None:
        if settings.policy.day_limit is not None:
            yield Check("failed", unpriced_under_limit(settings))
        else:
            remedy = f'Give [prices."{settings.model_name}"] an input and an output in {settings_file(workspace.home)}.'
            yield Check("note", "Its price is unknown, so the limits in dollars do not count it.", remedy)


def _connection(endpoint: Endpoint, settings: Settings) -> Iterator[Check]:
    again = f"wes connect {settings.provider} --model {settings.model_name}"
    try:
        found, said = try_endpoint(endpoint, settings.model_name)
    except WesError as error:
        remedy = "Tell your administrator." if settings.policy.base_url else "`wes connect` saves another model or key."
        overriding = f" {endpoint.key_variable} wins over a saved key until you unset it." * bool(endpoint.key_variable)
        yield Check("failed", str(error), remedy + overriding)
        return
    yield Check("ok", said)
    card, served = model_card(settings), found.window
    if served and served < card.window:
        text = f"Wes would fill a window of {card.window:,} tokens, but the server has {served:,}."
        yield Check("failed", text, f"Remove any context_window or WES_CONTEXT_WINDOW, and run: {again}")
    elif card.window_is_assumed:
        remedy = f"Run: {again}" if served else "Set context_window to the model's."
        yield Check("note", f"A window of {card.window:,} tokens is only assumed.", remedy)
