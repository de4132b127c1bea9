import type { Method } from "../../../protocol/api/methods.js";
import { PRECEDENCES } from "../../../protocol/api/types.js";
import type { Given } from "../../../src/sim/calls.js";
import { bodyOf, HOUR, type SeededRandom } from "../../../src/sim/index.js";
import { mixOf } from "../soak/mix.js";
import { TOPICS } from "../exercise/crew.js";
import { directLayout, type Layout } from "../exercise/layouts.js";
import { compare, type Trial, type Visit } from "./compare.js";

/** A topic that only these calls consume, and on which they give verdicts at random. */
const TOPIC = "drafts";
const OWN_LISTENER = "drafter";
const LISTENERS = [OWN_LISTENER, OWN_LISTENER, "warden", "sentinel", "nobody"];
const STORE_BYTES = 2 ** 20;
const TOO_LARGE = bodyOf(Buffer.alloc(STORE_BYTES / 4));
const CALLS_A_VISIT = 6;
const HIGHEST_LIMIT = 4096;

/** The methods that the simulator's gateway does not answer, and those with no way to be refused. */
type Unrefusable =
  | "info"
  | "roster"
  | "away"
  | "import"
  | "zeroize"
  | "profiles"
  | "linkSettings"
  | "checkLink"
  | "saveLink"
  | "removeLink"
  | "serialPorts"
  | "deadline";
type Makers = { [M in Exclude<Method, Unrefusable>]: () => Given<M> };

/** Is told the method and code of each refusal. */
type Met = (way: string) => void;

const refused =
  (met: Met): Trial["leavesOut"] =>
  (method, { refusal }) => {
    // A failed commit undoes a whole step, and starts a new run.
    if (!refusal || refusal.code === "store_failed") return false;
    met(`${method} ${refusal.code}`);
    return true;
  };

/** One seed of the soak, with and without the refused ones among some random calls. */
export function checkRefusals(seed: number, met: Met = () => undefined): Promise<string[]> {
  const orders = { ...mixOf(seed), brisk: true, relayed: false, layout: layoutForBlunders, maxStoreBytes: STORE_BYTES };
  return compare({ orders, visits: 120, visit: blunder, leavesOut: refused(met), keepsSteps: true });
}

/** The same for the refusals that chance would not come to. */
export function checkLimits(met: Met): Promise<string[]> {
  const orders = { seed: 1, brisk: true, calm: true, habits: { paceMs: 100 } };
  return compare({ orders, visits: 1, visit: overdo, leavesOut: refused(met), keepsSteps: true });
}

/** With a group that leaves headquarters nobody to send to. */
function layoutForBlunders(random: SeededRandom): Layout {
  const { net, ...rest } = directLayout(random);
  return { ...rest, net: { ...net, groups: { ...net.groups, duty: ["hq"] } } };
}

/** Calls any method with parameters that may or may not be right for the moment. */
async function blunder(visit: Visit): Promise<void> {
  const { station, random, call } = visit;
  const makers = await makersFor(visit);
  // A refusal must not end an absence.
  if (random.chance(0.1)) await call("away", { forMs: HOUR });
  const { result: info } = await call("info", {});
  if (info && random.chance(0.4)) station.squeeze(info.store.usedBytes * random.between(0.8, 2.5));
  const methods = Object.keys(makers) as (keyof Makers)[];
  for (let left = CALLS_A_VISIT; left > 0; left--) {
    const method = random.pick([
      ...methods,
      "send",
      "send",
      "pass",
      "fail",
      "resend",
      "replay",
      "emit",
      "emit",
      "listen",
      "testLink",
      "migrate",
    ] as const);
    await call(method, makers[method]());
  }
  station.squeeze();
}

/** Replays from a full store, and tests links that it has unplugged. Then it makes each call that has a limit on how many may be open until it is refused. */
async function overdo({ station, call }: Visit): Promise<void> {
  const to = station.name === "hq" ? "alpha" : "hq";
  await call("send", { to: [to], topic: TOPIC, body: bodyOf("history"), retain: true });
  station.squeeze(1);
  await new Promise<void>((resume) => station.time.after(1, resume));
  await call("replay", { topic: TOPIC, to: ["all"], anyRecipient: true });
  station.squeeze();
  for (const [link, medium] of station.links) {
    medium.port(station).setPlugged(false);
    await call("testLink", { link, to });
  }
  const calls = [
    (n: number) => call("watch", { topic: `${TOPIC}-${n}` }),
    (n: number) => call("host", { prefix: `${OWN_LISTENER}-${n}` }),
    (n: number) => call("listen", { listener: `${OWN_LISTENER}-${n}` }),
    (n: number) => call("locate", { listener: `nobody-${n}` }),
    () => call("ping", { to, timeoutMs: HOUR }),
  ];
  for (const make of calls) for (let n = 0; n <= HIGHEST_LIMIT && !(await make(n)).refusal; n++);
}

async function makersFor({ exercise, station, random, call }: Visit): Promise<Makers> {
  const sent = (await call("outbox", { newestFirst: true, limit: 8 })).result?.messages ?? [];
  const expired = sent.filter(({ recipients }) => recipients.some(({ cause }) => cause === "expired"));
  const waiting = (await call("inbox", { topic: TOPIC, limit: 8 })).result?.messages ?? [];
  const handed = exercise.crews.flatMap(({ station: at, consumers }) => (at === station ? consumers[0]!.applied : []));
  const idAmong = (messages: { id: string }[]) => random.pick([...messages, { id: "1-000000000000-1" }]).id;
  const received = () => idAmong([...waiting, ...handed.slice(-1)]);
  const name = () => random.pick([...exercise.layout.net.stations, station.name, "nowhere"]);
  const names = () => [random.pick([name(), name(), "coy", "duty"])];
  const link = () => random.pick([...station.links.keys(), "none"]);
  const listener = () => random.pick(LISTENERS);
  const maybe = <T>(value: T) => random.pick([undefined, value]);
  const after = () => maybe("no cursor");
  const key = () => maybe(random.pick(["a", "b", "c"]));
  const body = () => (random.chance(0.1) ? TOO_LARGE : bodyOf(random.bytes(random.pick([10, 10, 10, 900, 3000]))));
  const topic = () => random.pick([TOPIC, TOPIC, TOPICS[0]!]);
  const precedence = () => random.pick(PRECEDENCES);
  return {
    send: () => ({
      to: names(),
      topic: TOPIC,
      body: body(),
      key: key(),
      afterKey: maybe(key()),
      ttlMs: maybe(1),
      retain: random.chance(0.5),
    }),
    status: () => ({ id: idAmong(sent) }),
    outbox: () => ({ to: maybe([name()]), after: after() }),
    inbox: () => ({ after: after() }),
    watch: () => ({ after: after() }),
    resend: () =>
      random.chance(0.3)
        ? { id: idAmong(expired), body: body() }
        : { id: idAmong(sent), to: maybe(names()), body: maybe(body()) },
    cancel: () => ({ id: idAmong(sent), to: names() }),
    replay: () => ({ topic: topic(), to: names(), anyRecipient: random.chance(0.5) }),
    forget: () => ({ topic: topic(), before: random.pick([idAmong(sent), "no id"]) }),
    retained: () => ({ id: idAmong(sent) }),
    consume: () => ({ topic: topic(), window: 4 }),
    pass: () => ({ id: received() }),
    fail: () => ({ id: received(), reason: "no" }),
    discard: () => (random.chance(0.7) ? { id: received() } : { from: [name()] }),
    approve: () => (random.chance(0.5) ? { id: received() } : { from: [name()] }),
    listen: () => ({ listener: listener(), unicastFrom: maybe(["*"]) }),
    unlisten: () => ({ listener: OWN_LISTENER }),
    emit: () => ({
      source: OWN_LISTENER,
      type: "draft",
      body: body(),
      key: key(),
      precedence: precedence(),
      ...(random.chance(0.6) ? { to: listener() } : { stations: names() }),
    }),
    migrate: () => ({
      listener: listener(),
      to: name(),
      state: maybe(JSON.stringify("x".repeat(random.pick([1, 12_000])))),
    }),
    host: () => ({ prefix: OWN_LISTENER }),
    locate: () => ({ listener: listener() }),
    ping: () => ({ to: name() }),
    apply: () => ({ update: "no update" }),
    export: () => ({ to: ["nowhere"], after: after() }),
    emcon: () => ({ on: true, link: "none" }),
    reload: () => ({}),
    monitor: () => ({ link: link(), after: after() }),
    testLink: () => ({ link: link(), to: maybe(name()), forMs: 1000 }),
  };
}
