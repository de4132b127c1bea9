import type { Check } from "./checks.js";

/** A bug to plant: in that file, the right text gives way to the wrong. */
export interface Bug {
  name: string;
  file: string;
  right: string;
  wrong: string;
  /** The check that must catch it, if not the soak. */
  check?: Check;
}

export const BUGS: Bug[] = [
  {
    name: "acknowledge before the commit",
    file: "src/gateway/loop.ts",
    right: "this.step(tx, clock.nowMs(), (batch = this.takeBatch()))",
    wrong: `{
      const early = this.step(tx, clock.nowMs(), (batch = this.takeBatch()));
      queueMicrotask(() => early.outputs.forEach((output) => this.stopped || this.release(output)));
      return { ...early, outputs: [] };
    }`,
  },
  {
    name: "skip the gap check",
    file: "src/engine/inbox/handover.ts",
    right: "if (!range || range.first > seq) return;",
    wrong: "if (!range) return; seq = Math.max(seq, range.first);",
  },
  {
    name: "take a watermark for a pass",
    file: "src/engine/inbox/receipts.ts",
    right: "this.attention.of(stream) : state;",
    wrong: 'this.attention.of(stream) : isFinal(state) ? "pass" : state;',
  },
  {
    name: "leave the run out of ids",
    file: "src/engine/step/modules.ts",
    right: "unpackRun(random.bytes(6))",
    wrong: "unpackRun(Buffer.alloc(6, 1))",
  },
  {
    name: "forget EMCON in a power cut",
    file: "src/gateway/emcon.ts",
    right: "this.state = record.read();",
    wrong: "this.state = { station: false, links: [] };",
  },
  {
    name: "let a new stream overtake the last run's",
    file: "src/engine/inbox/handover.ts",
    right: "if (this.awaitedStream(stream)) return;",
    wrong: "",
  },
  {
    name: "move a listener without its watermarks",
    file: "src/engine/listeners/migration.ts",
    right: "inbox.listenerStreams.install(handOff);",
    wrong: "",
  },
  {
    name: "mark no event after a takeover",
    file: "src/engine/listeners/unicast.ts",
    right: "location.station, isTakenOver)",
    wrong: "location.station, false)",
  },
  {
    name: "tell no listener that it was taken over",
    file: "src/engine/listeners/departures.ts",
    right: "this.sessions.supersede(listener, station);",
    wrong: "this.sessions.disconnect(listener);",
  },
  {
    name: "pass no new roster on",
    file: "src/engine/membership/membership.ts",
    right: "this.adopt(fill, giver);",
    wrong: "",
  },
  {
    name: "hand over a replayed message that has passed",
    file: "src/engine/inbox/receiving.ts",
    right: 'if (known?.verdict === "pass")',
    wrong: 'if (known?.verdict === "pass" && !entry.seen)',
  },
  {
    name: "replay what has passed since the store was lost",
    file: "src/engine/outbox/receipts.ts",
    right: "resets: this.peerRuns.of(from).resets, passTag: tag",
    wrong: "",
  },
  {
    name: "stay full once the disk has been",
    file: "src/engine/storage/budget.ts",
    right: "bytes: this.diskBytes()",
    wrong: "bytes: Math.min(this.measured.bytes || Infinity, this.diskBytes())",
  },
  {
    name: "replay what was meant for others",
    file: "src/engine/outbox/history.ts",
    right: "anyRecipient ? named : addressees(message, named, groups)",
    wrong: "named",
  },
  {
    name: "give a replayed message a new lifetime",
    file: "src/engine/outbox/history.ts",
    right: "if (endMs !== undefined) recipient.deadlineMs = endMs;",
    wrong: "",
  },
  {
    name: "replay a message whose lifetime has passed",
    file: "src/engine/outbox/message.ts",
    right: "if (!retain || ttlMs === undefined || holdOnExpiry) return undefined;",
    wrong: "return undefined;",
  },
  {
    name: "hand over a shut-out box's messages",
    file: "src/engine/inbox/handover.ts",
    right: "if (this.needsApproval(stream, seq)) return false;",
    wrong: "",
  },
  {
    name: "mark no repeat after a release",
    file: "src/engine/inbox/known-ids.ts",
    right: " || this.forgotten.covers(id)",
    wrong: "",
  },
  {
    name: "keep no older verdicts",
    file: "src/engine/inbox/known-ids.ts",
    right: "this.past.add(idInScope(scope, number), known, this.streams.load(known.stream)?.record.topic.encoded);",
    wrong: "this.forgotten.add(idInScope(scope, number));",
  },
  {
    name: "seal a multicast with the next parcel's nonce",
    file: "src/engine/membership/sealer.ts",
    right: "this.sealAs(contents, this.serial++,",
    wrong: "this.sealAs(contents, this.serial,",
  },
  {
    name: "give two audience keys one handle",
    file: "src/engine/outbox/audience-keys.ts",
    right: "++this.latestNumber",
    wrong: "this.keys.size + 1",
  },
  {
    name: "keep an audience key through a change of roster",
    file: "src/engine/outbox/handles.ts",
    right: "this.keys.clear();",
    wrong: "",
  },
  {
    name: "make a neighbour by reading a status",
    file: "src/engine/link/reachability.ts",
    right: "link.about(station)",
    wrong: "Object.assign(link.ensureNeighbour(station), { calledAtMs: this.parts.timers.nowMs })",
    check: "reading",
  },
  {
    name: "end an absence by a refused call",
    file: "src/engine/engine.ts",
    right: "if (awaitsAnswer(call) && !(result instanceof Refusal))",
    wrong: 'if (awaitsAnswer(call) && (call.method === "migrate" || !(result instanceof Refusal)))',
    check: "refusals",
  },
];
