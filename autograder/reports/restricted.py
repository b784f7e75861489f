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
from autograder.reports.pages import block, render, with_code
from autograder.reports.prose import prose_html
from autograder.source.repairs.kinds import KINDS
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
    "lowercase_constant": "True, False or None is misspelt.",
    "undefined_name": "Your code uses a name that is not defined.",
    "none_used": "Your code computes with None.",
    "caret_for_power": "Your code uses ^, which in Python is not a power. A power is **.",
    "empty_selection": "Something that needs items is given an empty list or selection.",
    "array_for_axis": "Something that is no integer is given as an axis.",
    "not_an_integer": "Something that needs a whole number is given another value.",
    "axis_error": "Your code asks for an axis that an array does not have.",
    "integer_array": "You put fractions into an array of integers.",
    "array_in_a_slot": "A whole array is put where one number belongs.",
    "too_large": "A number in your code gets too large.",
    "out_of_domain": "A function of `math` gets a number that it is not defined for.",
    "division_by_zero": "Your code divides by 0.",
    "unset_variable": "Your code reads a variable before any line has set it.",
    "bracket_type": "Your code mixes up ( ), which call a function, and [ ], which index.",
    "item_for_list": "Your code mixes up a single item, a list and a tuple.",
    "not_iterable": "Your code needs several items where it has none to go through.",
    "not_a_sequence": "Your code uses a single number as if it were a list.",
    "absent_item": "Your code looks for an item that is not in the list.",
    "no_such_method": "Your code tries to change a tuple.",
    "function_not_called": "Your code uses a function as if it were its result.",
    "not_callable": "Your code calls something that is no function.",
    "recursion": "A function of yours calls itself too deeply.",
    "exit": "Your code asks Python to exit.",
    "input": "Your code calls input(), which nobody can answer during grading.",
    "misspelt_init": "Your class has no `__init__`, but a method with a similar name.",
    "never_defined": "Your code stops with an error before it has defined what is tested.",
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
    "changed_argument": "Your function changes its argument. Work on a copy instead.",
    "not_in_place": "Your function does not change its argument, and should.",
    "scalar_for_array": "Your result is one number, and should have one for each entry.",
    "history": "The last part of your result is right, and only that part should be returned.",
    "broadcast": "Your result is a square matrix, and should not be.",
    "not_joined": "Your result is in pieces, and should be one text.",
    # A pattern in the numbers.
    "sign": "A sign is wrong.",
    "factor": "Your result is off by a constant factor.",
    "odd_factor": "Your result is off by a constant factor.",
    "percentage": "Your result is off by a factor of 100.",
    "n_minus_one": "Your result is divided by n - 1 in place of n.",
    "n_plus_one": "Your result is divided by n + 1 in place of n.",
    "multiplied_by_n": "Your result is off by a factor that grows with the number of rows.",
    "wrong_axis": "Your result is off by a factor that depends on the number of columns.",
    "squared": "Your result is the square of the right one.",
    "square_root": "Your result is the square root of the right one.",
    "absolute_value": "Your result is the absolute value of the right one.",
    "opposite": "Your result is the opposite of the right one.",
    "not_whole": "Your result has decimals, and should be a whole number.",
    "float_for_integer": "Your result is wrong in its last digits.",
    "first_row_only": "Only the first row counts in your result.",
    "last_row_only": "Only the last row counts in your result.",
    "kink": "Your result is wrong only at a kink of the loss.",
    "no_graph": "No gradient flows back from your result.",
    "offset": "Your result is off by a constant.",
    "sum_for_mean": "Your result is a sum where a mean is due.",
    "extra_division": "Your result is divided by the number of rows once too often.",
    "fixed_size": "You divide by a fixed number, and not by the number of rows.",
    "argument_factor": "An argument is left out as a factor, or applied once too often.",
    "ignored_argument": "Your result ignores one of the arguments.",
    "constant": "Your result is the same on inputs where it should differ.",
    "unchanged": "Your result is just one of the arguments, unchanged.",
    "overflow": "For some inputs, a number in your code leaves the range of floats.",
    "floor": "Your result levels off for large inputs, as it does after clipping.",
    "not_finite": "Your result holds nan or inf.",
    "integer_truncation": "Your result is cut to whole numbers.",
    "rounded": "Your result is rounded.",
    "nearly": "Your result is close, but not close enough.",
    "some_entries": "Only some entries of your result are right.",
    # The items of a list, dict or text, and the rows of a table.
    "reversed": "Your result is in reverse order.",
    "wrong_order": "Your result is in the wrong order.",
    "missing_items": "Your result lacks some items.",
    "extra_items": "Your result has more items than it should.",
    "wrong_items": "Your result holds other items than it should.",
    "repeats_dropped": "Your result has each item only once, and should repeat some.",
    "missing_keys": "Your dict lacks some keys.",
    "extra_keys": "Your dict has keys that it should not have.",
    "wrong_keys": "Your dict has other keys than it should.",
    "wrong_case": "Some text in your result is wrong in upper and lower case.",
    "spacing": "Some text in your result is wrong in its spaces or line breaks.",
    "missing_text": "Your text lacks a part.",
    "extra_text": "Your text has more in it than it should.",
    "row_labels": "Your table has other row labels than it should.",
    "wrong_rows": "Your table has other rows than it should.",
    "wrong_columns": "Your table has other columns than it should.",
    "wrong_column": "Only a part of your table is wrong.",
    # A figure.
    "wrong_figure": "Your figure lacks something that the check looks for.",
    "wrong_count": "Your figure has too many or too few lines, bars, points or panels.",
    "wrong_height": "A bar has the wrong height.",
    "wrong_label": "Your bar chart lacks a label.",
    "wrong_bins": "Your histogram has the wrong bins.",
    "wrong_scale": "Your histogram has the wrong scale.",
    "swapped_axes": "Your plot has its two axes swapped.",
    "wrong_points": "Your plot has other points than it should.",
    "no_points": "Your figure is no scatter plot.",
    "no_bars": "Your figure has no bars.",
    # A split of the data, and a model.
    "changed_rows": "Your split has rows that are not in the data.",
    "overlap": "Some rows are in both parts of your split.",
    "repeated_rows": "Your split repeats some rows.",
    "lost_rows": "Your split leaves out some rows.",
    "wrong_size": "Your test set has the wrong size.",
    "low_score": "Your model does not score well enough.",
    # A flaw in the code.
    "endless_loop": "One of your loops never ends.",
    "fixed_condition": "Nothing in one of your loops changes its condition.",
    "moving_bound": "One of your loops has the same variable on both sides of its condition.",
    "no_code": "One of your functions does nothing yet.",
    "no_result": "One of your functions has no `return` with a value.",
    "not_called": "You name a function or method, and do not call it.",
    "unused_result": "You compute a value, and do not store it.",
    "overwritten_argument": "You replace an argument before anything has read it.",
    "comparison_for_assignment": "One of your lines has == where = is needed.",
    "plus_for_sum": "One of your lines has =+ where += is needed.",
    "two_names": "Two of your variables are one and the same list.",
    "lost_value": "You overwrite a value that a swap still needs.",
    "loop_range": "You mix up a sequence, its length, its items and its positions.",
    "shrunk_while_indexing": "You make a list shorter while a loop counts up to its old length.",
    "dropped_recursion": "Your function calls itself, and drops what that call returns.",
    "never_entered": "For some input, one of your loops ends before its first pass.",
    "never_filled": "One of your variables starts empty, and no line adds anything to it.",
    "never_run": "For some input, a line that changes your result never runs.",
    "unused_work": "You compute something that is not used for the result.",
    "in_place_result": "You use the result of a method that changes a list and returns None.",
    "changed_while_looping": "You change a list inside a loop over it.",
    "early_return": "One of your loops ends too early.",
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
            message = Markup("<strong>{}</strong>").format(with_code(causes))
            blocks.append(block("paragraph", message, "message"))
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
    """List the titles of the checks that failed, if they are several plain words."""
    failed = (check.title for check in verdict.checks if check.passed is False)
    return [title for title in failed if " " in title and _PLAIN_WORDS.fullmatch(title)]


def _causes_of(finding: Finding, is_variable: bool) -> list[str]:
    hint = finding.safe_message
    if hint and is_variable:
        value = finding.expected.strip("'\"").casefold()
        is_safe = _PLAIN_WORDS.fullmatch(hint) and not (value and value in hint.casefold())
        return [hint] if is_safe else []
    if hint:
        return [hint]
    return list(filter(None, map(_sentence, (finding.mistake or "").split("_and_"))))


def _sentence(cause: str) -> str:
    """Our sentence for a cause, or none. Its name would mean nothing to a student."""
    edit = f"One of your lines needs a change: {KINDS[cause]}." if cause in KINDS else ""
    return _SENTENCES.get(cause, edit)
