"""A browser."""

from tests.support.browser import browser, page, refusals

__all__ = ["browser", "page", "refusals"]
