"""Adds to a finding what the student's own code shows, once the score is taken.

The surest thing that is known gets told: edits that make every check pass; else a flaw that the
failing calls meet; else an edit that mends a part. Failing those, the hint blames no line. It says
what the code did for the input that is shown, such as where a wrong item got into the result.
"""

import re
from collections.abc import Iterator
from inspect import isfunction, signature

from msgspec.structs import replace

from autograder.diagnosis.conditions import EMPTY_FAILS_TOO, has_empty_argument
from autograder.diagnosis.evidence import Cause, Context, Sample
from autograder.diagnosis.forms import uncapitalised
from autograder.diagnosis.items import wrong_items
from autograder.diagnosis.mismatches import OF_LENGTH
from autograder.diagnosis.origins import origin_of_wrong_item
from autograder.diagnosis.probes import ask_probe
from autograder.diagnosis.search import Discoveries, Subject, search
from autograder.runtime.calls import Call
from autograder.runtime.history import Loop
from autograder.runtime.outcomes import Outcome
from autograder.runtime.tracing import Remark
from autograder.source.compiled import unread_parameters
from autograder.source.flaws import FLAWS, KEEP_STATE
from autograder.source.repairs.kinds import KINDS
from autograder.submission.result import Finding
from autograder.suite.state import plain_value

# Causes that leave open where the mistake is. Any other says what to mend, and gets no search.
_UNNAMED = (None, "exception", "index_error", "wrong_part", "wrong_shape", "nearly", "some_entries")
_OPEN = (
    *_UNNAMED,
    *("constant", "unchanged", "offset", "wrong_type", "nothing_returned", "not_finite"),
    *("undefined_name", "unset_variable", "none_used", "not_callable", "function_not_called"),
    *("shape_error", "axis_error", "not_an_integer", "empty_selection", "division_by_zero"),
    *("item_for_list", "bracket_type", "not_iterable", "no_such_method", "lowercase_constant"),
    *("not_a_sequence", "absent_item", "recursion", "timeout", "memory", "signature"),
    *("reversed", "wrong_order", "missing_items", "extra_items", "repeats_dropped"),
    *("wrong_rows", "wrong_columns", "wrong_column", "opposite", "wrong_items"),
    *("ignored_argument", "first_row_only", "last_row_only"),
    *("odd_factor", "sign_and_odd_factor", "not_whole", "too_large", "transposed"),
    *("no_exception", "wrong_exception"),
    *("squared", "square_root", "absolute_value", "wrong_case", "spacing"),
    *("missing_keys", "extra_keys", "wrong_keys", "missing_text", "extra_text"),
)
# The student's process chooses the line, and could spell a hidden input with it.
_NOT_WHERE = "One of your lines needs a change: {}."
_RESULT = "Your result"
_PASSES = "your answer passes these checks."  # under check(), hidden ones follow
_TRACE_IT = "The cause may be there or in another line: follow this input through your code."
# These edits can span several lines.
_EVERYWHERE = {
    "undefined_name": "With that name corrected everywhere",
    "lowercase_constant": "With that corrected everywhere",
    "every_axis": "With the axis corrected in each step",
    "other_extreme": "With that corrected everywhere",
}


def is_worth_a_search(finding: Finding) -> bool:
    """Whether a finding leaves open what to mend."""
    return finding.mistake in _OPEN


def refined(finding: Finding, subject: Subject) -> Finding:
    """Add what the failing inputs share, and the line to mend or else a flaw that they all meet."""
    found = search(subject, finding)
    if found is None:
        return finding
    condition, edits, history = found.condition, found.edits, found.history
    sentences = []
    if (loop := history.unfinished) and _was_stopped_in(loop, finding):
        finding = _stopped_in(loop, finding)
        if not edits:
            sentences += [_on_unfinished(loop, found.flaws), loop.moment.facts]
    elif "RecursionError" in finding.message:
        sentences.append(history.nested_calls)
    elif finding.frames and not finding.fatal:
        sentences.append(history.at_error)
    flaws = [each for each in found.flaws if _bears_on(each, finding, subject.context, found)]
    if edits:
        located: Cause | None = _on_edits(edits, finding)
    else:
        sure = [each for each in flaws if each.kind != "unused_work"]
        located = _on_flaw(sure, finding, found) or _on_partial_edit(found.partial, finding)
    message, on_empty, how = finding.message.partition(f" {EMPTY_FAILS_TOO}")
    finding = _true_of_variations(replace(finding, message=message), found, subject.context)
    events = "" if located else _on_history(found, finding)
    located = located or _on_flaw(flaws, finding, found)
    causes = [each for each in (condition, located) if each]
    last = "" if condition or edits else on_empty.lstrip() + how
    safe = [condition.message] if condition else []  # it names parameters, and no value
    safe += [_NOT_WHERE.format(KINDS[edits[0].kind])] if edits else []
    safe += ["There is a second mistake too."] * (len(edits) > 1)
    sentences += [condition.message if condition else "", events]
    sentences += [located.message if located else "", last]
    return replace(
        finding,
        message=" ".join(filter(None, (finding.message, *sentences))),
        mistake=causes[-1].name if causes and finding.mistake in _UNNAMED else finding.mistake,
        safe_message=" ".join(safe) or finding.safe_message,
        group=condition.message[condition.message.index("fails") :] if condition else "",
        to_mend=tuple(each.frame for each in edits),
    )


def _true_of_variations(finding: Finding, found: Discoveries, context: Context) -> Finding:
    """Say which items are missing or extra on the variations too.

    In a few tests, the missing item may be the first one only by chance.
    """
    if not (finding.mistake in OF_LENGTH and finding.message.startswith(_RESULT)):
        return finding
    samples = list(_samples(found.wrong, context))
    wider = wrong_items(samples, _RESULT, context) if samples else None
    if wider and wider.name == finding.mistake:
        return replace(finding, message=wider.message)
    return replace(finding, message=f"For this input {uncapitalised(finding.message)}")


def _samples(wrong: dict[Call, Outcome], context: Context) -> Iterator[Sample]:
    """The wrong values on ordinary inputs, beside the solution's."""
    for call, outcome in wrong.items():
        if context.solution and call.repeatable and not (outcome.fault or has_empty_argument(call)):
            due = ask_probe(context.solution, call, -1)
            if not due.fault:
                yield Sample(call, plain_value(outcome), plain_value(due), failed=True)


def _was_stopped_in(loop: Loop, finding: Finding) -> bool:
    start = loop.moment.frame
    lines = (each.line for each in finding.frames if each.place == start.place)
    is_inside = any(start.line <= each <= loop.last_line for each in lines)
    return finding.mistake == "timeout" and (is_inside or not finding.frames)


def _stopped_in(loop: Loop, finding: Finding) -> Finding:
    """Name the loop, in place of whichever of its lines was running when the time ran out."""
    start = loop.moment.frame
    chance = f" at {finding.frames[-1].mention}" if finding.frames else ""
    stopped = f"was stopped in the loop at {start.mention}"
    message = finding.message.replace(f"was stopped{chance}", stopped)
    return replace(finding, message=message, frames=(start,))


def _on_unfinished(loop: Loop, flaws: list[Remark]) -> str:
    if any(each.kind == "endless_loop" and each.frame == loop.moment.frame for each in flaws):
        return "One iteration leaves every variable as it was, so the loop repeats it for ever."
    return f"That loop is still going after {loop.passes:,} iterations."


def _on_history(found: Discoveries, finding: Finding) -> str:
    """Say how the wrong value for the input that is shown came about."""
    history = found.history
    if not finding.got or finding.mistake == "reversed":
        return ""
    if finding.got == "None" and history.fell_off and found.mismatch:
        return "It gets to its end, and meets no `return` on the way."
    event = origin_of_wrong_item(history.changes, found.mismatch) if found.mismatch else ""
    if not event and (moment := history.returned):
        event = f"the result comes from {moment.frame.mention}. {moment.facts}".strip()
    lead = "Here" if "For this input" in finding.message else "For this input,"
    return f"{lead} {event} {_TRACE_IT}" if event else ""


def _on_edits(edits: list[Remark], finding: Finding) -> Cause:
    first, *others = edits
    words = KINDS[first.kind]
    told = f"Look at {_place_of(first, finding)}: {words}."
    if not others:
        cause = "bracket_type" if finding.mistake == "not_callable" else finding.mistake
        is_told = _is_last_frame(first, finding) and cause == first.kind
        change = _EVERYWHERE.get(first.kind, "With one small change there")
        outlook = f"{change}, {_PASSES}"
        return Cause(first.kind, outlook if is_told else f"{told} {outlook}")
    (second,) = others
    if (second.frame, second.kind) == (first.frame, first.kind):
        return Cause(first.kind, f"{told} With two small changes there, {_PASSES}")
    more = "it has a mistake of the same kind" if second.kind == first.kind else KINDS[second.kind]
    then = f"Then look at {_place_of(second, finding)}:"
    if second.frame == first.frame:
        part = _part_of(second)
        then = f"Then look at {part} there:" if part else "Also,"
    outlook = f"With both of these corrected, {_PASSES}"
    return Cause(first.kind, f"{told} {then} {more}. {outlook}")


def _on_partial_edit(edit: Remark | None, finding: Finding) -> Cause | None:
    if edit is None:
        return None
    change = "Correcting that" if edit.kind in _EVERYWHERE else "One small change there"
    outlook = f"{change} ends this failure, though other inputs still fail."
    return Cause(edit.kind, f"Look at {_place_of(edit, finding)}: {KINDS[edit.kind]}. {outlook}")


def _bears_on(flaw: Remark, finding: Finding, context: Context, found: Discoveries) -> bool:
    """Whether a flaw has a part in this failure. Many do no harm."""
    name = context.check.exercise
    if flaw.kind in KEEP_STATE:
        return found.varies
    if any(f"{what} '{flaw.name}'" in finding.message for what in ("name", "local variable")):
        return False  # Python says that there is no such variable
    match flaw.kind:
        case "no_code" | "no_result":  # a helper may rightly return nothing
            return finding.got == "None" and flaw.name == name
        case "endless_loop":  # unless `_on_unfinished` tells it
            return finding.fatal and not _is_last_frame(flaw, finding)
        case "fixed_condition" | "moving_bound":  # the loop ends only by an exception
            return finding.fatal or bool(finding.frames)
        case "never_entered" | "never_run" | "never_filled":
            is_as_at_first = finding.got in ("[]", "()", "{}") or finding.mistake == "unchanged"
            return is_as_at_first and name == flaw.frame.function
        case "unread_argument":
            is_news = finding.mistake != "ignored_argument" and finding.got != "None"
            is_own = name == flaw.frame.function
            return bool(finding.got) and is_news and is_own and _solution_reads(flaw.name, context)
        case "unused_work" | "dropped_recursion":
            return bool(finding.got)
        case "loop_range":
            return "IndexError" in finding.message and _is_last_frame(flaw, finding)
        case "shrunk_while_indexing":
            return "IndexError" in finding.message
        case "changed_while_looping" | "unused_result" | "in_place_result":
            return flaw.kind in found.effective
    return True


def _solution_reads(parameter: str, context: Context) -> bool:
    solution = context.definitions.get(context.check.exercise)
    is_there = isfunction(solution) and parameter in signature(solution).parameters
    return is_there and parameter not in unread_parameters(solution)


def _on_flaw(flaws: list[Remark], finding: Finding, found: Discoveries) -> Cause | None:
    for flaw in (each for kind in FLAWS for each in flaws if each.kind == kind):
        words = FLAWS[flaw.kind].format(name=flaw.name)
        # An early return raises no exception, and the result may be the same without it.
        is_harmless = finding.frames or flaw.kind not in found.effective
        is_aside = flaw.kind == "early_return" and is_harmless
        look = "Also look" if is_aside else "Look"
        place = _place_of(replace(flaw, name=""), finding)
        twice = " So the call below may look right the first time that you make it."
        return Cause(flaw.kind, f"{look} at {place}: {words}.{twice * (flaw.kind in KEEP_STATE)}")
    return None


def _place_of(remark: Remark, finding: Finding) -> str:
    """Name a line, and the part of it if it is long. One that is quoted already is not again."""
    frame, part = remark.frame, _part_of(remark)
    line = f"line {frame.line}" if _is_last_frame(remark, finding) else frame.mention
    return f"{part} in {line}" if part else line


def _part_of(remark: Remark) -> str:
    """Quote what an edit changes, if that is a small part of its line and is there only once."""
    part, code = remark.name, remark.frame.code
    uses = re.findall(rf"(?<!\w){re.escape(part)}(?!\w)", code) if part else []
    return f"`{part}`" if len(uses) == 1 and len(part) < len(code) / 2 else ""


def _is_last_frame(remark: Remark, finding: Finding) -> bool:
    return remark.frame.mention in [each.mention for each in finding.frames[-1:]]
