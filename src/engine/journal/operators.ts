import type { EngineMethod, Params, Results } from "../../../protocol/api/methods.js";
import type { Status } from "../../../protocol/api/types.js";
import { socketOf, type Action, type Caller, type EngineCall, type Output, type Timers } from "../base/index.js";

type Description = Pick<Action, "id" | "topic" | "source" | "details">;

const ofMessage = ({ id, topic, source }: Status, details: Description["details"]): Description => ({
  id,
  topic,
  source,
  details,
});

/** The calls that the journal records, and what it says of each. Bodies, keys and couriers' records are left out. */
const RECORDED: { [M in EngineMethod]?: (params: Params[M], result: Results[M]) => Description } = {
  cancel: ({ to }, status) => ofMessage(status, { to }),
  resend: ({ to, body }, status) => ofMessage(status, { to, corrected: body !== undefined }),
  replay: ({ topic, to, anyRecipient }, { count }) => ({ topic, details: { to, anyRecipient, count } }),
  forget: ({ topic, before }, { count }) => ({ topic, details: { before, count } }),
  discard: ({ id, from }, { count }) => ({ id, details: { from, count } }),
  approve: ({ id, from }, { count }) => ({ id, details: { from, count } }),
  away: ({ forMs }, { announced }) => ({ details: { forMs, announced } }),
  apply: (_, { version, applied }) => ({ details: { version, applied } }),
  export: ({ to }, { records }) => ({ details: { to, records: records.length } }),
  import: (_, imported) => ({ details: { ...imported } }),
  testLink: ({ link, to }) => ({ details: { link, to } }),
};

/** Finds operators' calls among a step's replies. A call is recorded when it is answered, unless it was refused. */
export class OperatorCalls {
  private readonly unanswered = new Map<number, EngineCall>();

  constructor(private readonly timers: Timers) {}

  expect({ ticket }: Caller, call: EngineCall): void {
    if (RECORDED[call.method]) this.unanswered.set(ticket, call);
  }

  takeActions(outputs: readonly Output[]): Action[] {
    if (this.unanswered.size === 0) return [];
    return outputs.flatMap((output) => {
      if (output.kind !== "reply" && output.kind !== "refusal") return [];
      const { caller } = output;
      const call = this.unanswered.get(caller.ticket);
      this.unanswered.delete(caller.ticket);
      if (!call || output.kind === "refusal") return [];
      const describe = RECORDED[call.method] as (params: unknown, result: unknown) => Description;
      const by = { application: caller.application, socket: socketOf(caller) };
      return { action: call.method, wallMs: this.timers.wallMs(), ...by, ...describe(call.params, output.result) };
    });
  }
}
