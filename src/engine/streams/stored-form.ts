// How streams, addresses and topics are written in the store. Only this file knows that station 0 stands for none.
import type { StreamId } from "../../../protocol/records.js";
import { decodeTopic, type Topic } from "../../../protocol/topic.js";
import { keyOf, numberOf, stationKey, storedAs } from "../storage/index.js";
import { fixedStation, type Address } from "./address.js";

/** A message's position in one stream. */
export interface Place {
  stream: string;
  seq: number;
}

/** Above every seq that a stream can reach. */
export const LAST_PLACE = 2 ** 47;
export const STREAM_KEY_LENGTH = 23;
const NO_STATION = 0;

export const packStation = (station: number | undefined): number => station ?? NO_STATION;
export const unpackStation = (stored: number): number | undefined => (stored === NO_STATION ? undefined : stored);

/** A listener is stored as no station, since the message's topic names it. */
export const packAddress = (address: Address): number => packStation(fixedStation(address));

export const addressKey = (address: Address): string => stationKey(packAddress(address));

export const TOPIC_LAYOUT = storedAs<Topic, string>(({ encoded }) => encoded, decodeTopic);

/** `station` is the other end: the sender or recipient. It is undefined for a stream to a listener, which can move. */
export const streamKey = (station: number | undefined, { run, number }: StreamId): string =>
  stationKey(packStation(station)) + keyOf(run) + keyOf(number, 8);

export function readStreamKey(key: string): StreamId & { station: number | undefined } {
  return {
    station: unpackStation(numberOf(key.slice(0, 3))),
    run: numberOf(key.slice(3, 15)),
    number: numberOf(key.slice(15)),
  };
}

export const placeKey = (stream: string, seq: number): string => stream + keyOf(seq);
export const partKey = (body: string, part: number): string => body + keyOf(part, 3);

export function readPlaceKey(key: string): Place {
  return { stream: key.slice(0, STREAM_KEY_LENGTH), seq: numberOf(key.slice(STREAM_KEY_LENGTH)) };
}
