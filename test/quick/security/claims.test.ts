import { expect, test } from "vitest";
import { signWarrant } from "../../../protocol/warrant.js";
import type { Location } from "../../../protocol/event-records.js";
import { encodeGatewayMessage, type GatewayMessage } from "../../../protocol/hand-off.js";
import { Keyring } from "../../../src/engine/membership/keyring.js";
import { HOUR, MINUTE, SECOND, simulate, type Station } from "../../../src/sim/index.js";
import { entryOf, RUN } from "../../rigs/protocol/samples.js";
import { Rogue } from "../../rigs/sim/rogue.js";
import { command, listen, texts } from "../../rigs/sim/scout.js";

const LATER = 5 * 2 ** 24;
const numberOf = (station: Station) => station.fill.station;

/** The listener lives at alpha, with bravo as its standby. A captured box can speak to each of the others. */
async function scene(standby = ["bravo"]) {
  const sim = simulate(["hq", "alpha", "bravo", "captured"], { ip: {} });
  const { hq, alpha, bravo, captured, lan, time } = sim;
  const rogues = new Map([hq, alpha, bravo].map((station) => [station, new Rogue(captured, station, lan)]));
  const scout = await listen(alpha, { standby });
  await hq.settled(await command(hq, "before"));
  await time.runFor(MINUTE);
  let number = 0;
  const claim = (to: Station, more: Partial<Location> & { serial?: number }) => {
    const base = { epoch: LATER, station: numberOf(captured), phase: "live", registration: 7, serial: 1 } as const;
    rogues.get(to)!.say({ kind: "location", listener: "scout", ...base, ...more });
  };
  const tell = (to: Station, message: GatewayMessage) => {
    const { bytes } = encodeGatewayMessage(message);
    rogues.get(to)!.say({
      kind: "batch",
      stream: { run: RUN, number: number++, topic: "\0", ordered: false },
      places: [{ seq: 1, floor: 1 }],
      entries: [entryOf("", { number, bytes: Buffer.from(bytes), size: bytes.length })],
    });
  };
  const handOff = (to: Station, more = {}) => {
    const empty = { unicastFrom: ["*"], streams: [], lanes: [], castSeq: 0, registration: 7 };
    tell(to, { kind: "hand-off", listener: "scout", epoch: LATER, ...empty, ...more });
  };
  const stolen = () => [...rogues.values()].flatMap(({ heard }) => heard.filter(isEvents));
  return { ...sim, scout, claim, tell, handOff, stolen };
}
type Scene = Awaited<ReturnType<typeof scene>>;

const isEvents = (record: Rogue["heard"][number]) => record.kind === "batch" && record.stream.topic.includes("scout");
const warrantFor = (heir: Station, signer: Station, epoch = LATER, listener = "scout") =>
  signWarrant(listener, epoch, { stations: [numberOf(heir)], groups: [] }, new Keyring(signer.fill));

const FORGERIES: Record<string, (scene: Scene, to: Station) => void> = {
  "a takeover": ({ claim }, to) => claim(to, {}),
  "a takeover's notice": ({ tell }, to) => tell(to, { kind: "takeover", listener: "scout", epoch: LATER }),
  "a claim that names itself as standby": ({ claim }, to) => claim(to, { standby: { stations: [], groups: ["all"] } }),
  "a move to itself": ({ claim, alpha }, to) => claim(to, { epoch: 2, lived: [numberOf(alpha)] }),
  "a first claim": ({ claim }, to) => claim(to, { epoch: 0 }),
  "a confirmed first claim": ({ claim }, to) => claim(to, { epoch: 1 }),
  "a moved answer": ({ claim }, to) => claim(to, { epoch: 2, phase: "moving", serial: 0 }),
  "a moved answer that names the standby": ({ claim, bravo, captured }, to) => {
    claim(to, { station: numberOf(bravo), serial: 0, standby: { stations: [numberOf(captured)], groups: [] } });
    claim(to, { epoch: 2 * LATER });
  },
  "an unlisten": ({ claim, alpha }, to) => {
    claim(to, { station: numberOf(alpha), phase: "vacant" });
    claim(to, { phase: "vacant" });
    claim(to, { epoch: 2 * LATER });
  },
  "a disclaimer": ({ claim, alpha }, to) => {
    claim(to, { station: numberOf(alpha), epoch: 0, phase: "vacant", registration: 0 });
    claim(to, {});
  },
  "its own warrant": ({ claim, captured }, to) => claim(to, { warrants: [warrantFor(captured, captured)] }),
  "a warrant in the owner's name": ({ claim, alpha, captured }, to) =>
    claim(to, { warrants: [{ ...warrantFor(captured, captured), by: numberOf(alpha) }] }),
  "a warrant for another listener": ({ claim, alpha, captured }, to) =>
    claim(to, { warrants: [warrantFor(captured, alpha, LATER, "other")] }),
  "a hand-off": ({ handOff, alpha }, to) => handOff(to, { lived: [numberOf(alpha)] }),
};

async function expectUntouched({ hq, bravo, scout, stolen, time }: Scene) {
  for (const station of [hq, bravo]) await station.settled(await command(station, station.name), HOUR);
  await time.runFor(MINUTE);
  expect([texts(scout).slice(-2), scout.heard("superseded"), stolen()]).toEqual([["hq", "bravo"], [], []]);
}

test.each(Object.keys(FORGERIES))("every station refuses %s, with or without events waiting", async (name) => {
  const story = await scene();
  const { hq, alpha, bravo, lan, time } = story;
  lan.partition([alpha]);
  const waiting = await command(hq, "waiting");
  await time.runFor(SECOND);
  for (const station of [hq, bravo]) FORGERIES[name]!(story, station);
  await time.runFor(10 * MINUTE);
  lan.mend();
  FORGERIES[name]!(story, alpha);
  await hq.settled(waiting, HOUR);
  await time.runFor(2 * HOUR);
  await expectUntouched(story);
});

test("a true warrant is followed, so these tests can see a theft", async () => {
  const { hq, alpha, captured, claim, stolen, time } = await scene();
  claim(hq, { warrants: [warrantFor(captured, alpha)] });
  await time.runFor(SECOND);
  await command(hq, "secret", { precedence: "flash" });
  await time.runFor(MINUTE);
  expect(stolen()).not.toEqual([]);
});

test("a standby that was dropped cannot use its old warrant", async () => {
  const story = await scene();
  const { hq, alpha, captured, scout, claim, time } = story;
  for (const standby of [["captured"], []])
    await scout.call("listen", { listener: "scout", unicastFrom: ["*"], standby });
  await time.runFor(MINUTE);
  for (const station of [hq, alpha]) claim(station, { warrants: [warrantFor(captured, alpha, 2)] });
  await expectUntouched(story);
});

test("a false move to a wiped standby does not make the forger an heir", async () => {
  const { hq, alpha, bravo, scout, claim, handOff, stolen, time } = await scene();
  bravo.wipe();
  await time.runFor(SECOND);
  handOff(bravo);
  await time.runFor(SECOND);
  await listen(bravo);
  await time.runFor(MINUTE);
  for (const station of [hq, alpha]) claim(station, { epoch: 2 * LATER });
  await hq.settled(await command(hq, "after"), HOUR);
  expect([texts(scout).at(-1), scout.heard("superseded"), stolen()]).toEqual(["after", [], []]);
});

test("a wiped station that believes a forger does not send others there", async () => {
  const { hq, alpha, claim, stolen, time } = await scene();
  alpha.wipe();
  await time.runFor(SECOND);
  claim(alpha, {});
  await command(hq, "secret", { precedence: "flash" });
  for (let round = 0; round < 5; round++) {
    await time.runFor(MINUTE);
    claim(hq, {});
  }
  await time.runFor(MINUTE);
  expect(stolen()).toEqual([]);
});

test("a wiped standby that a forger talks out of its takeover does not free the name", async () => {
  const { hq, alpha, bravo, claim, stolen, time } = await scene();
  alpha.powerOff();
  bravo.wipe();
  await listen(bravo, { takeover: true });
  await time.runFor(SECOND);
  claim(bravo, { epoch: 1 });
  await time.runFor(SECOND);
  await command(hq, "secret", { precedence: "flash" });
  for (let round = 0; round < 5; round++) {
    await time.runFor(MINUTE);
    claim(hq, {});
  }
  await time.runFor(MINUTE);
  expect(stolen()).toEqual([]);
});
