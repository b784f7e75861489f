"""A simulated class for `gradient_descent` in which some have copied, and how they hide it.

An honest student has habits, which show in every answer: a way to write a product or a mean, a
liking for loops, for named steps and for comments. Each choice follows Zipf's law, so many write
the textbook's line and make the commonest mistakes. The disguises work on text and tokens, and use
nothing of the code that finds copies.
"""

import ast
import io
import json
import random
import re
import tokenize
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from autograder.workflow.simulated import AnswerBank, filled_in

T = TypeVar("T")

# Forms of each answer, the commonest first. "; " parts the steps. `a := b` is a step that may be
# written in place. Capitals are spelled by habit.
FORMS = {
    "sigmoid(z)": [
        "e := np.exp(-z); return 1 / (1 + e)",
        "c := np.clip(z, -LIMIT, LIMIT); e := np.exp(-c); return 1 / (1 + e)",
        "z = np.asarray(z, dtype=float); e := np.exp(-z); return 1.0 / (1.0 + e)",
        "return np.where(z >= 0, 1 / (1 + np.exp(-z)), np.exp(z) / (1 + np.exp(z)))",
        "e := np.exp(-np.abs(z)); return np.where(z >= 0, 1 / (1 + e), e / (1 + e))",
    ],
    "bce_loss(w, X, y)": [
        "z := DOT(X, w); terms := np.maximum(z, 0) - z * y + SOFTPLUS; return MEAN(terms)",
        "z := DOT(X, w); p := sigmoid(z); terms := y * np.log(p) + (1 - y) * np.log(1 - p); "
        "return -MEAN(terms)",
        "z := DOT(X, w); terms := np.logaddexp(0, z) - y * z; return MEAN(terms)",
        "z := DOT(X, w); p := np.clip(sigmoid(z), EPS, 1 - EPS); "
        "terms := -y * np.log(p) - (1 - y) * np.log(1 - p); return MEAN(terms)",
        "total = 0; for i in range(SIZE):;     z := DOT(X[i], w); "
        "    total += max(z, 0) - z * y[i] + SOFTPLUS; return total / SIZE",
    ],
    "bce_gradient(w, X, y)": [
        "z := DOT(X, w); p := sigmoid(z); err := p - y; g := DOT(X.T, err); return g / SIZE",
        "z := DOT(X, w); p := sigmoid(z); err := p - y; return 1 / SIZE * DOT(X.T, err)",
        "p := sigmoid(DOT(X, w)); err := p - y; g := DOT(err, X); return g / SIZE",
        "p := sigmoid(DOT(X, w)); err := p - y; return np.mean(X * err[:, None], axis=0)",
        "g = ZEROS; for i in range(SIZE):;     p := sigmoid(DOT(X[i], w)); "
        "    g += (p - y[i]) * X[i]; return g / SIZE",
    ],
    "hinge_loss(w, b, X, y)": [
        "z := DOT(X, w) + b; m := y * z; terms := np.maximum(0, 1 - m); return MEAN(terms)",
        "z := DOT(X, w) + b; terms := np.maximum(1 - z * y, 0); return MEAN(terms)",
        "m := y * (DOT(X, w) + b); terms := np.where(m < 1, 1 - m, 0); return MEAN(terms)",
        "m := y * (DOT(X, w) + b); terms = 1 - m; terms[terms < 0] = 0; return MEAN(terms)",
        "total = 0; for i in range(SIZE):;     m := y[i] * (DOT(X[i], w) + b); "
        "    total += max(0, 1 - m); return total / SIZE",
    ],
    "hinge_subgradient(w, b, X, y)": [
        "m := y * (DOT(X, w) + b); on := m < 1; dw := -DOT(X[on].T, y[on]) / SIZE; "
        "db := -np.sum(y[on]) / SIZE; return dw, db",
        "z := DOT(X, w) + b; on := y * z < 1; c := -y * on; dw := DOT(X.T, c) / SIZE; "
        "db := MEAN(c); return dw, db",
        "m := y * (DOT(X, w) + b); c := np.where(m < 1, -y, 0); dw := DOT(c, X) / SIZE; "
        "db := MEAN(c); return dw, db",
        "m := y * (DOT(X, w) + b); on := (m < 1).astype(float); c := on * y; "
        "dw := -np.mean(c[:, None] * X, axis=0); db := -MEAN(c); return dw, db",
        "dw = ZEROS; db = 0; for i in range(SIZE):;     m := y[i] * (DOT(X[i], w) + b); "
        "    if m < 1:;         dw -= y[i] * X[i];         db -= y[i]; return dw / SIZE, db / SIZE",
    ],
    "gd_step(w, grad, lr)": [
        "c := lr * grad; return w - c",
        "v := w - lr * grad; return v",
        "return w - grad * lr",
        "v = COPY(w); v -= lr * grad; return v",
    ],
    "gradient_descent(grad_fn, w0, lr, n_steps)": [
        "v = COPY(w0); for i in range(n_steps):;     g := grad_fn(v);     v = gd_step(v, g, lr); "
        "return v",
        "v = w0; for i in range(n_steps):;     g := grad_fn(v);     v = gd_step(v, g, lr); "
        "return v",
        "v = COPY(w0); for i in range(n_steps):;     g := grad_fn(v);     v = v - lr * g; return v",
        "v = COPY(w0); i = 0; while i < n_steps:;     v = gd_step(v, grad_fn(v), lr);     i += 1; "
        "return v",
    ],
}
HABITS = {
    "DOT": [r"(\1 @ \2)", r"np.dot(\1, \2)", r"\1.dot(\2)", r"np.matmul(\1, \2)"],
    "MEAN": [r"np.mean(\1)", r"\1.mean()", r"(np.sum(\1) / SIZE)", r"float(np.mean(\1))"],
    "COPY": [r"\1.copy()", r"np.array(\1, dtype=float)", r"np.copy(\1)", r"np.array(\1)"],
    "SIZE": ["len(y)", "X.shape[0]", "len(X)", "y.shape[0]", "y.size"],
    "ZEROS": ["np.zeros_like(w)", "np.zeros(len(w))", "np.zeros(w.shape)", "np.zeros(X.shape[1])"],
    "SOFTPLUS": ["np.log(1 + np.exp(-np.abs(z)))", "np.log1p(np.exp(-np.abs(z)))"],
    "EPS": ["1e-15", "1e-12", "1e-10", "1e-9", "1e-7"],
    "LIMIT": ["500", "700", "100", "50", "709"],
}
MISTAKES = [("MEAN", "np.sum"), (" / SIZE", ""), (" + b", ""), ("-z", "z"), ("1 - m", "m")]
NAMES = {
    "z": "z logits scores s linear Xw logit raw",
    "p": "p probs y_hat preds y_pred predictions prob sig",
    "e": "e exp_z ez denom exp_neg",
    "c": "c coef step tmp a factor val",
    "m": "margins m margin marg ms",
    "terms": "losses loss terms l per_row costs L",
    "err": "error errors diff residual err delta",
    "g": "grad gradient g dL grads",
    "on": "mask active violated idx indicator inside",
    "total": "total loss_sum acc result summed",
    "v": "weights w_new current theta new_w w_t",
    "i": "i _ k t j it",
    "dw": "dw grad_w d_w",
    "db": "db grad_b d_b",
}
COMMENTS = [
    "compute the {}|calculate {}|{}|get the {}|first the {}|now we need the {}|this is the {}",
    "loss|logits|gradient|result|mean|margins|update|predictions|average over the rows",
    "| for each row| as in the formula above| (vectorized)| from the lecture| to avoid overflow",
]
# Each sentence of a written answer is one phrase from each part.
SENTENCES = [
    "Since the samples are independent,|By independence|We assume i.i.d. data, so|First,|Note that",
    "the likelihood is|we can write the likelihood as|the joint probability equals|we get",
    r"$\prod_i p_i^{y_i} (1 - p_i)^{1 - y_i}$.|a product over all the examples.|"
    "the product of the Bernoulli probabilities.",
    "Taking the log|The logarithm|Applying ln to both sides|If we take logs, that|Then the log",
    "turns the product into a sum,|gives a sum of terms,|makes it a sum,|simplifies this,",
    "and the log is monotonic,|which is increasing,|and dividing by n changes nothing,|and so on,",
    "so maximizing the likelihood|hence maximum likelihood|therefore the MLE|thus the best fit",
    "is the same as minimizing the BCE.|minimizes the loss.|is equivalent to the smallest BCE.",
    "Using the chain rule,|By the chain rule|Differentiating,|With the quotient rule|Next",
    "the derivative is|we find|the terms cancel and leave|it follows that the slope is|we obtain",
    r"$\sigma(z) (1 - \sigma(z))$.|$p (1 - p)$.|$(p - y) x_j$.|the error times the input.",
    "So the update is|The update rule is therefore|Gradient descent then does|Finally we step by",
    r"$w \leftarrow w - \eta \nabla L$.|$w - \eta X^T (p - y) / n$.|minus the rate times that.",
]
QUESTIONS = {"likelihood": SENTENCES[:8], "update_rule": SENTENCES[8:]}


@dataclass(frozen=True)
class Work:
    """What one simulated student hands in."""

    code: dict[str, str]  # by exercise
    writing: dict[str, str]  # by question
    shuffle: int = 0  # if not 0, the seed by which the cells are reordered and lose their labels

    def notebook(self, released: bytes) -> bytes:
        saved = json.loads(filled_in(released, self.code))
        for cell in saved["cells"]:
            label = cell["metadata"].get("nbgrader", {}).get("grade_id")
            cell["source"] = self.writing.get(label, cell["source"])
        if self.shuffle:
            code = [cell for cell in saved["cells"] if cell["cell_type"] == "code"]
            random.Random(self.shuffle).shuffle(code)
            for index, cell in enumerate(saved["cells"]):
                moved = code.pop() if cell["cell_type"] == "code" else cell
                saved["cells"][index] = moved | {"metadata": {}, "id": f"cell-{index}"}
        return json.dumps(saved).encode()


def _zipf(rng: random.Random, choices: Sequence[T]) -> T:
    return rng.choices(choices, [rank**-1.3 for rank in range(1, len(choices) + 1)])[0]


def _comment(rng: random.Random) -> str:
    start, what, end = (_zipf(rng, part.split("|")) for part in COMMENTS)
    return f"# {start.format(what)}{end}"


def honest(rng: random.Random, bank: AnswerBank) -> Work:
    """Make one student's own work. One answer in ten is a right or wrong one of the author's."""
    habits = {name: _zipf(rng, ways) for name, ways in HABITS.items()}
    names = {role: _zipf(rng, pool.split()) for role, pool in NAMES.items()}
    naming, commenting = rng.choice([0.1, 0.6, 0.9]), rng.choice([0, 0, 0.1, 0.4])
    looping = rng.choice([0.0] * 6 + [0.7])
    mistake = _zipf(rng, MISTAKES) if rng.random() < 0.25 else ("", "")
    listed = bank.draw(rng, mistakes=3)
    code = {}
    for signature, forms in FORMS.items():
        form = forms[-1] if rng.random() < looping else _zipf(rng, forms)
        form = form.replace(*mistake) if rng.random() < 0.7 else form
        lines = [f"def {signature}:"]
        for step in _steps(rng, form, habits, naming):
            own = {role: name for role, name in names.items() if role not in _words(signature)}
            step = _renamed(step, own)
            indent = "    " + step.removesuffix(step.lstrip())
            lines += [indent + _comment(rng)] if rng.random() < commenting else []
            lines.append(f"    {step}")
        name = signature.partition("(")[0]
        code[name] = listed[name] if rng.random() < 0.1 else "\n".join(lines)
    writing = {
        question: " ".join(_zipf(rng, part.split("|")) for part in parts)
        for question, parts in QUESTIONS.items()
    }
    return Work(code, writing)


def _steps(rng: random.Random, form: str, habits: dict[str, str], naming: float) -> list[str]:
    for name, way in habits.items():
        arguments = r"\(([^(),]+), ([^(),]+)\)" if r"\2" in way else r"\((\w+)\)" * (r"\1" in way)
        form = re.sub(name + arguments, way, form)
    steps, in_place = [], dict[str, str]()
    for step in form.split("; "):
        name, is_optional, value = _renamed(step, in_place).partition(" := ")
        if is_optional and rng.random() > naming:
            in_place[name.strip()] = f"({value})"
        else:
            steps.append(f"{name} = {value}" if is_optional else name)
    return steps


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def _renamed(text: str, names: dict[str, str]) -> str:
    return re.sub(r"(?<![\w.])\w+\b(?!=)", lambda word: names.get(word[0], word[0]), text)


# Disguises, each of one answer's source.


def rename(source: str, rng: random.Random) -> str:
    """Give every parameter and variable a new name."""
    nodes = list(ast.walk(ast.parse(source)))
    own = {each.arg for each in nodes if isinstance(each, ast.arg)}
    own |= {e.id for e in nodes if isinstance(e, ast.Name) and isinstance(e.ctx, ast.Store)}
    own -= {signature.partition("(")[0] for signature in FORMS}
    stems = ["my", "val", "arr", "data", "tmp", "cur", "thing", "var", "out", "num"]
    fresh = rng.sample([f"{a}_{b}" for a in stems for b in stems], len(own))
    return _renamed(source, dict(zip(sorted(own), fresh, strict=True)))


def reformat(source: str, rng: random.Random) -> str:
    """Change the indent and the spaces, add blank lines, and break lines inside brackets."""
    text, depth, brackets, indent = "", 0, 0, rng.choice(["  ", "\t", "      "])
    for token in tokenize.generate_tokens(io.StringIO(source + "\n").readline):
        depth += (token.type == tokenize.INDENT) - (token.type == tokenize.DEDENT)
        if token.type in (tokenize.NEWLINE, tokenize.NL):
            text += "\n" * rng.randint(1, 2)
        elif token.string.strip():
            brackets += (token.string in "([{") - (token.string in ")]}")
            text += (indent * depth if text[-1:] in ("", "\n") else " ") + token.string
            text += "\n" if brackets and token.string == "," and rng.random() < 0.5 else ""
    return text


def recomment(source: str, rng: random.Random) -> str:
    """Take out the comments, and write new ones."""
    lines = [re.sub(r"\s*#[^'\"]*$", "", line) for line in source.split("\n")]
    ends = (f"  {_comment(rng)}" if rng.random() < 0.5 else "" for _ in lines)
    return "\n".join(line + end * ("\\" not in line) for line, end in zip(lines, ends, strict=True))


def pad(source: str, rng: random.Random) -> str:
    """Put dead code before about half of the statements, and add a function that nothing calls."""
    tree, lines = ast.parse(source), source.split("\n")
    places = set()
    for function in (each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef)):
        for each in ast.walk(function):
            if isinstance(each, ast.stmt) and each is not function and function.args.args:
                places.add((each.lineno - 1, each.col_offset, function.args.args[-1].arg))
    for line, column, argument in sorted(places, reverse=True):
        indent, number = lines[line][:column], rng.randint(2, 99)
        if (
            not indent.strip()
            and not lines[line][column:].startswith("elif")
            and rng.random() < 0.5
        ):
            dead = [
                f"unused{number} = {number}",
                f"spare = [{argument}] * {number}",
                f"if False: print({argument}, {number})",
                f"if {number} < 1: {argument} = None",
                f"for skip in range(0): print({number})",
                f"count{number} = 0; count{number} += 1",
                f"assert {argument} is not None",
                f"{argument} = {argument}",
            ]
            lines.insert(line, indent + rng.choice(dead))
    number = rng.randint(2, 99)
    return "\n".join([*lines, "", f"def helper{number}(a):", f"    return [a] * {number}"])


def split_returns(source: str, rng: random.Random) -> str:
    """Rewrite the live code: name each result before it is returned, and turn `<` around."""
    tree = ast.parse(source)
    for each in ast.walk(tree):
        if isinstance(each, ast.Compare) and [*map(type, each.ops)] == [ast.Lt]:
            each.left, each.comparators, each.ops = each.comparators[0], [each.left], [ast.Gt()]
    name = rng.choice(["answer", "final", "ret"])
    return re.sub(r"(?m)^( +)return (.+)", rf"\1{name} = \2\n\1return {name}", ast.unparse(tree))


ALL = (pad, rename, recomment, reformat)
DISGUISES: dict[str, Sequence[Callable[[str, random.Random], str]]] = {
    "none": (),
    "renaming": (rename,),
    "reformatting": (reformat,),
    "new comments": (recomment,),
    "reordered cells": (),
    "dead code": (pad,),
    "all five": ALL,
    "all five, and rewritten": (split_returns, *ALL),
}


def copy_of(work: Work, disguise: str, rng: random.Random) -> Work:
    code = dict(work.code)
    for step in DISGUISES[disguise]:
        code = {name: step(source, rng) for name, source in code.items()}
    is_reordered = disguise.startswith(("reordered", "all"))
    return replace(work, code=code, shuffle=rng.randint(1, 10**6) * is_reordered)


def simulate(
    bank: AnswerBank, count: int, seed: int, *, copies: int, copied: int = 9
) -> tuple[dict[str, Work], dict[frozenset[str], str]]:
    """Make a class, and give the disguise of each pair in which one copied from the other.

    A copier takes `copied` items: 9 is everything, and 7 or fewer are exercises alone.
    """
    rng = random.Random(seed)
    ids = [f"simulated{number:04}" for number in range(count)]
    works = {id: honest(rng, bank) for id in ids}
    involved = rng.sample(ids, 2 * copies)
    planted = {}
    for index, (source, copier) in enumerate(zip(involved[::2], involved[1::2], strict=True)):
        disguise = list(DISGUISES)[(seed + index) % len(DISGUISES)]
        copy, own = copy_of(works[source], disguise, rng), works[copier]
        if copied <= len(own.code):
            taken = {name: copy.code[name] for name in rng.sample(list(own.code), copied)}
            copy = replace(copy, code=own.code | taken, writing=own.writing)
        works[copier], planted[frozenset((source, copier))] = copy, disguise
    return works, planted
