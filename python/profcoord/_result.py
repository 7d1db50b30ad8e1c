"""What a profile leaves."""

from __future__ import annotations

import html
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from profcoord._tables import Run


class Result:
    """A run's folder. In a notebook it shows its page."""

    def __init__(self, path: Path | None = None, summary: dict[str, Any] | None = None) -> None:
        self.path = path
        """None if profiling failed, or if the run is on another machine."""
        self.summary = summary or {}
        """As summary.json, once the run has finished."""

    @classmethod
    def read(cls, path: Path) -> Result:
        return cls(path, json.loads((path / "summary.json").read_text(encoding="utf-8")))

    @property
    def findings(self) -> list[dict[str, Any]]:
        return list(self.summary.get("findings", []))

    def load(self, **selectors: Any) -> Run:
        """See profcoord.load()."""
        from profcoord import Error, load

        if not self.path:
            raise Error("there is no run on this machine")
        return load(self.path, **selectors)

    def __repr__(self) -> str:
        if not self.summary:
            return "<profcoord: no finished run>"
        place = self.path or f"{self.summary['host']}:{self.summary['path']}"
        findings = (
            "\n   ".join([f"{n}. {f['kind']}: {f['message']}", *filter(None, [f.get("advice")])])
            for n, f in enumerate(self.findings, 1)
        )
        return "\n".join([f"{place}: {self.summary['seconds']:.1f} s", *findings])

    def _repr_html_(self) -> str | None:
        if not (self.path and self.summary):
            return None
        page = html.escape((self.path / "report.html").read_text(encoding="utf-8"))
        style = "width:100%;height:860px;border:0"
        # IPython scolds text that starts with an iframe.
        return (
            f'<div><iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe></div>'
        )
