"""Where a conversation may be settled: with the model and at the endpoint that it was last sent to.

The settings may have changed since, and what was said to one server must not reach another.
"""

from jupyter_wes.agent.client import ModelClient
from jupyter_wes.base.errors import ElsewhereError
from jupyter_wes.conversation.events import Purpose
from jupyter_wes.conversation.transcript import Transcript
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.settings import load_settings


def settling_client(workspace: Workspace, transcript: Transcript, *, asked: bool) -> ModelClient | None:
    """None if there is nothing to settle. `asked` says that the user wants this very conversation settled."""
    answers = [(t, r) for t in transcript.turns if t.counts for r in t.requests if r.purpose == Purpose.ANSWER]
    if not (answers and any(turn.counts for turn in transcript.turns[transcript.settled :])):
        return None
    turn, request = answers[-1]
    preamble = turn.prompt.preamble if turn.prompt else transcript.prompt.preamble
    model = f"{request.provider}:{request.model}" if request.provider else preamble.model
    client = ModelClient.of(workspace, load_settings(workspace.home).resuming(model, request.effort or "default", None))
    assert client.endpoint
    if request.endpoint:
        is_there = request.endpoint == client.endpoint.fingerprint
    elif asked:  # Its endpoint was not stored. A provider's service cannot have run another's model, though.
        operator = client.endpoint.operator
        is_there = operator is None or operator.owns(request.model)
    else:
        raise ElsewhereError("An earlier Wes did not note where this conversation was held, so only /settle sends it.")
    if client.name == model and is_there:
        return client
    host = request.endpoint.partition(" ")[0] or "another endpoint"
    raise ElsewhereError(
        f"This conversation was held with {model} at {host}, and is settled only there. "
        "Connect that again, or go on with the conversation under the present model."
    )
