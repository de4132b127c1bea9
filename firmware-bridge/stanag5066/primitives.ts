import { encodeSis } from "./sis-stream.js";

export const SIS = {
  bindRequest: 1,
  unbindRequest: 2,
  bindAccepted: 3,
  bindRejected: 4,
  unbindIndication: 5,
  subnetAvailability: 14,
  flowOn: 15,
  flowOff: 16,
  keepAlive: 17,
  unidataRequest: 20,
  unidataIndication: 21,
  unidataRejected: 23,
} as const;

const MODE = { arq: 1, nonArq: 2, nonArqWithErrors: 3 } as const;
/** Wilco orders frames itself, and a server that did would hold good ones behind a lost one. */
const AS_IT_ARRIVES = 0b10;
export const TTL_UNIT_MS = 2000;
/** Two addresses, the bytes before each, and the size. */
const INDICATION_HEADER_BYTES = 12;
/** Rockwell Collins servers up to 2.1 count damaged and missing blocks in every mode. */
const BLOCK_COUNTS_BYTES = 4;

export interface Service {
  sap: number;
  arq: boolean;
  priority: number;
  ttlMs: number;
  /** From `encodeNodeAddress`. */
  destination: Uint8Array;
}

/** No confirmation is asked for: only a receipt from the far gateway counts. */
const modeByte = (arq: boolean): number => ((arq ? MODE.arq : MODE.nonArq) << 4) | AS_IT_ARRIVES;

/** At the lowest rank, so that it pre-empts no other client. */
export const bindRequest = ({ sap, arq }: Service): Buffer =>
  encodeSis(SIS.bindRequest, Buffer.of(sap << 4, modeByte(arq), 0));

export function unidataRequest({ sap, arq, priority, ttlMs, destination }: Service, data: Uint8Array): Buffer {
  const header = Buffer.of((priority << 4) | sap, ...destination, modeByte(arq), 0, 0, 0, 0, 0);
  header.writeUIntBE(Math.ceil(ttlMs / TTL_UNIT_MS), 6, 3);
  header.writeUInt16BE(data.length, 9);
  return encodeSis(SIS.unidataRequest, header, data);
}

/** A copy of the data in an indication, unless the message is malformed or says that blocks of it are damaged. */
export function indicatedData(body: Buffer): Uint8Array | undefined {
  if (body.length <= INDICATION_HEADER_BYTES) return undefined;
  const size = body.readUInt16BE(INDICATION_HEADER_BYTES - 2);
  const spareBytes = body.length - INDICATION_HEADER_BYTES - size;
  const isWhole =
    spareBytes === BLOCK_COUNTS_BYTES
      ? body.readUInt32BE(INDICATION_HEADER_BYTES) === 0
      : spareBytes === 0 && body[5]! >> 4 !== MODE.nonArqWithErrors;
  return isWhole && size > 0 ? new Uint8Array(body.subarray(-size)) : undefined;
}
