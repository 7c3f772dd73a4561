"""MkDocs hooks for the manual."""

import re


def on_page_content(html: str, **_: object) -> str:
    """Drop the backslash that GitHub needs before a bar in a table's code, and that Python-Markdown keeps."""
    return re.sub(r"(?s)<table>.*?</table>", lambda table: table[0].replace(r"\|", "|"), html)
