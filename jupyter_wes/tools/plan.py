"""The `plan` tool."""

from jupyter_wes.agent import events
from jupyter_wes.agent.model import Model
from jupyter_wes.context.plans import Plan
from jupyter_wes.errors import WesError
from jupyter_wes.providers.messages import ToolSpec
from jupyter_wes.syntax.document import clean_text

SPEC = ToolSpec(
    "plan",
    "Split a change that spans many functions into steps. Each step then starts afresh, with the plan, the outcomes "
    "so far and the code that it names. Give steps to set the open steps, and done to finish the current one.",
    {
        "type": "object",
        "properties": {
            "steps": {
                "type": "array",
                "items": {"type": "string"},
                "description": "each stands alone, and names its symbols",
            },
            "done": {"type": "string", "description": "the outcome, and all that later steps need to know"},
        },
    },
)
_STEP_CHARACTERS = 300
_TURNS_OPEN = 3  # New steps revise a plan that was worked on this recently. Later, they start another.


async def run(model: Model, steps: list[str] | None = None, done: str | None = None) -> str:
    plan, turns = model.transcript.plan, model.transcript.turns
    if done is None and steps is None:
        raise WesError("Give steps, or done.")
    if done is not None:
        if turns[-1].step_is_due:
            raise WesError("The next step has not begun. Finish one step at a time.")
        plan = plan.with_outcome(clean_text(done))
    elif plan.current is None or not any(recent.plan for recent in turns[-_TURNS_OPEN:]):
        plan = Plan(turn=len(turns))
    if steps is not None:
        texts = [" ".join(clean_text(step).split()) for step in steps if step.strip()]
        if any(len(text) > _STEP_CHARACTERS for text in texts):
            raise WesError(f"A step has {_STEP_CHARACTERS} characters at most. Split or shorten it.")
        plan = plan.with_steps(texts)
    model.emit(events.PlanChanged(plan))
    if plan.current is None:
        return "No step is open. Give the user your final answer."
    return f"Next is step {plan.finished + 1}: {plan.current.text}"
