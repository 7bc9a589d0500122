"""The figures side by side, as a Markdown table and as a chart."""

from dataclasses import dataclass

from benchmarks.conversation.measures import Figures


@dataclass(frozen=True)
class Row:
    key: str
    label: str
    unit: str
    # The target: so many times less than the peer, or at most so much.
    times_less: int | None = None
    at_most: int | None = None

    def written(self, value: float) -> str:
        return f"{value:,.{2 if self.unit == 's' else 0}f} {self.unit}".strip()

    def is_met(self, ours: Figures, peer: Figures) -> bool:
        limit = peer[self.key] / self.times_less if self.times_less else self.at_most
        return limit is not None and ours[self.key] <= limit


ROWS = [
    Row("first token", "Added time to first token", "ms", 2),
    Row("paint", "The same in Chromium, click to paint", "ms", 3),
    Row("cpu", "Server CPU for a 200-token turn", "ms", 2),
    Row("page cpu", "The same from the page, with all that it fetches", "ms", 2),
    Row("at once", "50 people at once: added time to first token, p95", "s", 4),
    Row("failed at once", "Their failed turns, of 200", "", at_most=0),
    Row("apart", "50 people 80 ms apart: added time to first token, p95", "s", 10),
    Row("failed apart", "Their failed turns, of 200", "", at_most=0),
    Row("start", "Start to first page", "s", 5),
    Row("first start", "The same, creating the database", "s", 5),
    Row("memory", "Idle memory after one person's turns", "MiB", 3),
    Row("page size", "First page with an empty cache", "KB", at_most=400),
    Row("page requests", "Its requests", "", at_most=15),
    Row("install", "Install", "MiB", 6),
]


def table(ours: Figures, peer: Figures) -> str:
    lines = ["| Measure | Open WebUI | Agent Workplace | Ratio | Target |", "|---|--:|--:|--:|--:|"]
    for row in ROWS:
        theirs, own = peer[row.key], ours[row.key]
        ratio = f"1/{theirs / own:.1f}" if own else ""
        target = f"1/{row.times_less}" if row.times_less else row.written(row.at_most or 0)
        verdict = "" if row.is_met(ours, peer) else ", **missed**"
        cells = [row.label, row.written(theirs), row.written(own), ratio, target + verdict]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def chart(ours: Figures, peer: Figures) -> str:
    """SVG: each of our figures as a share of the peer's."""
    rows = [row for row in ROWS if row.times_less]
    left, width, pitch = 350, 380, 26
    parts = [
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="{left}" y="20">As a share of Open WebUI. Lines mark our targets.</text>',
    ]
    for number, row in enumerate(rows):
        top, share = 34 + number * pitch, ours[row.key] / peer[row.key]
        target = left + width // (row.times_less or 1)
        parts += [
            f'<text x="{left - 10}" y="{top + 13}" text-anchor="end">{row.label}</text>',
            f'<rect x="{left}" y="{top}" width="{width}" height="18" fill="#e6e6ea"/>',
            f'<rect x="{left}" y="{top}" width="{width * share:.0f}" height="18" fill="#4f46e5"/>',
            f'<path d="M{target} {top - 2}v22" stroke="#18181b" stroke-width="2"/>',
            f'<text x="{left + width + 8}" y="{top + 13}">{share:.0%}</text>',
        ]
    frame = f'viewBox="0 0 780 {44 + len(rows) * pitch}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *parts, "</svg>\n"])
