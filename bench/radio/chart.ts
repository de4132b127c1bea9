export interface Bars {
  title: string;
  unit: string;
  limit: number;
  wilco: number;
  peer: { name: string; value: number };
}

const [WIDTH, LEFT, BAR, ROW, TOP] = [760, 250, 15, 62, 44];
const SCALE = 130;

/** Each bar is a multiple of the physical limit, so that unlike cases share one axis. */
export function chart(cases: Bars[]): string {
  const height = TOP + cases.length * ROW + 24;
  const text = (x: number, y: number, words: string, more = ""): string =>
    `<text x="${x}" y="${y}" ${more}>${words}</text>`;
  const rows = cases.flatMap(({ title, unit, limit, wilco, peer }, row) => {
    const y = TOP + row * ROW;
    const bar = (at: number, value: number, fill: string, label: string): string[] => {
      const width = Math.round((value / limit) * SCALE);
      const figure = `${unit === "s" ? value.toFixed(1) : value} ${unit}`;
      return [
        `<rect x="${LEFT}" y="${y + at}" width="${width}" height="${BAR}" fill="${fill}"/>`,
        text(LEFT - 8, y + at + 12, label, 'text-anchor="end"'),
        text(LEFT + width + 6, y + at + 12, figure),
      ];
    };
    return [
      text(12, y + 21, title, 'font-weight="bold"'),
      ...bar(0, wilco, "#1f5fa8", "Wilco"),
      ...bar(BAR + 4, peer.value, "#b4b4b4", peer.name),
    ];
  });
  const limitX = LEFT + SCALE;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="13">`,
    `<rect width="${WIDTH}" height="${height}" fill="#fff"/>`,
    text(12, 22, "Wilco (simulated) and the best peer at 9600 bit/s. Shorter is better.", 'font-size="15"'),
    ...rows,
    `<path d="M${limitX} ${TOP - 8}V${height - 34}" stroke="#000" stroke-dasharray="4 3"/>`,
    text(limitX, height - 16, "physical limit", 'text-anchor="middle"'),
    "</svg>\n",
  ].join("\n");
}
