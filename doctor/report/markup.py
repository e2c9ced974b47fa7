"""HTML built from parts, so that outside text is escaped exactly once."""

from html import escape

from doctor.text import clean


class Html(str):
    """Text that is already markup, and is not escaped again."""


def tag(element: str, *children: str | None, **attributes: str) -> Html:
    """`element` is a name and its classes, as in `td.fail`."""
    name, *classes = element.split(".")
    attributes |= {"class": " ".join(classes)} if classes else {}
    written = "".join(f' {key}="{escape(clean(value))}"' for key, value in attributes.items())
    inside = "".join(child if isinstance(child, Html) else escape(clean(child)) for child in children if child)
    return Html(f"<{name}{written}>{inside}</{name}>")
