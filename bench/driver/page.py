"""One self-contained HTML page: no script, and nothing fetched."""

from collections.abc import Iterable
from html import escape
from pathlib import Path

from . import charts, table
from .results import Case, Results, Section

_HOW_TO_READ = (
    "Subjects take turns, each in a fresh process. A ratio is weft's figure over a peer's in the "
    "same round, so under 1 means that weft took less. A dot is the median of the rounds, and its "
    "line runs from the lowest to the highest; green means that weft is ahead."
)


def render(results: Results) -> str:
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    links = (f'<a href="#s{i}">{escape(s.title)}</a>' for i, s in enumerate(results.sections))
    facts = (f"<dt>{escape(k)}</dt><dd>{escape(v)}</dd>" for k, v in results.machine.items())
    measured = any(target.value for target in results.targets)
    return "\n".join([
        '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>weft benchmarks</title><style>{style}</style></head><body>",
        f"<h1>weft benchmarks{' (quick run)' if results.quick else ''}</h1>",
        f"<dl><dt>Started</dt><dd>{escape(results.started)}</dd>{''.join(facts)}</dl>",
        _list(results.errors, "errors"),
        _list(results.notices, "notices"),
        f"<nav>{''.join(links)}</nav>",
        f"<h2>Targets</h2><p>{table.tally(results.targets)}. {_HOW_TO_READ}</p>",
        _table(table.target_rows(results.targets)) if measured else "",
        *(_section(section, f"s{i}") for i, section in enumerate(results.sections)),
        "</body></html>\n",
    ])


def _list(items: Iterable[str], style: str) -> str:
    entries = "".join(f"<li>{escape(item)}</li>" for item in items)
    return f'<ul class="{style}">{entries}</ul>' if entries else ""


def _table(rows: table.Rows) -> str:
    def cell(text: str) -> str:
        style = f' class="{text}"' if text in ("met", "missed") else ""
        return f"<td{style}>{escape(text)}</td>"

    heading = "".join(f"<th>{escape(text)}</th>" for text in rows[0])
    body = "".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in rows[1:])
    return f'<div class="scroll"><table><tr>{heading}</tr>{body}</table></div>'


def _section(section: Section, anchor: str) -> str:
    parts = [f'<h2 id="{anchor}">{escape(section.title)}</h2><p>{escape(section.about)}</p>']
    if section.paired:
        drawn = (charts.ratio_chart(section, peer) for peer in section.peers())
        parts += [f'<div class="scroll wide">{chart}</div>' for chart in drawn if chart]
        parts.append(_table(table.section_rows(section)))
    else:
        parts.append(f'<div class="cards">{"".join(map(_card, section.cases))}</div>')
    parts.append(_list(table.gaps(section), "notices"))
    parts += [_counters(case) for case in section.cases if section.paired and case.counters]
    return "".join(parts)


def _card(case: Case) -> str:
    unit = f"{case.unit}, {'more' if case.higher_is_better else 'less'} is better"
    caption = f"<figcaption>{escape(table.label(case))} <span>{escape(unit)}</span></figcaption>"
    return f"<figure>{caption}{charts.bar_chart(case)}{_counters(case)}</figure>"


def _counters(case: Case) -> str:
    names = sorted({name for counters in case.counters.values() for name in counters})
    if not names:
        return ""
    rows = [["", *names]]
    for subject, counters in case.counters.items():
        rows.append([subject, *(table.number(counters[n]) if n in counters else "" for n in names)])
    return f"<details><summary>Counters of {escape(case.name)}</summary>{_table(rows)}</details>"
