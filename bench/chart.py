"""A bar chart of speeds, as SVG."""

from html import escape

LABEL_WIDTH, BAR_WIDTH, ROW_HEIGHT, TOP = 50, 560, 18, 44


def speed_chart(title: str, speeds: dict[str, float]) -> str:
    """One bar for each query, with lines at 1x and 2x."""
    unit, bottom = BAR_WIDTH / max(2, *speeds.values()), TOP + ROW_HEIGHT * len(speeds)
    shapes = [f'<text x="8" y="18" font-weight="bold">{escape(title)}</text>']
    for row, (name, speed) in enumerate(speeds.items()):
        y, width = TOP + row * ROW_HEIGHT, speed * unit
        shapes.append(f'<text x="8" y="{y + 11}">{escape(name)}</text>')
        shapes.append(f'<rect x="{LABEL_WIDTH}" y="{y}" width="{width:.0f}" height="13" fill="#3b7dd8"/>')
        shapes.append(f'<text x="{LABEL_WIDTH + width + 5:.0f}" y="{y + 11}">{speed:.1f}x</text>')
    for speed in (1, 2):
        x = LABEL_WIDTH + speed * unit
        shapes.append(f'<path d="M{x:.0f} {TOP - 4}V{bottom}" stroke="#222" stroke-dasharray="2"/>')
        shapes.append(f'<text x="{x:.0f}" y="{TOP - 8}" text-anchor="middle">{speed}x</text>')
    size = f'width="{LABEL_WIDTH + BAR_WIDTH + 50}" height="{bottom + 6}"'
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([svg, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])
