import type { Input } from "../engine/base/index.js";

export type CallInput = Extract<Input, { kind: "call" }>;

export const MAX_BATCH_INPUTS = 2048;

export const isCall = (input: Input): input is CallInput => input.kind === "call";

/** Sorts an input by its source. Calls and frames come from outside, and all others are the gateway's own. */
export function groupOf(input: Input): "call" | "frame" | "own" {
  if (input.kind === "link" && input.event.kind === "frame") return "frame";
  return isCall(input) ? "call" : "own";
}

/**
 * The size of the next batch after a fault in the program. Batches are split so that a second fault shows its cause: a
 * new engine starts on the gateway's own inputs, each call goes alone, and frames go only with frames.
 */
export function batchSizeAfterFault(inputs: Input[], isFirstStep: boolean): number {
  const group = isFirstStep || !inputs[0] ? "own" : groupOf(inputs[0]);
  if (group === "call") return 1;
  const end = inputs.findIndex((input, at) => at === MAX_BATCH_INPUTS || groupOf(input) !== group);
  return end < 0 ? inputs.length : end;
}
