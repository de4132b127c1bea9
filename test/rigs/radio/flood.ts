import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { bodyOf, MINUTE, SECOND, simulate, World, type Station } from "../../../src/sim/index.js";
import { grant, programOn, TWO } from "../sim/applications.js";
import { noise } from "../sim/noise.js";

type Program = ReturnType<typeof programOn>;
const TOPICS = Array.from({ length: 200 }, (_, at) => `maps.${at}`);
const VHF = { bitRate: 9600, keyUpMs: 100, mtu: 500, baud: 115_200 };

function relayed(seed: number) {
  const world = new World(["hq", "bridge", "alpha"], { seed });
  world.addIp("lan", ["hq", "bridge"], resolveSettings("udp", undefined), {});
  world.addRadio("air", ["bridge", "alpha"], resolveSettings("kiss", VHF), {});
  world.powerOn();
  return { hq: world.station("hq"), alpha: world.station("alpha"), time: world.time };
}

export const WAYS = {
  radio: (seed: number) => simulate(["hq", "alpha"], { seed, radio: {} }),
  "slow radio": (seed: number) => simulate(["hq", "alpha"], { seed, radio: { settings: { bitRate: 1200 } } }),
  ip: (seed: number) => simulate(["hq", "alpha"], { seed, ip: { pathBitRate: 64_000, delayMs: 50, bufferMs: 300 } }),
  "ip, then radio": relayed,
};

/** Each is about 2 MB, or all that a queue holds. */
export const FLOODS = {
  nothing: () => {},
  "many topics": (maps: Program, to: Station) =>
    maps.pour(to, 2000, (at) => [noise(1000), { topic: TOPICS[at % 200] }]),
  "unordered messages": (maps: Program, to: Station) => maps.pour(to, 4000, () => [noise(500), { ordered: false }]),
  "large bodies": (maps: Program, to: Station) => maps.pour(to, 4, () => [noise(500_000)]),
  "multicast events": (maps: Program) => {
    for (let count = 0; count < 2000; count++)
      void maps.call("emit", { source: "maps/a", type: "tile", body: bodyOf(noise(1000)) });
  },
};

/** How long one application's messages take to pass, and its multicast events to arrive, while another floods. */
export async function underFlood(way: keyof typeof WAYS, flood: keyof typeof FLOODS, { seed = 1, count = 4 } = {}) {
  const { hq, alpha, time } = WAYS[way](seed);
  await grant(TWO, hq);
  const tiles = (flood === "many topics" ? TOPICS : ["maps"]).map((topic) => alpha.consume({ topic, window: 64 }));
  alpha.consume({ topic: "fires" });
  const listener = alpha.connect();
  await listener.call("listen", { listener: "ear", types: ["alert"] });
  await time.runFor(2 * MINUTE);
  const fires = programOn(hq, "fires");
  FLOODS[flood](programOn(hq, "maps"), alpha);
  const [messagesMs, eventsMs] = [[], []] as [number[], number[]];
  for (let at = 0; at < count; at++) {
    await time.runFor(7 * SECOND);
    const sentAtMs = time.nowMs();
    await hq.settled(await fires.send(alpha, noise(64)));
    messagesMs.push(time.nowMs() - sentAtMs);
    const [emittedAtMs, heard] = [time.nowMs(), listener.heard("event").length];
    await fires.call("emit", { source: "fires/a", type: "alert", body: bodyOf(noise(64)) });
    const hasCome = await time.runAtMost(5 * MINUTE, () => listener.heard("event").length > heard);
    eventsMs.push(hasCome ? time.nowMs() - emittedAtMs : Infinity);
  }
  const backlog = (await hq.call("info", {})).queues.outbox;
  return { messagesMs, eventsMs, backlog, tiles: tiles.reduce((sum, { applied }) => sum + applied.length, 0) };
}
