"""The ratios as an SVG chart: one bar for each case, from the line where the best peer is."""

import math

from .measure import Result

ROW_HEIGHT = 18
TOP = 44
WIDTH = 720
LEVEL_X = 450  # where a ratio is 1
DOUBLING_WIDTH = 100
AXIS_RATIOS = (0.25, 0.5, 1, 2, 4)


def position(ratio: float) -> float:
    shown = min(max(ratio, AXIS_RATIOS[0]), AXIS_RATIOS[-1])
    return LEVEL_X + DOUBLING_WIDTH * math.log2(shown)


def text(x: float, y: float, anchor: str, content: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{content}</text>'


def ratio_chart(results: list[Result], title: str) -> str:
    ratios = {result.case.name: result.ratio for result in results if result.ratio}
    bottom = TOP + ROW_HEIGHT * len(ratios)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 10}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(WIDTH / 2, 16, "middle", title),
    ]
    for mark in AXIS_RATIOS:
        colour = "#333" if mark == 1 else "#ddd"
        parts.append(f'<path d="M{position(mark):.0f} {TOP - 4}V{bottom}" stroke="{colour}"/>')
        parts.append(text(position(mark), TOP - 8, "middle", f"{mark:g}"))
    for row, (name, ratio) in enumerate(ratios.items()):
        y, end, is_ahead = TOP + ROW_HEIGHT * row, position(ratio), ratio >= 1
        parts += [
            text(200, y + 12, "end", name),
            f'<rect x="{min(end, LEVEL_X):.0f}" y="{y + 2}" width="{abs(end - LEVEL_X):.0f}" '
            f'height="12" fill="{"#2b6cb0" if is_ahead else "#dd6b20"}"/>',
            text(
                end + (4 if is_ahead else -4),
                y + 12,
                "start" if is_ahead else "end",
                f"{ratio:.2f}",
            ),
        ]
    return "\n".join([*parts, "</svg>\n"])
