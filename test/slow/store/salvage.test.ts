import { expect, test } from "vitest";
import { audit } from "../../../src/engine/recovery/audit.js";
import { rebuildRecords } from "../../../src/engine/recovery/rebuild.js";
import { TABLES } from "../../../src/engine/recovery/tables.js";
import { Bundler } from "../../../src/engine/storage/bundles.js";
import type { SeededRandom, Station } from "../../../src/sim/index.js";
import { exercise } from "../../rigs/exercise/exercise.js";
import { forSeeds, timeout, trace } from "../../rigs/seeds/seeds.js";
import { Destroyed } from "./destroyed.js";
import { finish, remainsOf } from "../../rigs/sim/remains.js";
import { PREFIXES } from "../../rigs/sim/prefixes.js";

const disagreeing = ({ store, fill }: Station) => finish(audit(remainsOf(store.snapshot()), fill.station));

test("the tables of a store that was never damaged agree at any moment", { timeout }, async () => {
  await forSeeds(8, async (seed) => {
    const found: string[] = [];
    const damage = (station: Station) => void found.push(...disagreeing(station));
    await exercise({ seed, mishaps: seed % 2 ? [] : ["restore", "clone", "wipe"], relayed: seed % 3 === 0, damage });
    return found;
  });
});

/** Scattered records, a run of them as on one page, or whole tables. */
function choose(keys: string[], random: SeededRandom): string[] {
  const start = random.integer(0, keys.length);
  const share = random.pick([0.03, 0.15, 0.5]);
  const tables = Object.values<string>(PREFIXES).filter(() => random.chance(0.2));
  return random.pick([
    keys.filter(() => random.chance(share)),
    keys.slice(start, start + random.integer(1, 30)),
    keys.filter((key) => tables.includes(key[0]!)),
  ]);
}

test.for([
  ["any record but a received stream's own", true],
  ["any record", false],
] as const)("a store that loses %s is salvaged, and the net settles", { timeout }, async ([, sparesStreams]) => {
  let lostInAll = 0;
  const check = async (seed: number) => {
    const complaints: string[] = [];
    const destroyed = new Destroyed();
    const stations = new Set<Station>();
    const damage = (station: Station, random: SeededRandom) => {
      const { number, contents } = station.backup();
      const keys = [...contents.keys()].sort().filter((key) => !sparesStreams || key[0] !== PREFIXES.inStreams);
      const lost = new Set(choose(keys, random));
      trace?.(`${station.label} loses ${[...lost].join(" ")}`);
      const salvaged = new Map<string, Uint8Array>();
      const self = { station: station.fill.station, wallMs: 0 };
      const put = (key: string, value: Uint8Array) => void salvaged.set(key, Buffer.from(value));
      const bundler = new Bundler({ get: (key) => salvaged.get(key), put }, TABLES);
      // Records that lie alone are what the first format has, so the net must go on from those too.
      const write = seed % 2 ? put : (key: string, value: Uint8Array) => bundler.put(key, value);
      destroyed.note(station, contents, lost);
      const { named } = finish(rebuildRecords(remainsOf(contents, lost), write, self));
      complaints.push(...named.filter((id) => !destroyed.sent.has(id)).map((id) => `${id} is named, but was not lost`));
      bundler.finish();
      complaints.push(...finish(audit(remainsOf(salvaged), self.station)).map((table) => `salvaged ${table} disagree`));
      stations.add(station);
      return { number, contents: salvaged };
    };
    const { breaches, history } = await exercise({ seed, relayed: seed % 4 === 0, damage, trace });
    lostInAll += destroyed.sent.size;
    for (const station of stations) complaints.push(...disagreeing(station).map((table) => `${table} disagree`));
    return [...complaints, ...breaches.filter((breach) => !destroyed.excuses(breach, history))];
  };
  await forSeeds(15, check);
  // A passed message that is resent at a new place, and a rejected one, whose ids were lost.
  if (sparesStreams && !trace) for (const seed of [141, 150]) expect(await check(seed)).toEqual([]);
  if (!trace) expect(lostInAll).toBeGreaterThan(0);
});
