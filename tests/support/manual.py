"""The manual's pages, their examples and their links."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS = ("a data set", "a download", "a GPU", "a long time", "a cluster", "a Jetson")

_BLOCK = re.compile(
    r"^(?:<!-- not run: needs (?P<needs>[^\n]*) -->\n+)?```(?P<language>\w*)\n(?P<code>.*?)^```$", re.M | re.S
)


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    code: str
    needs: str | None  # why it is not run

    @property
    def runs(self):
        return self.language in ("sh", "python") and not self.needs


def blocks(page):
    text = page.read_text("utf-8")
    return [
        Block(f"{page.name}:{len(text[: found.start('code')].splitlines())}", **found.groupdict())
        for found in _BLOCK.finditer(text)
    ]


def prose(page):
    return _BLOCK.sub("", page.read_text("utf-8"))


def links(page):
    """The targets inside the repository, as (file, anchor)."""
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    local = [target.partition("#") for target in targets if "://" not in target]
    return [(page.parent / path if path else page, anchor) for path, _, anchor in local]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)$", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
