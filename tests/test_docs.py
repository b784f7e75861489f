import inspect
import re

import pytest

from autograder import checks
from autograder.checks import strategies
from autograder.cli.base import commands
from tests.support import ROOT, run

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]


GUIDE = (ROOT / "docs/authoring.md").read_text()
NOTEBOOK = re.search(r"^````markdown\n(.*?)^````$", GUIDE, re.MULTILINE | re.DOTALL)[1]


@pytest.mark.course
def test_the_guides_examples_pass_their_audit(course):
    rest = GUIDE.partition(NOTEBOOK)[2].partition("\n## Recipes\n")[0]
    cells = re.findall(r"^```python tags=.*?^```\n", rest, re.MULTILINE | re.DOTALL)
    assert len(cells) == 2
    run(course, "new", "huber", "--notebook")
    (course / "reference/huber/source.ipynb").unlink()
    (course / "reference/huber/source.md").write_text("\n".join([NOTEBOOK, *cells]))
    told = run(course, "audit", "huber")
    assert "add up to 10: 8 checked, 2 written" in told
    assert "1 right alternatives" in told


def test_the_guide_and_its_notebook_stay_short():
    code = "".join(re.findall(r"^```python.*?\n(.*?)^```$", NOTEBOOK, re.MULTILINE | re.DOTALL))
    assert len(code.splitlines()) < 60
    assert len(GUIDE.splitlines()) <= 561


def test_the_reference_gives_every_public_function_with_its_signature():
    public = set()
    for module in (checks, strategies):
        for name in set(module.__all__) - {"strategies"}:
            parameters = inspect.signature(getattr(module, name)).parameters.values()
            bare = [each.replace(annotation=each.empty) for each in parameters]
            public.add(f"{name}{inspect.Signature(bare)}")
    listed = re.findall(r"^\| `(\w+\(.*?\))` \|", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert set(listed) == public


def test_links_and_commands_exist():
    for page in PAGES:
        text = page.read_text()
        for target in re.findall(r"\]\(([\w./-]+)[#)]", text):
            assert (page.parent / target).exists(), (page, target)
        for name, rest in re.findall(
            r"(?:^|`)autograder ([a-z][a-z-]*)([^`#\n]*)", text, re.MULTILINE
        ):
            known = {option for each in commands.commands[name].params for option in each.opts}
            assert set(re.findall(r"--[\w-]+", rest)) <= known, (page, name)


def test_the_architecture_names_only_modules_that_exist():
    text = (ROOT / "docs/architecture.md").read_text()
    paths = set(re.findall(r"`(\w+/[\w/]*(?:\.py)?)`", text)) - {"assignments/", "reference/"}
    assert len(paths) > 30
    homes = {each: ROOT if each.startswith("tests/") else ROOT / "autograder" for each in paths}
    assert [each for each in paths - {"autograder/"} if not (homes[each] / each).exists()] == []
