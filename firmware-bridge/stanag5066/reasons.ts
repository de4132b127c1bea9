import type { LinkFault } from "../../protocol/api/types.js";

export type Trouble = [fault: LinkFault, sentence: string];

const NO_ARQ: Trouble = [
  "refused",
  "The STANAG 5066 server is broadcasting, and takes no ARQ client. Set arq to false.",
];

export function bindRejected(code: number | undefined, sap: number): Trouble {
  switch (code) {
    case 1:
      return ["busy", "The STANAG 5066 server has no room for another client. Stop one of the others."];
    case 2:
      return [
        "refused",
        `The STANAG 5066 server does not allow SAP ${sap}. Allow it there, or set another sap on every station.`,
      ];
    case 3:
      return [
        "busy",
        `Another program has SAP ${sap} on the STANAG 5066 server. Stop it, or set another sap on every station.`,
      ];
    case 4:
      return NO_ARQ;
    default:
      return [
        "refused",
        `The STANAG 5066 server turned this client away (reason ${code ?? "not given"}). Look in the server's log.`,
      ];
  }
}

export function unbound(code: number | undefined, sap: number): Trouble {
  switch (code) {
    case 1:
      return [
        "busy",
        `A client of higher rank took SAP ${sap} on the STANAG 5066 server. Stop it, or set another sap on every station.`,
      ];
    case 2:
      return [
        "stalled",
        "The STANAG 5066 server got no answer to a keep-alive in time. Check the network between it and this box.",
      ];
    case 3:
      return [
        "garbled",
        "The STANAG 5066 server did not understand this client. Check that it speaks edition 2 or later.",
      ];
    case 4:
      return [
        "refused",
        "The STANAG 5066 server counted too many expedited requests. Check that no other program uses this SAP.",
      ];
    case 5:
      return NO_ARQ;
    default:
      return [
        "other",
        `The STANAG 5066 server dropped this client (reason ${code ?? "not given"}). Look in the server's log.`,
      ];
  }
}

export const ARQ_UNDER_EMCON: Trouble = [
  "emcon",
  "With arq the STANAG 5066 server acknowledges by itself, so this link is closed during EMCON. " +
    "The server may still answer calls: silence it too. To receive during EMCON, set arq to false on both stations.",
];

export function unavailable(state: string, code: number | undefined): string {
  const why = code === 1 ? ": it is under radio silence" : code === 2 ? ": other traffic has pre-empted it" : "";
  return `The STANAG 5066 server ${state}${why}. Wait for that to end, or ask its operator.`;
}

const DATA_REJECTED: Record<number, string> = {
  1: "it waited longer than ttlMs. Check that bitRate is no more than the modem's, or raise ttlMs",
  2: "no client has this SAP at the far station. Check that its gateway runs, with the same sap",
  3: "the far station did not respond. Check peer, and the radio path",
  4: "it is over the server's MTU. Lower mtu",
  5: "the server does not offer this mode. Change arq",
};

export const dataRejected = (code: number): string =>
  `The STANAG 5066 server dropped a frame: ${DATA_REJECTED[code] ?? `reason ${code}. Look in the server's log`}.`;
