"""Calls and overrides that no longer fit.

A call is reported if it fitted its callee before the edits or was not written yet, and a method if it could stand in
for its base's before.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from jupyter_wes.base.text import plural
from jupyter_wes.editing.checking.callees import Callee, Callees, State
from jupyter_wes.editing.checking.comparison import Comparison
from jupyter_wes.editing.checking.findings import CALLING, Problem, Site
from jupyter_wes.editing.checking.signatures import Arguments
from jupyter_wes.graph.model import place
from jupyter_wes.graph.resolve.changes import file_of
from jupyter_wes.graph.resolve.implied import Implied, Sureness
from jupyter_wes.syntax.facts import Expr, items_of

# A subclass is free to take other arguments in these.
_CONSTRUCTOR_NAMES = ("__init__", "__new__", "__init_subclass__", "__post_init__", "constructor", "initialize")
_NO_ARGUMENT_LIST = re.compile(r"(?<![\w$])[<@][A-Za-z]|\w`")  # JSX, a decorator or a tagged template.
_MEANT_TO_FAIL = re.compile(r"[rR]aises\w*\(TypeError")
_MOST_PLACES = 5


class Override(NamedTuple):
    method: int
    base: int
    is_sure: bool


class CallCheck:
    def __init__(self, comparison: Comparison, overrides: list[Override]) -> None:
        self._comparison = comparison
        self._now = comparison.now
        self._changed_overrides = [one for one in overrides if one.method in comparison.changed]
        self._defaulted: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)

    def problems(self, site: Site) -> Iterator[Problem]:
        comparison = self._comparison
        if site.kind == "read" and site.name in comparison.names:
            yield from self._as_value(site)
        if site.name in comparison.names:
            yield from self._as_property(site)
        call = site.use[2]
        if site.kind not in CALLING or call is None:
            return
        yield from self._implied(site)
        if site.kind == "implicit":
            return
        given = Arguments.of(call)
        callees = comparison.callees_now.at(site)
        # A name that is defined twice may mean either definition.
        has_other_meaning = len(callees) > 1 and not all(callee.misfit(given) for callee in callees)
        for callee in callees:
            is_sure = not has_other_meaning or (bool(site.name) and callee.ref in comparison.changed)
            yield from self._judge(site, given, callee, is_sure)
            for override in self._changed_overrides:
                if override.base == callee.ref and self._may_land_on(override, callee):
                    reached = comparison.callees_now.named(override.method)
                    yield from self._judge(site, given, reached, override.is_sure, through=callee)
        if site.name in comparison.names:
            for callee, is_sure in self._by_name(site, {callee.ref for callee in callees}):
                yield from self._judge(site, given, callee, is_sure)

    def notes(self) -> list[str]:
        """Who leaves out a new optional parameter."""
        notes = []
        for (callee, name), places in self._defaulted.items():
            listed = ", ".join(list(places)[:_MOST_PLACES])
            if len(places) > _MOST_PLACES:
                listed += ", …"
            verb = "leaves" if len(places) == 1 else "leave"
            notes.append(f"{plural(len(places), 'call')} of {callee} {verb} {name} at its default: {listed}.")
        return notes

    def _judge(
        self, site: Site, given: Arguments, callee: Callee, is_sure: bool, through: Callee | None = None
    ) -> Iterator[Problem]:
        misfit = callee.misfit(given)
        has_changed = callee.ref in self._comparison.changed
        if not (misfit or has_changed) or self._is_exempt(site, given, callee):
            return
        former = self._comparison.former(site)
        was = self._as_it_was(callee, former)
        misfit_before = bool(was and was.misfit(given))
        # A decorator may supply arguments. That the call fitted the former signature suggests that it does not.
        is_news = (has_changed and not misfit_before) if callee.doubt else not (former and misfit_before)
        reason = ""
        is_certain = not callee.doubt
        if misfit and is_news:
            reason = f"{misfit}, unless {callee.doubt} allows it" if callee.doubt else misfit
        elif was and not through and (callee.doubt or not misfit):
            if former and (warning := _warning(given, callee, was)):
                reason, is_certain = warning
            elif is_sure and not given.is_open:
                self._note_defaults(site, given, callee, was)
        if reason:
            name = f"{callee.name}, reached through {through.name}," if through else callee.name
            sentence = f"{'' if is_sure else 'If this calls it: '}{name} {reason}."
            yield self._now.problem(site, site.name, sentence, is_sure and is_certain)

    def _implied(self, site: Site) -> Iterator[Problem]:
        """The calls that Python's syntax or a library makes. Only what an edit has changed is judged."""
        comparison = self._comparison
        for callee, implied in comparison.callees_now.implied_at(site):
            former = comparison.former(site)
            is_judged = implied.sureness in (Sureness.SURE, Sureness.IF_IT_FITTED)
            if not is_judged or (
                former and callee.ref not in comparison.changed and comparison.then.definition(callee.ref)
            ):
                continue
            was = self._implied_before(implied, callee, site)
            given = _best_fit(implied, callee, was)
            if self._is_exempt(site, given, callee):
                continue
            has_fitted = bool(was and not was.misfit(given))
            is_trusted = implied.sureness == Sureness.SURE and not callee.doubt
            reason, is_certain = "", not callee.doubt
            if misfit := callee.misfit(given):
                if has_fitted or (is_trusted and not (former and was)):
                    reason = f"{misfit}, unless {callee.doubt} allows it" if callee.doubt else misfit
            elif former and was and has_fitted and (warning := _warning(given, callee, was)):
                reason, is_certain = warning
            if reason:
                caller = f"by {implied.by}" if implied.by else "here"
                sentence = f"{callee.name}, which is called {caller}, {reason}."
                yield self._now.problem(site, callee.name.rpartition(".")[2], sentence, is_certain)

    def _implied_before(self, implied: Implied, callee: Callee, site: Site) -> Callee | None:
        """The same callee before the edits, bound as it is now."""
        then = self._comparison.then
        if then.definition(callee.ref):
            with suppress(KeyError, IndexError):  # New code may name what did not exist then.
                reached = self._comparison.callees_then.behind(implied, self._comparison.former(site) or site)
                return next((one for one in reached if one.ref == callee.ref), None)
        return None

    def _is_accounted_for(self, site: Site, ref: int) -> bool:
        """Whether it is known how the library that is handed the function here calls it."""
        uses = self._now.program.content(site.owner)[0]
        # A call is recorded after its arguments.
        calls = [expr for kind, _, expr in uses[uses.index(site.use) :] if expr and kind == "call"]
        call = next((one for one in calls if _is_among(site.used, (*one[2], *(k[1] for k in one[3])))), None)
        if call and any(later[1] == call for later in calls) and self._stands_for(site, call, ref):
            return True  # As in `delayed(f)(x)`, which is judged as a call of its own.
        for implied in self._now.implied.of_argument(site.file, call) if call else ():
            for callee in self._comparison.callees_now.behind(implied, site):
                was = self._implied_before(implied, callee, site) if callee.ref == ref else None
                if was and implied.sureness != Sureness.UNKNOWN and not was.misfit(_best_fit(implied, callee, was)):
                    return True
        return False

    def _stands_for(self, site: Site, expr: Expr, function: int) -> bool:
        values = self._now.types.objects(site.file, expr)
        return any((value[1] if value[0] == "partial" else value) == ("function", function) for value in values)

    def _is_exempt(self, site: Site, given: Arguments, callee: Callee) -> bool:
        if self._now.names.family(site.file) != "script":
            above = self._now.lines(site.file, site.cell)[max(site.line - 2, 0) : site.line]
            return any(map(_MEANT_TO_FAIL.search, above))
        # TypeScript lets a callback take fewer arguments than it is given.
        is_super = bool(site.used and site.used[0] == "super")
        is_direct = is_super or site.name in (callee.name.rpartition(".")[2], "default")
        return not is_direct or (given.positional < 2 and bool(_NO_ARGUMENT_LIST.search(self._now.code(site))))

    def _as_it_was(self, callee: Callee, former: Site | None) -> Callee | None:
        then = self._comparison.then
        reached = self._comparison.callees_then.at(former) if former else []
        if same := [one for one in reached if one.ref == callee.ref]:
            return same[0]
        if reached and callee.ref not in self._comparison.changed:  # The name led somewhere else.
            return reached[0]
        was = self._comparison.callees_then.named(callee.ref) if then.definition(callee.ref) else None
        return was if was and was.signatures else None

    def _by_name(self, site: Site, resolved: set[int]) -> Iterator[tuple[Callee, bool]]:
        """The resolver guesses only among methods that fit, so ask what it took this call for before the edits."""
        comparison = self._comparison
        former = self._comparison.former(site) or site
        with suppress(KeyError, IndexError):  # New code may name what did not exist then.
            for kind, _, _, ref, confidence, _ in comparison.then.resolver.edges_of_use(former.owner, former.use):
                is_method = ref in comparison.changed and self._now.program.shape(ref).kind == "method"
                if kind == "CALLS" and is_method and ref not in resolved and (not resolved or confidence == "guess"):
                    callee = comparison.callees_now.named(ref)
                    if callee.signatures and callee.name.endswith(f".{site.name}"):
                        yield callee, confidence != "guess"

    def _may_land_on(self, override: Override, callee: Callee) -> bool:
        holder = self._now.program.parent
        family = (*self._now.names.lineage(holder(override.method)), holder(override.base))
        return callee.receiver in family and bool(self._comparison.callees_now.signatures(override.method))

    def _as_property(self, site: Site) -> Iterator[Problem]:
        """Reading one passes nothing, and setting it passes the value."""
        for kind, _, _, ref, confidence, _ in self._now.resolver.edges_of_use(site.owner, site.use):
            shape = self._now.program.shape(ref)
            if kind == "CALLS" and ref in self._comparison.changed and "property" in shape.flags:
                unfilled = shape.parameters[1:] if "setter" in shape.flags else shape.parameters
                if needed := [name for name, _, mode, _ in unfilled if mode in ("", "=")]:
                    sentence = f"{shape.name}, which is called here, needs {', '.join(needed)}."
                    yield self._now.problem(site, site.name, sentence, confidence != "guess")

    def _as_value(self, site: Site) -> Iterator[Problem]:
        """Whoever is handed a function, such as `apply`, calls it as before."""
        comparison = self._comparison
        for kind, _, _, ref, _, _ in self._now.resolver.edges_of_use(site.owner, site.use):
            if kind != "REFERENCES" or ref not in comparison.changed or self._now.program.shape(ref).kind == "class":
                continue
            pairs = zip(comparison.callees_now.signatures(ref), comparison.callees_then.signatures(ref), strict=False)
            if comparison.former(site) and any(now.refusal_of(was) for now, was in pairs):
                if self._is_accounted_for(site, ref):
                    continue
                name = self._now.program.shape(ref).name
                sentence = f"{name} has changed and is passed on here; cannot tell how it is called."
                yield self._now.problem(site, site.name, sentence, False)

    def _note_defaults(self, site: Site, given: Arguments, callee: Callee, was: Callee) -> None:
        signature = callee.signatures[0]
        old = was.signatures[0]
        if len(signature.names) <= len(old.names):
            return
        passed = {*given.keywords, *(parameter.name for parameter in signature.positional[: given.positional])}
        for name in signature.names:
            if name not in passed and name not in old.names:
                self._defaulted[callee.name, name][place(self._now.paths[site.file], site.cell, site.line)] = None


def _best_fit(implied: Implied, callee: Callee, was: Callee | None) -> Arguments:
    """Of the ways in which a library may call it, the fullest that fits, or else that did."""
    choices = [Arguments.of(call) for call in reversed(implied.calls)]
    fitting = (given for one in (callee, was) if one for given in choices if not one.misfit(given))
    return next(fitting, choices[0])


def _is_among(value: Expr, arguments: Iterable[Expr]) -> bool:
    """Also inside a display, or as one of several alternatives."""
    return any(
        one == value or (one and one[0] in ("list", "tuple", "dict", "either") and _is_among(value, items_of(one)))
        for one in arguments
    )


def _warning(given: Arguments, callee: Callee, was: Callee) -> tuple[str, bool] | None:
    """What may be wrong with an untouched call that is not sure to fail, and whether that is certain."""
    new = callee.signatures[0]
    old = was.signatures[0]
    misfit = callee.misfit(given)
    if not misfit and len(callee.signatures) == 1 and (shift := new.shift_from(old, given)):
        return shift, not (callee.doubt or given.spreads)
    if (given.is_open or misfit) and new.may_break_callers_of(old):
        return f"has changed; with {callee.doubt if misfit else '* or **'}, cannot tell whether this call fits", False
    return None


class OverrideCheck:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._then = comparison.then
        self._now = comparison.now
        self._before = self._pairs(self._then)
        after = self._pairs(self._now)
        # In Java and for a protocol, a method that stops fitting also stops being an override.
        kept = {
            (method, base): is_sure
            for (method, base), is_sure in self._before.items()
            if self._now.definition(method) and self._now.definition(base) and {method, base} & comparison.changed
            if self._inherits(self._then, method, base) == self._inherits(self._now, method, base)
        }
        self.overrides = [Override(*pair, is_sure) for pair, is_sure in (kept | after).items()]

    def problems(self) -> Iterator[Problem]:
        for method, base, is_sure in self.overrides:
            reason, is_certain = _conflict(self._now, self._comparison.callees_now, method, base)
            former = (self._comparison.predecessor(method), self._comparison.predecessor(base))
            is_old = (method, base) in self._before
            if is_old or (former != (method, base) and all(map(self._then.definition, former))):
                old_reason, was_certain = _conflict(self._then, self._comparison.callees_then, *former)
                if old_reason and (was_certain or not is_certain):  # No news.
                    continue
            if reason and (is_old or (is_certain and is_sure)):
                own, other = self._now.program.shape(method), self._now.program.shape(base)
                sentence = f"{own.name} does not fit {other.name}, which it overrides: it {reason}."
                yield self._now.problem(method, own.short_name, sentence, is_sure and is_certain)
        for (method, base), is_sure in self._before.items():
            yield from self._parted(method, base, is_sure)

    def _parted(self, method: int, base: int, is_sure: bool) -> Iterator[Problem]:
        """One of the two has been renamed or removed."""
        own, other = self._then.program.shape(method), self._then.program.shape(base)
        cls = self._then.program.parent(method)
        name = own.short_name
        if self._now.definition(method) and not self._now.definition(base):
            if renamed := self._comparison.successor(self._then.program.parent(base), name):
                sentence = f"{own.name} overrode {other.name}, which seems to be {renamed} now."
                if renamed not in self._now.program.shape(cls).names:
                    yield self._now.problem(method, name, sentence, is_sure)
        elif self._now.definition(base) and self._now.definition(cls) and not self._now.definition(method):
            inherited = self._now.names.member(cls, name)
            is_unmet = "abstract" in other.flags and inherited == (("function", base),)
            if is_unmet or (self._comparison.successor(cls, name) and name not in self._now.program.shape(cls).names):
                sentence = f"{self._now.program.shape(cls).name} no longer overrides {other.name}."
                yield self._now.problem(cls, name, sentence, is_sure and is_unmet)

    def _pairs(self, state: State) -> dict[tuple[int, int], bool]:
        """Each override that has a name of interest with its base, and whether that is more than a guess."""
        comparison = self._comparison
        found = {}
        for file in comparison.files:
            for ref, definition in state.definitions(file).items():
                is_new = file in comparison.edited and not comparison.then.definition(ref)
                name = definition.short_name
                if (
                    definition.kind != "method"
                    or name in _CONSTRUCTOR_NAMES
                    or not (is_new or name in comparison.names)
                ):
                    continue
                edges = state.resolver.inheritance.of_class(state.program.parent(ref), [ref])
                for kind, method, base, confidence in edges:
                    if kind == "OVERRIDES" and method == ref and {file, file_of(base)} & {*comparison.edited}:
                        found[method, base] = confidence != "guess"
        return found

    @staticmethod
    def _inherits(state: State, method: int, base: int) -> bool:
        return state.program.parent(base) in state.names.lineage(state.program.parent(method))


def _conflict(state: State, callees: Callees, method: int, base: int) -> tuple[str, bool]:
    """Why a call of the base could fail on the override, and whether that is certain."""
    if not callees.signatures(method) or not callees.signatures(base):
        return "", False
    own = callees.signatures(method)[0]
    other = callees.signatures(base)[0]
    family = state.names.family(method)
    is_certain = not own.doubt and not other.doubt
    if family == "script":  # It may ignore arguments.
        needed = [p.name for p in own.positional[len(other.positional) :] if p.is_required and not other.takes_rest]
        reason = f"needs {', '.join(needed)}" if needed else ""
        return reason, is_certain
    if reason := own.refusal_of(other):
        return reason, is_certain
    if family == "java":
        return "", False
    if own.shift_from(other, Arguments(len(other.positional))):
        return "takes its parameters in another order", is_certain
    for mine, theirs in zip(own.positional, other.positional, strict=False):
        if mine.name.strip("_") != theirs.name.strip("_") and theirs.by_keyword:
            return f"calls {theirs.name} {mine.name}, which matters to a caller that names it", False
    return "", False
