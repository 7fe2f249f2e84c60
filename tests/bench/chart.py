"""chart.py <docs/performance.md >docs/performance.svg: draws the rates of the first table, as shares of no sandbox."""
import sys

table = sys.stdin.read().split("### The namespace driver\n\n")[1].split("\n\n")[0]
rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]
loads = [row for row in rows[2:] if "/s" in row[0]]
pasta, ours = rows[0].index("pasta"), rows[0].index("pvisor")


def rate(cell):
    return 0 if cell == "stalls" else float(cell.split()[0].replace(",", ""))


widest = max(rate(cell) / rate(row[1]) for row in loads for cell in row[pasta:ours + 1])
print(f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{40 + 50 * len(loads)}" font-family="sans-serif" '
      'font-size="13"><rect width="100%" height="100%" fill="white"/>'
      '<text x="220" y="20" font-weight="bold">Rate as a share of no sandbox (longer is better)</text>')
for place, row in enumerate(loads):
    top = 36 + 50 * place
    print(f'<text x="210" y="{top + 22}" text-anchor="end">{row[0].replace(", Gbit/s", "")}</text>')
    bars = [("pvisor", rate(row[ours]), "#1f6feb"), ("the faster pasta", max(map(rate, row[pasta:ours])), "#9aa4af")]
    for line, (name, value, colour) in enumerate(bars):
        share, y = value / rate(row[1]), top + 19 * line
        width, label = share / widest * 350, f"{share:.0%} {name}" if value else "pasta stalls"
        print(f'<rect x="220" y="{y}" width="{width:.0f}" height="17" fill="{colour}"/>'
              f'<text x="{226 + width:.0f}" y="{y + 13}">{label}</text>')
print("</svg>")
