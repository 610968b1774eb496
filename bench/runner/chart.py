"""The ratios as an SVG chart: one bar for each case, from the line where the best peer is."""

import math

ROW_HEIGHT = 18
TOP = 44
WIDTH = 760
LEVEL_X = 560  # where a ratio is 1
DOUBLING_WIDTH = 50
AXIS_RATIOS = (1 / 64, 1 / 16, 1 / 4, 1 / 2, 1, 2, 4, 8)


def position(ratio: float) -> float:
    shown = min(max(ratio, AXIS_RATIOS[0]), AXIS_RATIOS[-1])
    return LEVEL_X + DOUBLING_WIDTH * math.log2(shown)


def text(x: float, y: float, anchor: str, content: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{content}</text>'


def ratio_chart(ratios: dict[str, float], threads: int) -> str:
    title = f"The best peer's time over stridegen's (threads: {threads})"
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
        label = f"{mark:g}" if mark >= 1 else f"1/{1 / mark:g}"
        parts.append(text(position(mark), TOP - 8, "middle", label))
    for row, (name, ratio) in enumerate(ratios.items()):
        y, end, is_ahead = TOP + ROW_HEIGHT * row, position(ratio), ratio >= 1
        parts += [
            text(220, y + 12, "end", name),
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
