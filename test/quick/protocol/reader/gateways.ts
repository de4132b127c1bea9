import { readValue, type Value } from "./cbor.js";

const FINDINGS = "pass cancelled expired forgotten discarded rejected lapsed".split(" ");

const list = (value: Value) => value as Value[];
const rows = (value: Value) => value as Value[][];
const maybe = <T>(value: Value, read: (inner: Value) => T) => list(value).map(read).at(0);
const same = (value: Value) => value;
const readEnd = ([run, number, last]: Value[]) => ({ run, number, last });
const readAfter = (after: Value) => ({ ...readEnd(list(after)), from: maybe(list(after)[3], same) });

function readStream(fields: Value[]) {
  const [run, number, from, source, precedence, ordered, floor, after, seenThrough, ranges, details, owed, highest] =
    fields;
  return {
    ...{ run, number, from, source, precedence, floor, seenThrough, owed },
    ordered: ordered === 1,
    after: maybe(after, (inner) => maybe(inner, readAfter) ?? null),
    ranges: rows(ranges).map(([first, last, finding]) => [first, last, FINDINGS[finding as number]]),
    details: rows(details).map(([seq, attempt, revision, text]) => ({
      seq,
      attempt,
      revision,
      text: maybe(text, same),
    })),
    highest: maybe(highest, same),
  };
}

function readLane([listener, count, streams]: Value[]) {
  const follows = rows(streams).map((each) => ({
    ...readEnd(each),
    from: each[3],
    precedence: each[4],
    takeovers: maybe(each[5], same),
  }));
  return { listener, count, follows };
}

const readHeirs = (heirs: Value) => ({ stations: list(heirs)[0], groups: list(heirs)[1] });

export function readTerms([lived = [], standby = [], instance = [], warrants = [], blind = []]: Value[]) {
  return {
    lived: maybe(lived, same),
    standby: maybe(standby, readHeirs),
    instance: maybe(instance, (each) => ({ id: list(each)[0], isFirst: list(each)[1] === 1, ageMs: list(each)[2] })),
    warrants: maybe(warrants, (each) =>
      rows(each).map(([by, epoch, heirs, signature]) => ({ by, epoch, heirs: readHeirs(heirs), signature })),
    ),
    blind: maybe(blind, (code) => ["standing", "new"][code as number]),
  };
}

export function readGatewayMessage(body: Buffer) {
  const [code, listener, ...rest] = list(readValue(body)[0]);
  const kind = ["hand-off", "takeover", "awaited", "settled"][code as number];
  if (code === 1)
    return { kind, listener, epoch: rest[0], registration: maybe(rest[1], same), ...readTerms(rest.slice(2)) };
  if (code !== 0) return { kind, listener, end: readEnd(list(rest[0])) };
  const [epoch, state, unicastFrom, streams, lanes, castSeq, forgotten, registration] = rest;
  return {
    ...{ kind, listener, epoch, unicastFrom, castSeq },
    ...readTerms(rest.slice(8)),
    registration: maybe(registration, same),
    state: maybe(state, same),
    streams: rows(streams).map(readStream),
    lanes: rows(lanes).map(readLane),
    forgotten: maybe(forgotten, (bounds) =>
      rows(bounds).map(([from, highest, runTags]) => ({ from, highest, runTags })),
    ),
  };
}
