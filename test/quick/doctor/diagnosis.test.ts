import { expect, test } from "vitest";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { diagnoseLink } from "../../../src/doctor/diagnose-link.js";
import type { LinkEvidence, SeenFrame } from "../../../src/doctor/evidence.js";
import { wilcoAt } from "../../../src/doctor/finding.js";
import { checkRoom } from "../../../src/doctor/station-checks.js";

const wilco = wilcoAt(undefined);
const QUIET: LinkEvidence = {
  name: "vhf",
  self: "hq",
  settings: resolveSettings("kiss", { device: "/dev/ttyUSB0" }),
  state: { up: true, emcon: false },
  neighbours: [],
  frames: [],
  noiseBytes: 0,
  tookMs: 10_000,
  answerMs: 2000,
};

const from = (name: string, atMs: number, more = {}): SeenFrame => ({
  direction: "in",
  bytes: 30,
  verdict: "ok",
  from: name,
  atMs,
  items: ["routes"],
  ...more,
});
const answer = (name: string, atMs: number, to = "hq") => from(name, atMs, { told: [to], items: ["echo"] });
const bad = (verdict: SeenFrame["verdict"], atMs: number): SeenFrame => ({ direction: "in", bytes: 30, verdict, atMs });
const asks = (...asked: string[]) => [0, 2000, 4000].map((atMs) => from("hq", atMs, { direction: "out", asked }));
const known = (more = {}) => [
  { name: "alpha", link: "vhf", lastHeardMs: 9000, answering: true, hearsUs: true, silent: false, loss: 0, ...more },
];
const ASKS = asks("alpha");

const rigged = (fault: "absent" | "garbled", reason: string) => ({
  settings: resolveSettings("kiss", { device: "/dev/ttyUSB0", rig: {} }),
  state: { up: false, emcon: false, fault, reason },
});

const diagnose = (evidence: Partial<LinkEvidence>) => diagnoseLink({ ...QUIET, ...evidence }, wilco);

test.each<[string, Partial<LinkEvidence>, string]>([
  ["an answer", { frames: [...ASKS, answer("alpha", 4500)] }, "ok good"],
  ["an answer amid noise", { frames: [answer("alpha", 9)], noiseBytes: 900 }, "ok good"],
  ["one answer of two asked", { frames: [...asks("alpha", "bravo"), answer("alpha", 9)] }, "ok good"],
  [
    "an answer through a modem of another kind",
    {
      frames: [...ASKS, answer("alpha", 4500)],
      state: { up: true, emcon: false, device: { bytesRead: 50, bytesUnframed: 0, needsProfile: "meshcore" } },
    },
    "fault wrong_profile",
  ],
  ["quiet, unasked", { neighbours: known() }, "note unproven"],
  ["questions not yet overdue", { frames: ASKS, answerMs: 9000 }, "note unproven"],
  ["an answer to another station", { frames: [answer("alpha", 9, "bravo")] }, "note unproven"],
  ["a station that came on after our questions", { frames: [...ASKS, from("alpha", 9000)] }, "note unproven"],
  ["an answer from before", { frames: [answer("alpha", -500), ...ASKS], neighbours: known() }, "fault no_bytes"],
  ["our own echo", { frames: [...ASKS, from("hq", 9)] }, "fault no_bytes"],
  ["a stray byte", { frames: ASKS, noiseBytes: 2 }, "fault no_bytes"],
  ["another net, long ago", { frames: [bad("bad_seal", -3_600_000), ...ASKS] }, "fault no_bytes"],
  ["noise and no answer", { frames: ASKS, noiseBytes: 900 }, "fault no_frames"],
  ["noise in the shape of a frame", { frames: [...ASKS, bad("stranger", 9)], noiseBytes: 900 }, "fault no_frames"],
  ["noise, unasked", { noiseBytes: 900 }, "note no_frames, note unproven"],
  ["strangers", { frames: [...ASKS, bad("stranger", 9)] }, "fault another_net"],
  ["another net beside ours", { frames: [bad("bad_seal", 5), answer("alpha", 9)] }, "ok good, note another_net"],
  ["a key that we lack", { frames: [...ASKS, bad("unknown_key", 9)] }, "fault our_keys_stale"],
  ["another net that hails", { frames: [...ASKS, bad("bad_seal", 5), bad("unknown_key", 9)] }, "fault another_net"],
  ["wire version 1", { frames: [...ASKS, from("alpha", 9, { verdict: "old_wire" })] }, "fault their_wire_old"],
  [
    "wire version 1, since updated",
    { frames: [from("alpha", 5, { verdict: "old_wire" }), answer("alpha", 9)] },
    "ok good",
  ],
  ["a past key", { frames: [from("alpha", 9, { verdict: "old_key" })] }, "fault their_keys_stale"],
  ["a past key, since mended", { frames: [from("alpha", 5, { verdict: "old_key" }), answer("alpha", 9)] }, "ok good"],
  ["heard, and no answer", { frames: [...ASKS, from("alpha", 9)] }, "fault one_way"],
  ["its word that it does not hear us", { frames: ASKS, neighbours: known({ hearsUs: false }) }, "fault one_way"],
  ["the same, long ago", { frames: ASKS, neighbours: known({ hearsUs: false, lastHeardMs: 1e7 }) }, "fault no_bytes"],
  ["one deaf of two", { frames: [...ASKS, from("alpha", 5), answer("bravo", 9)] }, "ok good, fault one_way"],
  ["a silent neighbour", { frames: asks("bravo"), neighbours: known({ silent: true }) }, "note neighbour_emcon"],
  ["a silence that has ended", { frames: [answer("alpha", 9)], neighbours: known({ silent: true }) }, "ok good"],
  ["our silence", { state: { up: true, emcon: true } }, "note unproven, note emcon"],
  [
    "our silence, unplugged",
    { state: { up: false, emcon: true, fault: "absent" } },
    "fault missing_device, note emcon",
  ],
  [
    "a port that our silence keeps closed",
    { state: { up: false, emcon: true, fault: "emcon", reason: "It stays closed during radio silence." } },
    "note unproven, note emcon",
  ],
  ["a mute modem", { state: { up: false, emcon: false, fault: "mute" } }, "fault no_bytes"],
  ["a garbled modem", { state: { up: false, emcon: false, fault: "garbled" } }, "fault no_frames"],
  ["an absent rigctld", rigged("absent", "No rigctld answers at 127.0.0.1:4532. Check"), "fault rig_control"],
  ["another server than rigctld", rigged("garbled", "The server at 127.0.0.1:4532 does"), "fault rig_control"],
  ["an absent modem beside rigctld", rigged("absent", "No modem answers at 127.0.0.1:45320."), "fault missing_device"],
  ["a stalled modem", { state: { up: false, emcon: false, fault: "stalled" } }, "fault link_down"],
])("%s", (_, evidence, expected) => {
  expect(
    diagnose(evidence)
      .map(({ level, code }) => `${level} ${code}`)
      .join(", "),
  ).toBe(expected);
});

test("a missing device gets a command for each port that is present", () => {
  const port = { present: ["/dev/serial/by-id/usb-A B"], holders: [] };
  const [finding] = diagnose({ state: { up: false, emcon: false, fault: "absent" }, port });
  expect(finding!.advice).toContain("$ wilco link set vhf 'device=/dev/serial/by-id/usb-A B'");
});

test.each([
  ["uucp", "uucp"],
  ["root", "dialout"],
])("for a port of the group %s, the gateway's user is to join %s", (group, joined) => {
  const port = { present: [], holders: [], access: { user: "wilco", group, groupMay: true, userMay: false } };
  const [finding] = diagnose({ state: { up: false, emcon: false, fault: "denied" }, port });
  expect(finding!.advice).toContain(`$ sudo usermod -aG ${joined} wilco`);
});

test("a full disk and a full store are faults", () => {
  expect(checkRoom(1e6, undefined, wilco).level).toBe("fault");
  expect(checkRoom(1e9, { usedBytes: 99, maxBytes: 100 }, wilco).level).toBe("fault");
  expect(checkRoom(1e9, { usedBytes: 9, maxBytes: 100 }, wilco).level).toBe("ok");
});

test.each([
  ["outbox", "holds 900 B of its 1.0 MiB", ["outbox"]],
  ["store", "holds 900 B of its 1.0 MiB", ["inbox", "outbox"]],
  ["inbox", "a share of the store's 1.0 MiB, and holds 3 messages", ["inbox"]],
  ["relay", "a share of the store's 1.0 MiB, and holds 2 parcels", ["info"]],
  ["transfer", "transfers have a share of the store's 1.0 MiB", ["info"]],
] as const)("refusals at the %s limit get its own figures and commands, once", (limit, figures, commands) => {
  const refusals = ["alpha", "bravo"].map((station) => ({ station, limit, agoMs: 0, text: "" }));
  const queues = { outbox: 4, inbox: 3, parcels: 5, relayed: 2 };
  expect(checkRoom(1e9, { usedBytes: 900, maxBytes: 2 ** 20, refusals }, wilco, queues).advice).toEqual([
    expect.stringContaining(figures),
    ...commands.map((name) => `$ wilco ${name}`),
  ]);
});

test("a device that was changed in wilco.yaml, and not reloaded, is not called missing", () => {
  const codeFor = (reason: string) =>
    diagnose({ state: { up: false, emcon: false, fault: "absent", reason }, port: { present: [], holders: [] } })[0]
      .code;
  expect(codeFor("/dev/ttyUSB0 is not there.")).toBe("missing_device");
  expect(codeFor("/dev/ttyUSB01 is not there.")).toBe("not_reloaded");
});

test.each<[string, object, boolean]>([
  ["kiss", {}, true],
  ["kiss", { rts: "high" }, false],
  ["vhf-rts", {}, false],
  ["rnode-eu869", {}, false],
])("a %s link with %j that has heard nobody is advised to raise RTS: %s", (profile, more, isAdvised) => {
  const settings = resolveSettings(profile, { device: "/dev/ttyUSB0", ...more });
  expect(JSON.stringify(diagnose({ settings, frames: ASKS })).includes("rts=high")).toBe(isAdvised);
});
