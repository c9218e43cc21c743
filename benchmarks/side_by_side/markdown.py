"""Results go to stdout as Markdown."""

from collections.abc import Iterable, Sequence


def section(title: str, note: str) -> None:
    print(f"\n## {title}\n\n{note}\n", flush=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


def times(ratio: float) -> str:
    return f"{ratio:.2f}×"
