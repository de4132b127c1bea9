import { counted, span } from "../../protocol/api/units.js";
import { WilcoError, type Info } from "../client/index.js";
import { fault, note, type Finding } from "./finding.js";

/** An older fault is only noted, since the gateway has worked since. */
const RECENT_MS = 3_600_000;
const REPORT =
  "Keep the gateway's log, which has the details, and report it. If it began with an update, go back to the earlier release.";

export function checkProgram({ programFaults }: Info): Finding[] {
  if (!programFaults) return [];
  const { count, latest, agoMs } = programFaults;
  const text = `A fault in the Wilco program has undone ${counted(count, "step")}, the latest ${span(agoMs)} ago: ${latest}`;
  return [(agoMs < RECENT_MS ? fault : note)("program", text, REPORT)];
}

/** For a gateway that refuses `info`. Any other error is thrown again. */
export function explainRefusal(error: unknown): Finding {
  if (!(error instanceof WilcoError) || (error.code !== "internal" && error.code !== "store_failed")) throw error;
  const text = `No link was checked, because the gateway refuses calls. It says: ${error.message}`;
  return error.code === "internal" ? fault("program", text, REPORT) : fault("store", text);
}
