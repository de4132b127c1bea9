import { SeededRandom } from "../../../src/sim/index.js";
import type { Load } from "./race.js";

const CALLSIGNS = ["ANVIL", "BADGER", "CINDER", "DAGGER", "EMBER", "FERRET", "GRANITE", "HERON"];
const ACTIVITIES = ["advancing", "static", "resupplying", "in contact", "withdrawing", "resting"];
const STORES = ["fuel can", "ration pack", "track link", "field cable", "stretcher", "water filter"];

/** Position and state reports of about 100 bytes, half JSON and half text, with subjects. */
export function reports(count: number, seed: number): Load[] {
  const random = new SeededRandom(seed);
  return Array.from({ length: count }, (_, at) => {
    const who = `${random.pick(CALLSIGNS)}${random.integer(10, 49)}`;
    const [east, north] = [random.integer(10_000, 99_999), random.integer(10_000, 99_999)];
    const time = new Date(Date.UTC(2026, 2, 12, 9, 0, 23 * at)).toISOString().slice(0, 19);
    const activity = random.pick(ACTIVITIES);
    const body = random.chance(0.5)
      ? JSON.stringify({ callsign: who, time, east, north, activity })
      : `${who} at ${time} is ${activity} in grid NK ${east} ${north}, ${random.integer(1, 14)} vehicles fit`;
    return { subject: `report/${who}`, body };
  });
}

/** Master-data statements of about 170 bytes, with subjects. */
export function statements(count: number, seed: number): Load[] {
  const random = new SeededRandom(seed);
  return Array.from({ length: count }, (_, at) => {
    const [part, holder, held] = [random.integer(1, 9_999_999), random.pick(CALLSIGNS), random.integer(0, 900)];
    const stamp = new Date(Date.UTC(2026, 2, 12, 9, 0, 31 * at)).toISOString();
    const values = `${part}, '${random.pick(STORES)}', '${holder}', ${held}, ${random.integer(0, 90)}, '${stamp}'`;
    const body = random.chance(0.5)
      ? `INSERT INTO holdings (part_no, description, holder, held, due_in, counted) VALUES (${values});`
      : `UPDATE holdings SET held = ${held}, counted = '${stamp}' WHERE part_no = ${part} AND holder = '${holder}';`;
    return { subject: "stock holdings", body };
  });
}
