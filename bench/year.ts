import { DAY, HOUR } from "../src/sim/index.js";
import { auditOf, contentsOf, routine } from "../test/rigs/sim/routine.js";

const DAYS = 365;
const REPORTED = [30, 90, 180, 270, DAYS];

/** A simulated year of steady work on stores of 4 MiB. */
export async function benchYear(): Promise<void> {
  const { hq, alpha, counts, day, idleUse } = routine({ maxStoreBytes: 4 * 2 ** 20 });
  const rows: Record<string, number | string>[] = [];
  async function report(after: string): Promise<void> {
    const row: (typeof rows)[number] = { after, idle: `${(100 * (await idleUse(DAY))).toFixed(2)}%` };
    for (const station of [hq, alpha]) {
      const { usedBytes, maxBytes } = (await station.call("info", {})).store;
      row[`${station.name} used`] = `${((100 * usedBytes) / maxBytes).toFixed(1)}%`;
      row[`${station.name} records`] = contentsOf(station).records;
    }
    rows.push(row);
  }
  for (let days = 1; days <= DAYS; days++) {
    await day();
    if (REPORTED.includes(days)) await report(`${days} days`);
  }
  alpha.consume({ topic: "unconsumed" });
  await hq.time.runFor(HOUR);
  await report("consuming what waited");
  console.table(rows);
  console.log({
    ...counts,
    inconsistentTables: [hq, alpha].flatMap(auditOf),
    warnings: [...hq.warnings, ...alpha.warnings],
  });
}
