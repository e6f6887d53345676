"""The limits that pause a turn before a request, until the user lets it go on."""

from jupyter_wes.base.errors import LimitError
from jupyter_wes.base.text import plural
from jupyter_wes.context.window import MAX_PLAN_STEPS
from jupyter_wes.conversation.events import Purpose, RequestReported
from jupyter_wes.conversation.ledger import Ledger
from jupyter_wes.conversation.transcript import Turn, spending_of
from jupyter_wes.llm.prices import ASSUMED_RATES
from jupyter_wes.llm.usage import dollars
from jupyter_wes.workspace.settings import Settings


def check_limits(
    settings: Settings, ledger: Ledger, turn: Turn, tokens: int, cost: float | None, day_cost: float
) -> None:
    """`tokens` and `cost` are estimates for the next request's input. `day_cost` assumes a price if none is known.

    A limit that the user has passed counts anew from there; the day's is passed for the rest of the turn.
    """
    _check_policy(settings, ledger, cost)
    reached: dict[str, str] = {}
    progress = max([turn.passed.get("step_limit", 0), *turn.milestones[:MAX_PLAN_STEPS]])
    steps = sum(request.purpose in (Purpose.ANSWER, Purpose.EXPLORE) for request in turn.requests[progress:])
    if steps >= settings.step_limit:
        reached["step_limit"] = f"The model has made {plural(steps, 'request')} without finishing"
    # An endpoint that reports no usage leaves the cost unknown, whatever its price.
    if (cost is None or turn.spending.unpriced) and (since := _since_passed(turn, "token_limit")) is not None:
        used = sum(r.window.used + r.usage.output for r in since)
        if used + tokens > settings.token_limit:
            reached["token_limit"] = (
                f"This turn has used {used:,} tokens at an unknown price, and about {tokens:,} more "
                f"would pass the limit of {settings.token_limit:,}"
            )
    if cost:
        since = _since_passed(turn, "turn_limit")
        if since is not None and spending_of(since).priced + cost > settings.turn_limit:
            reached["turn_limit"] = _over("This turn has", turn.spending.priced, cost, settings.turn_limit)
    if day_cost and "day_limit" not in turn.passed and (over := _over_today(ledger, day_cost, settings.day_limit)):
        reached["day_limit"] = over if cost else f"{assumed_price(settings)} {over}"
    if reached:
        raise LimitError(" ".join(f"{text} ({name})." for name, text in reached.items()), tuple(reached))


def _check_policy(settings: Settings, ledger: Ledger, cost: float | None) -> None:
    """These name no setting, since no yes can pass them."""
    limit = settings.policy.day_limit
    if limit is not None and cost is None:
        raise LimitError(unpriced_under_limit(settings))
    if limit is not None and cost and (over := _over_today(ledger, cost, limit)):
        raise LimitError(f"{over}, which your administrator has set. It starts anew at the server's midnight.")


def assumed_price(settings: Settings) -> str:
    rates = f"${ASSUMED_RATES['input']:g} for a million tokens in and ${ASSUMED_RATES['output']:g} out"
    return (
        f"{settings.model_name} has no known price, so the daily limit counts it at {rates}. "
        "To change that, give its price in the settings (0 if it is free)."
    )


def unpriced_under_limit(settings: Settings) -> str:
    return (
        f"Your administrator has set a daily limit, and {settings.model_name} has no price to count it by. "
        "Choose another model, or ask them to give one in c.Wes.prices."
    )


def _since_passed(turn: Turn, limit: str) -> list[RequestReported] | None:
    """The requests that count against it, or None for the one that the user has just agreed to."""
    since = turn.requests[turn.passed.get(limit, 0) :]
    return None if limit in turn.passed and not since else since


def _over_today(ledger: Ledger, cost: float, limit: float) -> str | None:
    reported, estimated = ledger.today()
    subject = "Today's requests, some by an estimate, have" if estimated else "Today's requests have"
    return _over(subject, reported + estimated, cost, limit) if reported + estimated + cost > limit else None


def _over(subject: str, spent: float, cost: float, limit: float) -> str:
    return f"{subject} cost {dollars(spent)}, and about {dollars(cost)} more would pass the limit of {dollars(limit)}"
