import type { SeededRandom, SimulationOptions } from "../../../src/sim/index.js";
import type { Net } from "../oracle/ledger.js";

type Pair = [string, string];

/** Who is in the net, over what links, and who hears whom on each. */
export interface Layout {
  shape: string;
  net: Net;
  links: Pick<SimulationOptions, "radio" | "ip">;
  /** The pairs in range. Without a list, all are. */
  range: { radio?: Pair[]; ip?: Pair[] };
  /** Stations that the others can do without, one at a time, as relays. */
  spare: string[];
}

const GROUPS = { coy: ["alpha", "bravo"], staff: ["hq", "alpha"] };

function chooseConditions(random: SeededRandom, mostLoss: number) {
  const sometimes = (most: number) => random.pick([0, random.between(0, most)]);
  const impairments = () => ({
    loss: sometimes(mostLoss),
    duplication: sometimes(0.2),
    replay: sometimes(0.1),
    damage: sometimes(0.05),
  });
  const ip = { ...impairments(), delayMs: random.pick([1, 20, 300]), reordering: sometimes(0.5) };
  const radio = {
    ...impairments(),
    profile: random.pick(["kiss", "kiss", "transparent"]),
    settings: { mtu: random.pick([128, 256, 500, 500]) },
    ...(random.chance(0.2) && { fading: { clearMs: 20_000, fadeMs: 3000 } }),
  };
  return { ip, radio };
}

/** Three stations that all hear each other. */
export function directLayout(random: SeededRandom): Layout {
  const { ip, radio } = chooseConditions(random, 0.4);
  const links = random.pick([{ ip }, { ip }, { radio }, { radio }, { radio, ip }]);
  return { shape: "direct", net: { stations: ["hq", "alpha", "bravo"], groups: GROUPS }, links, range: {}, spare: [] };
}

/** The busiest stream runs from hq to alpha, so those two are never neighbours. */
const SHAPES: Record<string, { paths: string[]; spare: string[] }> = {
  chain: { paths: ["hq bravo charlie alpha"], spare: [] },
  ring: { paths: ["hq bravo alpha delta charlie hq"], spare: ["bravo", "charlie", "delta"] },
  star: { paths: ["hq charlie alpha", "bravo charlie"], spare: [] },
  diamond: { paths: ["hq bravo alpha charlie hq", "bravo charlie"], spare: ["bravo", "charlie"] },
};

/** Four or five stations that need relays. With two kinds of link, each hop has either or both. */
export function relayedLayout(random: SeededRandom): Layout {
  const { ip, radio } = chooseConditions(random, 0.25);
  const links = random.pick([{ ip }, { radio }, { radio }, { radio, ip }]);
  const [shape, { paths, spare }] = random.pick(Object.entries(SHAPES));
  const walks = paths.map((path) => path.split(" "));
  const range: Required<Layout["range"]> = { radio: [], ip: [] };
  for (const pair of walks.flatMap((walk) => walk.slice(1).map((name, at): Pair => [walk[at]!, name]))) {
    const { radio: onAir, ip: onLan } = range;
    const mixed = "radio" in links && "ip" in links;
    for (const pairs of mixed ? random.pick([[onAir], [onLan], [onAir, onLan]]) : [onAir, onLan]) pairs.push(pair);
  }
  return {
    shape,
    net: { stations: [...new Set(["hq", "alpha", ...walks.flat()])], groups: GROUPS },
    links,
    range,
    spare,
  };
}

/** Headquarters has two stations on its radio and several more on IP, which do not hear each other. */
export function hubLayout(random: SeededRandom): Layout {
  const [onAir, onLan] = [
    ["alpha", "bravo"],
    ["charlie", "delta", "echo", "foxtrot"],
  ];
  const spokes = (names: string[]) => names.map((name): Pair => ["hq", name]);
  return {
    shape: "hub",
    net: { stations: ["hq", ...onLan, ...onAir], groups: GROUPS },
    links: chooseConditions(random, 0.25),
    range: { radio: spokes(onAir), ip: spokes(onLan) },
    spare: [],
  };
}
