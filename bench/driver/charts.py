"""Charts, as inline SVG. page.css has their colours."""

import math
from html import escape

from .results import Case, Section
from .table import extent, label, number

_ROW = 22
_GAP = 28
_LETTER = 7  # About the width of one, in a wide font.


def _svg(width: int, height: int, title: str, shapes: list[str]) -> str:
    opening = f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{escape(title)}">'
    return "".join([opening, *shapes, "</svg>"])


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y + 4:.1f}" class="{style}">{escape(text)}</text>'


def _line(x1: float, y1: float, x2: float, y2: float, style: str) -> str:
    return f'<line x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}" class="{style}"/>'


def ticks(low: float, high: float) -> list[float]:
    """Round values for a logarithmic axis that holds low, high and 1, with room around 1."""
    low, high = min(low, 0.5), max(high, 2)
    steps = (1, 2, 5) if high / low < 1000 else (1,)
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    values = [step * 10.0**decade for decade in decades for step in steps]
    first = max((value for value in values if value <= low), default=low)
    last = min((value for value in values if value >= high), default=high)
    return [value for value in values if first <= value <= last]


def ratio_chart(section: Section, peer: str) -> str:
    """For each case, the median ratio as a dot on a line from the lowest to the highest."""
    ratios = [(case, r) for case in section.cases if (r := case.ratio(peer)) and r.low > 0]
    if not ratios:
        return ""
    title = f"{section.subjects()[0]} / {peer}"
    longest = max(len(title), *(len(label(case)) for case, _ in ratios))
    left, right, width = min(_GAP + longest * _LETTER, 560), 880, 960
    axis = ticks(min(r.low for _, r in ratios), max(r.high for _, r in ratios))
    bottom = _ROW * (len(ratios) + 1)

    def x(value: float) -> float:
        return left + (right - left) * math.log(value / axis[0]) / math.log(axis[-1] / axis[0])

    shapes = [_text(left - _GAP, _ROW / 2, title, "end strong")]
    for tick in axis:
        shapes.append(_line(x(tick), _ROW, x(tick), bottom, "parity" if tick == 1 else "grid"))
        shapes.append(_text(x(tick), _ROW / 2, f"{tick:g}", "middle faint"))
    for row, (case, ratio) in enumerate(ratios):
        y = _ROW * (row + 1.5)
        ahead = ratio.median >= 1 if case.higher_is_better else ratio.median <= 1
        style = "ahead" if ahead else "behind"
        shapes += [
            _text(left - _GAP, y, label(case), "end"),
            _line(x(ratio.low), y, x(ratio.high), y, f"range {style}"),
            f'<circle cx="{x(ratio.median):.1f}" cy="{y}" r="4.5" class="{style}">'
            f"<title>{extent(ratio)}</title></circle>",
            _text(width - 10, y, number(ratio.median), "end"),
        ]
    return _svg(width, bottom + 4, title, shapes)


def bar_chart(case: Case) -> str:
    """A bar from zero for each subject, the best first, with its spread if it has one."""
    figures = [(name, figure) for name in case.samples if (figure := case.figure(name))]
    figures.sort(key=lambda each: each[1].median, reverse=case.higher_is_better)
    left, span, width, row_height = 130, 260, 460, 18
    scale = span / max([1e-9, *(figure.high for _, figure in figures)])
    shapes = []
    for row, (name, figure) in enumerate(figures):
        y = row_height * (row + 0.5)
        style = "ours" if name.startswith("weft") else "theirs"
        low, middle, high = (max(v, 0) * scale for v in (figure.low, figure.median, figure.high))
        shapes += [
            _text(left - 8, y, name, "end"),
            f'<rect x="{left}" y="{y - 6}" width="{middle:.1f}" height="12" class="{style}"/>',
            _line(left + low, y, left + high, y, "parity"),
            _text(left + high + 6, y, number(figure.median)),
        ]
    return _svg(width, row_height * len(figures), case.name, shapes)
