"""Who may have copied: the list, and each pair side by side."""

from autograder.reports.similar import Similarities, cluster_names, pair_html, pairs_page
from autograder.web.base import Page
from autograder.web.pages import MAX_REASON_CHARACTERS
from autograder.workflow import similar


class Pairs(Page):
    """The list. Comparing takes seconds, so it is done once, and again when a TA asks."""

    async def found(self, assignment_id: str, *, again: bool = False) -> Similarities:
        course, steps = await self.course(), self.site.steps
        course.require(assignment_id)
        if again or assignment_id not in steps.comparisons:
            await steps.compare(assignment_id)
        return await self.call(similar.with_decisions, course, steps.comparisons[assignment_id])

    async def get(self, assignment_id: str) -> None:
        found = await self.found(assignment_id)
        clusters = cluster_names(found.open)
        self.show("similar", assignment=assignment_id, found=found, clusters=clusters)

    async def post(self, assignment_id: str) -> None:
        await self.found(assignment_id, again=True)
        self.redirect(self.url("assignments", assignment_id, "similar"), status=303)


class Pair(Pairs):
    """One pair's evidence, with the form to note or dismiss it."""

    @property
    def names(self) -> tuple[str, str]:
        return self.get_query_argument("a", strip=False), self.get_query_argument("b", strip=False)

    async def get(self, assignment_id: str) -> None:
        found = await self.found(assignment_id)
        listed = found.find(self.names)
        if self.get_query_argument("download", ""):
            page = await self.call(pairs_page, found, [listed])
            return self.offer_file(f"{assignment_id}-{'-'.join(self.names)}.html", page.encode())
        evidence = await self.call(pair_html, found, listed)
        self.show("pair", assignment=assignment_id, listed=listed, evidence=evidence)

    async def post(self, assignment_id: str) -> None:
        found, choice = await self.found(assignment_id), self.get_body_argument("choice", "")
        await self.call(
            similar.decide,
            self.site.course,
            found,
            self.names,
            dismissed=choice == "dismiss" if choice else None,
            note=self.get_body_argument("note", "")[:MAX_REASON_CHARACTERS],
            by=self.user.name,
        )
        self.redirect(self.url("assignments", assignment_id, "similar"), status=303)
