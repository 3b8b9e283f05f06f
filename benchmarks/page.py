"""Keeps the figures in `docs/performance.md`."""

from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def rewrite(subject: str, figures: str, page: Path = PAGE) -> None:
    """Replace what lies between a subject's markers. A subject that has none gets a section at the end."""
    text, start, end = page.read_text("utf-8"), f"<!-- figures: {subject} -->", f"<!-- end: {subject} -->"
    if start not in text:
        text += f"\n## `{subject}`\n\n{start}\n{end}\n"
    page.write_text(f"{text[: text.index(start)]}{start}\n\n{figures}\n\n{text[text.index(end) :]}", "utf-8")
