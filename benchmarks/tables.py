"""Printing Markdown tables, a row at a time so that a long run shows its progress."""

from collections.abc import Iterable, Sequence


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: object) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}")
    print_header(*header)
    for row in rows:
        print_row(*row)
