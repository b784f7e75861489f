"""Puts the rules in order: missing, type, shape, then value."""

import hashlib
from dataclasses import replace

import numpy as np

from autograder.checks.failures import Changed, Mismatch
from autograder.course.frames import MAX_TEXT
from autograder.course.result import Finding
from autograder.diagnosis import faults, forms
from autograder.diagnosis.display import lines_for, shown
from autograder.diagnosis.evidence import Cause, Context, Sample
from autograder.diagnosis.lookalikes import lookalike
from autograder.diagnosis.named import Mistake
from autograder.diagnosis.numbers import Numbers
from autograder.diagnosis.plots import plot_for
from autograder.diagnosis.probes import ignored_argument
from autograder.execution.outcomes import FATAL
from autograder.suite.check import Case
from autograder.suite.proxy import plain_value
from autograder.values.compare import agrees, flatten, parts_of

_VAGUE = ("wrong_shape", "wrong_part", "nearly")  # true, but they leave open why


def diagnose(cases: list[Case], context: Context, named: Mistake | None) -> Finding:
    """`cases` are all the examples of one check that failed."""
    check = context.check
    failing = sorted((c for c in cases if c.failure and c.log), key=_size)
    if not failing:
        return Finding(f"This check fails: {check.title}")
    case = failing[0]
    call, failure, fault = case.call, case.failure, case.outcome.fault
    details: dict[str, object] = {
        "lines": lines_for(call, context),
        "signature": _signature(failing),
    }
    cause: Cause | None
    if fault:
        calls = [each.call for each in failing]
        cause = faults.explain(fault, call.title, calls, edge=check.edge)
        message = cause.message
        due = context.reference.ask(call).fault if context.reference and call.repeatable else None
        if due and due.kind == "raised" and due.type_name != fault.type_name:
            message += f" For this input it should raise {due.type_name}."
        if not all(_explained_alike(each, cause, check.edge) for each in failing):
            cause = None
        if fault.kind in ("missing", "syntax") or fault.type_name == "NotImplementedError":
            details["lines"] = ""
        else:
            details["frames"] = fault.frames
        details["fatal"] = fault.kind in FATAL
    elif isinstance(failure, Changed):
        position = failure.positions[0]
        name = context.parameter_names(call)[position]
        message = (
            f"Your {call.title} changes the caller's {name}. Operators such as -= and *=, and "
            "assignment to entries, write into an array: make a new one instead."
        )
        all_changed = all(isinstance(each.failure, Changed) for each in failing)
        cause = Cause("changed_argument", message) if all_changed else None
        details["lines"] = lines_for(call, context, position)
        details |= {
            "expected": shown(call.arguments()[position]),
            "expected_label": f"your {name} must stay",
        }
    elif isinstance(failure, Mismatch):
        samples = [
            _sample(each) for each in (*failing, *(c for c in cases if not c.failure)) if each.log
        ]
        usable = [sample for sample in samples if sample and sample.call.name == call.name]
        cause = (
            _cause(failing, usable, context) if len(usable) == len(samples) and not named else None
        )
        lead = "is right on ordinary inputs, but fails" if check.edge else "fails"
        message = cause.message if cause else f'Your {call.title} {lead} the check "{check.title}"'
        details |= {"got": shown(failure.got), "expected": shown(failure.expected)}
        details |= {"expected_label": failure.origin, "plot": plot_for(failure, usable, context)}
    else:
        cause = None
        message = f'Your {call.title} fails the check "{check.title}" {str(failure)[:MAX_TEXT]}'
        details["got"] = shown(plain_value(case.outcome))
    if call.name != check.exercise:
        cause, message = None, f"This check also needs your {call.name}. {message}"
    elif named:
        cause, message = Cause(named.name, named.hint), named.hint
    return Finding(message.strip(), cause.name if cause else None, **details)  # type: ignore[arg-type]


def _size(case: Case) -> int:
    due = case.failure.expected if isinstance(case.failure, Mismatch) else None
    return case.call.size + flatten(due).nbytes


def _explained_alike(case: Case, cause: Cause, edge: bool) -> bool:
    fault = case.outcome.fault
    return bool(fault and faults.explain(fault, "", [case.call], edge=edge).name == cause.name)


def _sample(case: Case) -> Sample | None:
    if isinstance(case.failure, Mismatch):
        return Sample(case.call, case.failure.got, case.failure.expected, failed=True)
    value = plain_value(case.outcome)
    return None if case.failure else Sample(case.call, value, value, failed=False)


def _cause(failing: list[Case], samples: list[Sample], context: Context) -> Cause | None:
    mismatches = [case.failure for case in failing if isinstance(case.failure, Mismatch)]
    if all(each.got is None for each in mismatches):
        printed = all(case.outcome.printed for case in failing)
        advice = "It prints, and print is not return." if printed else "Is a `return` missing?"
        return Cause("nothing_returned", f"Your {failing[0].call.title} returns None. {advice}")
    if all(each.kink for each in mismatches) and context.check.edge:
        return Cause(
            "kink",
            "Your result is right wherever the loss is smooth, but at a kink it is no subgradient. "
            "You may count a term on its kink fully, partly or not at all, but it must count "
            "the same in every part of the result.",
        )

    def examine(these: list[Sample]) -> Cause | None:
        return _examine(these, "Your result", mismatches[0], context)

    cause = examine(samples)
    if context.check.edge or (cause and cause.name not in _VAGUE):
        return cause
    ignored = None if cause and cause.name == "wrong_part" else ignored_argument(samples, context)
    return ignored or lookalike(samples, context, examine) or cause


def _examine(
    samples: list[Sample], subject: str, model: Mismatch, context: Context
) -> Cause | None:
    samples = sorted(samples, key=lambda each: not each.failed)
    failing = [each for each in samples if each.failed]
    if (parts := parts_of(failing[0].expected)) is not None:
        if any((parts_of(each.expected) or {}).keys() != parts.keys() for each in failing):
            return None
        if cause := forms.wrong_parts(failing):
            return cause
        if not all(
            forms.same_parts(replace(each, expected=failing[0].expected)) for each in samples
        ):
            return None
        wrong = [key for key in parts if any(_part(each, key, model).failed for each in failing)]
        whole = len(wrong) > 1 and all(forms.fits(each) for each in samples)
        if whole and (cause := Numbers(samples, subject, context).cause()):
            return cause
        return _by_part(samples, wrong, len(wrong) < len(parts), model, context) if wrong else None
    fitting = [forms.fits(each, model.exact_shape) for each in failing]
    if not any(fitting):
        return forms.wrong_shape(failing, subject)
    if not all(fitting):
        return None
    return Numbers(samples, subject, context).cause()


def _by_part(
    samples: list[Sample], wrong: list[object], others: bool, model: Mismatch, context: Context
) -> Cause | None:
    """`others` says whether there are right parts too."""
    causes = []
    for key in wrong:
        part = forms.part_name(key)
        subject = f"{part[0].upper()}{part[1:]} of your result"
        cause = _examine([_part(each, key, model) for each in samples], subject, model, context)
        causes.append(cause or Cause("wrong_part", f"{subject} is wrong."))
    names = list(dict.fromkeys(part for each in causes for part in each.name.split("_and_")))
    if names == ["wrong_part"] and not others:
        return None
    name = next((each for each in names if each in _VAGUE), "_and_".join(names))
    return Cause(
        name, " ".join([*(each.message for each in causes), *["The rest is right."] * others])
    )


def _part(sample: Sample, key: object, model: Mismatch) -> Sample:
    got, expected = sample.got[key], sample.expected[key]
    right = agrees(got, expected, model.rtol, model.atol, exact_shape=model.exact_shape)
    return Sample(sample.call, got, expected, sample.failed and not right)


def _signature(failing: list[Case]) -> str:
    digest = hashlib.sha256()
    for case in failing:
        value = None if (fault := case.outcome.fault) else plain_value(case.outcome)
        rounded = (np.float32(flatten(value)).round(4) + 0).tobytes()
        digest.update(rounded + (f"{fault.kind}{fault.type_name}" if fault else "").encode())
    return digest.hexdigest()[:16]
