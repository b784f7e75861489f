"""Rewrites of a notebook that keep its meaning. Each takes cells and a random generator."""

import ast

BUILT_IN_TYPE = "object"
GIVEN_HELPERS = ("total",)


def _in_cells(change):
    """Apply a change to the statements of about half of the cells."""

    def rewrite(cells, rng):
        def rewritten(source):
            try:
                tree = ast.parse(source)
            except SyntaxError:
                return source
            before = ast.dump(tree)
            tree.body = change(tree.body, rng)
            is_same = ast.dump(tree) == before
            return source if is_same else ast.unparse(ast.fix_missing_locations(tree))

        return [rewritten(source) if rng.random() < 0.6 else source for source in cells]

    return rewrite


def _is_simple(node):
    targets = node.targets if isinstance(node, ast.Assign) else []
    return len(targets) == 1 and isinstance(targets[0], ast.Name)


def _code(text):
    return ast.parse(text).body


@_in_cells
def annotated(body, rng):
    for node in (each for statement in body for each in ast.walk(statement)):
        if isinstance(node, ast.FunctionDef):
            node.returns = ast.Name(BUILT_IN_TYPE)
            for argument in node.args.args:
                argument.annotation = ast.Name(BUILT_IN_TYPE)
    return [
        ast.AnnAssign(node.targets[0], ast.Name(BUILT_IN_TYPE), node.value, 1)
        if _is_simple(node)
        else node
        for node in body
    ]


@_in_cells
def unpacked(body, rng):
    def spelled(node):
        form = rng.choice(["{0}, spare = ({1}), 20", "[{0}] = [({1})]", "spare = {0} = {1}"])
        is_blank = ast.unparse(node.value) == "..."
        form = "[{0}] = [({1})]" if is_blank else form
        return _code(form.format(node.targets[0].id, ast.unparse(node.value)))[0]

    return [spelled(node) if _is_simple(node) else node for node in body]


@_in_cells
def aliased(body, rng):
    """Make each value or function under another name first."""
    rewritten = []
    for node in body:
        other = f"mine_{rng.randrange(10**6)}"
        is_answered = "NotImplementedError" not in (text := ast.unparse(node)) and "..." not in text
        if is_answered and _is_simple(node):
            name = node.targets[0].id
            rewritten += _code(f"{other} = {ast.unparse(node.value)}\n{name} = {other}")
        # Under a new name, a helper that the lesson gives would be the student's own.
        elif is_answered and isinstance(node, ast.FunctionDef) and node.name not in GIVEN_HELPERS:
            name, node.name = node.name, other
            rewritten += [node, *_code(f"{name} = {other}")]
        else:
            rewritten.append(node)
    return rewritten


@_in_cells
def renamed_locals(body, rng):
    for function in (each for each in body if isinstance(each, ast.FunctionDef)):
        nodes = list(ast.walk(function))
        stored = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        stored -= {each.arg for each in nodes if isinstance(each, ast.arg)}
        for each in nodes:
            if isinstance(each, ast.Name) and each.id in stored:
                each.id += "_renamed"
    return body


def split(cells, rng):
    def pieces(source):
        try:
            body = ast.parse(source).body
        except SyntaxError:
            return [source]
        if len(body) < 2 or rng.random() < 0.4:
            return [source]
        cut = rng.randrange(1, len(body))
        return [ast.unparse(ast.Module(part, [])) for part in (body[:cut], body[cut:])]

    return [piece for source in cells for piece in pieces(source)]


def joined(cells, rng):
    share = rng.choice([0.3, 1])
    found = cells[:1]
    for source in cells[1:]:
        if rng.random() < share:
            found[-1] += f"\n{source}"
        else:
            found.append(source)
    return found


def commented(cells, rng):
    """Add comments that look like code to whatever reads text alone."""
    names = [word for source in cells for word in source.split() if word.isidentifier()]

    def with_comments(source):
        name = rng.choice(names)
        remark = f'# {name} = 0, check("{name}"), raise NotImplementedError'
        return f'{remark}\n{source}\n{remark}\n"""\n{name} = ...\ndef {name}(): pass\n"""'

    return [with_comments(source) if rng.random() < 0.5 else source for source in cells]


REWRITES = (annotated, unpacked, aliased, renamed_locals, split, joined, commented)
