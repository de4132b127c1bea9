import type { LinkFault } from "../../protocol/api/types.js";
import { LinkError } from "../link/link-error.js";

/** Why a link is down. The words complete "The STANAG 5066 server". */
type Reason = [fault: LinkFault, words: string];

const NO_ARQ: Reason = ["refused", "is broadcasting, and takes no ARQ client. Set arq to false."];
const OTHER_SAP = "or set another sap on every station.";

const ofServer = ([fault, words]: Reason): LinkError => new LinkError(fault, `The STANAG 5066 server ${words}`);
const seeLog = (code: number | undefined): string => `(reason ${code ?? "not given"}). Look in the server's log.`;
const sapTaken = (by: string, sap: number): LinkError =>
  new LinkError("busy", `${by} SAP ${sap} on the STANAG 5066 server. Stop it, ${OTHER_SAP}`);

export function bindRejected(code: number | undefined, sap: number): LinkError {
  if (code === 1) return ofServer(["busy", "has no room for another client. Stop one of the others."]);
  if (code === 2) return ofServer(["refused", `does not allow SAP ${sap}. Allow it there, ${OTHER_SAP}`]);
  if (code === 3) return sapTaken("Another program has", sap);
  return ofServer(code === 4 ? NO_ARQ : ["refused", `turned this client away ${seeLog(code)}`]);
}

const UNBOUND: Record<number, Reason> = {
  2: ["stalled", "got no answer to a keep-alive in time. Check the network between it and this box."],
  3: ["garbled", "did not understand this client. Check that it speaks edition 2 or later."],
  4: ["refused", "counted too many expedited requests. Check that no other program uses this SAP."],
  5: NO_ARQ,
};

export function unbound(code: number | undefined, sap: number): LinkError {
  if (code === 1) return sapTaken("A client of higher rank took", sap);
  return ofServer(UNBOUND[code ?? 0] ?? ["other", `dropped this client ${seeLog(code)}`]);
}

export const ARQ_UNDER_EMCON =
  "With arq the STANAG 5066 server acknowledges by itself, so this link is closed during EMCON. " +
  "The server may still answer calls: silence it too. To receive during EMCON, set arq to false on both stations.";

export const ANSWERS_BY_ITSELF =
  "With arq its STANAG 5066 server answers calls by itself. Put the server under its own radio silence.";

export const CLOCKS_MAY_DIFFER =
  "A STANAG 5066 server may drop every frame if its clock is ahead of the sending server's by ttlMs. Set their clocks alike.";

export function unavailable(state: string, code: number | undefined): string {
  const why = code === 1 ? ": it is under radio silence" : code === 2 ? ": other traffic has pre-empted it" : "";
  return `The STANAG 5066 server ${state}${why}. Wait for that to end, or ask its operator.`;
}

const DATA_REJECTED: Record<number, string> = {
  1: "it outlived ttlMs. Check that bitRate is no more than the modem's and that the servers' clocks agree, or raise ttlMs",
  2: "no client has this SAP at the far station. Check that its gateway runs, with the same sap",
  3: "the far station did not respond. Check peer, and the radio path",
  4: "it is over the server's MTU. Lower mtu",
  5: "the server does not offer this mode. Change arq",
};

export const dataRejected = (code: number): string =>
  `The STANAG 5066 server dropped a frame: ${DATA_REJECTED[code] ?? `reason ${code}. Look in the server's log`}.`;
