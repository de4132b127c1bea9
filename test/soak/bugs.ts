/** A bug to plant: in that file, the right text gives way to the wrong. */
export interface Bug {
  name: string;
  file: string;
  right: string;
  wrong: string;
}

export const BUGS: Bug[] = [
  {
    name: "acknowledge before the commit",
    file: "src/gateway/loop.ts",
    right: "this.engine.step(tx, clock.nowMs(), this.takeBatch())",
    wrong: `{
      const early = this.engine.step(tx, clock.nowMs(), this.takeBatch());
      queueMicrotask(() => early.outputs.forEach((output) => this.stopped || this.release(output)));
      return { ...early, outputs: [] };
    }`,
  },
  {
    name: "skip the gap check",
    file: "src/engine/delivery/handover.ts",
    right: "if (!range || range.first > seq) return;",
    wrong: "if (!range) return; seq = Math.max(seq, range.first);",
  },
  {
    name: "take a watermark for a pass",
    file: "src/engine/delivery/receipts.ts",
    right: 'if (state === undefined) return "unknown";',
    wrong: 'if (state === undefined) return "unknown"; if (isFinal(state)) return "pass";',
  },
  {
    name: "leave the run out of ids",
    file: "src/engine/context.ts",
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
    file: "src/engine/delivery/handover.ts",
    right: "if (this.awaited(stream)) return;",
    wrong: "",
  },
  {
    name: "move a listener without its watermarks",
    file: "src/engine/events/migration.ts",
    right: "delivery.listenerStreams.install(listener, streams);",
    wrong: "",
  },
  {
    name: "mark no event after a takeover",
    file: "src/engine/events/unicast.ts",
    right: "location.station, unannounced)",
    wrong: "location.station, false)",
  },
  {
    name: "tell no listener that it was taken over",
    file: "src/engine/events/migration.ts",
    right: "this.parts.sessions.supersede(listener, station);",
    wrong: "this.parts.sessions.disconnect(listener);",
  },
  {
    name: "pass no new roster on",
    file: "src/engine/net/membership.ts",
    right: "this.adopt(fill);\n    return true;",
    wrong: "return false;",
  },
];
