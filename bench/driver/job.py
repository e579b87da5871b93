"""The unit that --filter chooses and that progress counts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from .results import Case, Results, Section


@dataclass(frozen=True)
class Run:
    """What a job works with."""

    programs: Mapping[str, Path]  # Those that could be built.
    rounds: int
    quick: bool
    results: Results

    def add(self, heading: Section, case: Case) -> None:
        sections = self.results.sections
        if not sections or sections[-1].name != heading.name:
            sections.append(replace(heading, cases=[]))
        sections[-1].cases.append(case)


@dataclass(frozen=True)
class Job:
    name: str
    programs: tuple[str, ...]  # As build.py names them.
    perform: Callable[[Run], None]  # Raises BenchError if weft fails.
