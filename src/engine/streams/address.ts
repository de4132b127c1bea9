import type { Directory } from "../membership/index.js";

/** Whom a message is for. A listener's station can change while the message is on its way. */
export type Address = { kind: "station"; station: number } | { kind: "listener"; listener: string };

export const stationAddress = (station: number): Address => ({ kind: "station", station });

/** Returns the address's station, or undefined for a listener. */
export const fixedStation = (address: Address): number | undefined =>
  address.kind === "station" ? address.station : undefined;

export const listenerAddress = (listener: string): Address => ({ kind: "listener", listener });

export const nameOf = (address: Address, directory: Directory): string =>
  address.kind === "listener" ? address.listener : directory.name(address.station);
