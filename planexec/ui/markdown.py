"""A plan as HTML that can neither run nor fetch anything."""

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from planexec.plans.frontmatter import read_header

_SAFE_LINKS = ("https://", "http://", "mailto:")
_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}


class _Renderer(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Admit only links to the web. Any other stays as it was written."""
        return url.lower().startswith(_SAFE_LINKS)


def render_plan(plan: str) -> Markup:
    """Render a plan. Its HTML stays text, and an image becomes a link to it."""
    renderer = _Renderer("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("image")
    header = read_header(plan)
    tokens = renderer.parse(plan[header.length :])
    _draw_boxes(tokens)
    html = Markup(renderer.renderer.render(tokens, renderer.options, {}))
    if header.length and not header.provenance:  # some tools keep the steps there
        return Markup("<pre>{}</pre>").format(plan[: header.length]) + html
    return html


def _draw_boxes(tokens: list[Token]) -> None:
    # An item's text comes two tokens after its start, inside a paragraph.
    for item, inline in zip(tokens, tokens[2:], strict=False):
        if item.type == "list_item_open" and inline.children:
            text = inline.children[0]
            if text.type == "text" and text.content[:4] in _BOXES:
                text.content = _BOXES[text.content[:4]] + text.content[4:]
