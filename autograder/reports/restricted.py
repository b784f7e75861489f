"""The restricted page, which gives away no hidden input and no right value.

It is put together from what is known to be safe: scores, comments, the student's own code, and
causes. Nothing else that came out of running that code is on it, be it an output, a figure or the
text of an exception, since the code can put there anything that it was given.

A finding's own message may quote such things too. So a cause is told in words that were fixed
before grading: the author's hint, our sentence for the cause's name, or a check's title.
"""

import re
from dataclasses import replace

from markupsafe import Markup

from autograder.reports.feedback import Blocks, heading, listing, score_of
from autograder.reports.pages import block, render
from autograder.reports.prose import prose_html
from autograder.submission.result import ExerciseResult, Finding, Result
from autograder.submission.students import Standing, State
from autograder.submission.work import Work

_TIMEOUT = "Your code was stopped at the time limit. It never ends, or is too slow."
_CRASH = "Your code ended the Python process."
_REFUSED = (
    "Your code tried to start a process, use the network, or reach a file that is not its own. "
    "That is not possible during grading."
)
_SENTENCES = {
    # No value came back.
    "missing": "Your answer was not found. Keep the names of the stub and of the file.",
    "not_implemented": "The stub is not filled in: it is `...`, or raises NotImplementedError.",
    "overwritten": "The name holds no function at the end.",
    "syntax_error": "Your code has a syntax error.",
    "syntax": "Your code has a syntax error.",
    "skipped": "It needs a statement that was too slow, or had to be stopped.",
    **dict.fromkeys(("timeout", "cpu", "slow", "asleep"), _TIMEOUT),
    **dict.fromkeys(("crash", "garbled"), _CRASH),
    "memory": "Your code used too much memory, or too many threads.",
    "quota": "Your code wrote more to files than it may.",
    "oversized": "Your result is too large to be checked.",
    "broken_rule": "Your code uses something that this exercise rules out.",
    "warning": "The test passes, but a warning was printed, which costs its points.",
    "exception": "Your code raises an exception.",
    "no_exception": "For some input your code should raise an exception, and does not.",
    "wrong_exception": "For some input your code raises the wrong kind of exception.",
    "arrays_only": "It works for arrays, but not for a single number.",
    "scalars_only": "Something that takes one number is given an array.",
    "shape_error": "The shapes of two arrays in your code do not fit together.",
    "index_error": "An index does not fit the input.",
    "undefined_name": "Your code uses a name that is not defined.",
    "none_used": "Your code computes with None.",
    "signature": "A function is called with another number of arguments than it takes.",
    # A value of the wrong form.
    "nothing_returned": "Your function returns None.",
    "nothing_drawn": "Your code draws nothing.",
    "wrong_type": "Your result has the wrong type.",
    "wrong_shape": "Your result has the wrong shape.",
    "shape": "The values are right, but their shape is not.",
    "transposed": "Your result is transposed.",
    "unreduced": "Your result has an axis too many: a sum or a mean is missing.",
    "overreduced": "Your result is a sum or a mean, where every entry is due.",
    "missing_part": "A part of the result is missing.",
    "swapped_parts": "The parts of your result are in the wrong order.",
    "wrong_part": "A part of your result is wrong.",
    "changed_argument": "Your function changes its argument. Make a new array instead.",
    # A pattern in the numbers.
    "sign": "A sign is wrong.",
    "factor": "Your result is off by a constant factor.",
    "offset": "Your result is off by a constant.",
    "sum_for_mean": "Your result is a sum where a mean is due.",
    "extra_division": "Your result is divided by the number of rows once too often.",
    "fixed_size": "You divide by a fixed number, and not by the number of rows.",
    "argument_factor": "An argument is left out as a factor, or applied once too often.",
    "ignored_argument": "Your result ignores one of the arguments.",
    "constant": "Your result is the same on inputs where it should differ.",
    "unchanged": "Your result is just one of the arguments, unchanged.",
    "overflow": "Your result overflows for large inputs.",
    "floor": "Your result levels off for large inputs, as it does after clipping.",
    "not_finite": "Your result holds nan or inf.",
    "integer_truncation": "Your result is cut to whole numbers.",
    "rounded": "Your result is rounded.",
    "nearly": "Your result is close, but not close enough.",
    "some_entries": "Only some entries of your result are right.",
    # The items of a list, and the rows of a table.
    "reversed": "Your result is in reverse order.",
    "wrong_order": "Your result is in the wrong order.",
    "missing_items": "Your result lacks some items.",
    "extra_items": "Your result has items too many.",
    "wrong_rows": "Your table has other rows than it should.",
    "wrong_columns": "Your table has other columns than it should.",
    "wrong_column": "Only a part of your table is wrong.",
    # A flaw in the code.
    "in_place_result": "You use the result of a method that changes a list and returns None.",
    "changed_while_looping": "You change a list inside a loop over it.",
    "early_return": "One of your loops never gets to a second pass.",
}
# Numbers, quotes and brackets are how an author's sentence would spell a value.
_PLAIN_WORDS = re.compile(r"(?:[^\W\d]|(?<=\w)'(?=\w)|[ ,.;:?!*@/+-])+")


def restricted_page(work: Work, standing: Standing, result: Result, note: str = "") -> str:
    """The page for while anyone may still hand in, with a `note` on the student's tries.

    The verdict on a multiple choice is its answer. So that is left out, and with it the total and
    the penalty, from which it could be worked out.
    """
    choices = work.assignment.choices
    withheld = {mark.name: mark.max_score for mark in standing.marks if mark.name in choices}
    if withheld:
        standing = replace(
            standing,
            marks=tuple(mark for mark in standing.marks if mark.name not in withheld),
            max_score=round(standing.max_score - sum(withheld.values()), 6),
            penalty=0.0,
        )
    blocks = _sections(work, standing, result) if standing.state == State.GRADED else ()
    reason = result.message if result.status == "unreadable" else ""
    safe = Result(result.student, result.status, message=reason, filename=result.filename)
    return render(
        "restricted", standing=standing, result=safe, blocks=blocks, withheld=withheld, note=note
    )


def receipt_page(standing: Standing, reason: str) -> str:
    """The page for a submission that gets no verdict yet."""
    facts = {"assignment": standing.assignment, "time": standing.submitted}
    return render("receipt", student=standing.student.id, reason=reason, **facts)


def _sections(work: Work, standing: Standing, result: Result) -> Blocks:
    has_several = len(work.assignment.notebook_names) > 1
    refusals = (doubt for doubt in result.doubts if doubt.kind == "refusal")
    refused = {name for doubt in refusals for name in doubt.choices[0].scores}
    for mark in (*standing.marks, *standing.remarks):
        name = f"{mark.notebook}/{mark.name}" if has_several else mark.name
        verdict = result.exercises.get(name)
        score = score_of(mark, name, name, verdict)
        blocks = [block("title", name) if mark in standing.remarks else heading(score, "h2")]
        if mark.comment:
            blocks.append(block("comment", prose_html(mark.comment)))
        if verdict and (code := work.code(name)):
            is_open = bool(mark.comment) or not score.has_full_marks
            blocks.append(block("folded_code", code.place, listing(code, [verdict]), is_open))
        if verdict and not verdict.passed:
            is_variable = name in work.assignment.variables
            causes = " ".join(safe_causes(verdict, is_variable=is_variable))
            causes += f" {_REFUSED}" if name in refused else ""
            blocks.append(
                block("paragraph", Markup("<strong>{}</strong>").format(causes), "message")
            )
            titles = [] if is_variable else _plain_titles(verdict)
            for title in titles:
                if title != mark.name:  # a test cell has no other
                    blocks.append(block("paragraph", f'It fails the check "{title}"'))
        if verdict and verdict.helpers:
            blocks.append(block("paragraph", verdict.help_note))
        yield block("section", blocks, name)


def safe_causes(verdict: ExerciseResult, *, is_variable: bool) -> list[str]:
    """Say what is wrong with one exercise. Of a variable, any value may be the answer itself."""
    causes = [text for each in verdict.findings for text in _causes_of(each, is_variable)]
    if not causes and not verdict.passed:
        raises = any(finding.frames for finding in verdict.findings[:1])
        causes = ["A test of it ends in an error." if raises else "It does not pass every test."]
    return list(dict.fromkeys(causes))


def _plain_titles(verdict: ExerciseResult) -> list[str]:
    """List the titles of the checks that failed, but only those that are in plain words."""
    failed = (check.title for check in verdict.checks if check.passed is False)
    return [title for title in failed if _PLAIN_WORDS.fullmatch(title)]


def _causes_of(finding: Finding, is_variable: bool) -> list[str]:
    hint = finding.safe_message
    if hint and is_variable:
        value = finding.expected.strip("'\"").casefold()
        is_safe = _PLAIN_WORDS.fullmatch(hint) and not (value and value in hint.casefold())
        return [hint] if is_safe else []
    if hint:
        return [hint]
    return list(map(_sentence, finding.mistake.split("_and_"))) if finding.mistake else []


def _sentence(cause: str) -> str:
    words = cause.replace("_", " ")
    return _SENTENCES.get(cause, f"The likely cause: {words}.")
