// Values over the whole range that wire.md allows.
import fc from "fast-check";
import { LIMITS } from "../../../protocol/api/limits.js";
import type { BeaconItem, RouteEntry } from "../../../protocol/beacon.js";
import type { Frame, Item } from "../../../protocol/frame.js";
import { ACTIONS, RECEIPT_STATES, PART_BYTES, partCount } from "../../../protocol/records.js";
import type { Entry, ParcelRecord, StreamPosition, Span } from "../../../protocol/records.js";
import { slicing, symbolCount } from "../../../protocol/slicing.js";

/** Often 0 or small, since those values have forms of their own. */
export const upTo = (max: number, min = 0) =>
  fc.oneof(fc.constant(min), fc.integer({ min, max: Math.min(max, min + 300) }), fc.integer({ min, max }));
export const bytesOf = (minLength: number, maxLength: number) =>
  fc.uint8Array({ minLength, maxLength, size: "max" }).map((bytes) => Buffer.from(bytes));

const record = <T>(model: { [K in keyof T]: fc.Arbitrary<T[K]> }) => fc.record<T>(model, { noNullPrototype: true });
const optional = <T>(value: fc.Arbitrary<T>) => fc.option(value, { nil: undefined, freq: 2 });
const kind = <const K>(name: K) => fc.constant(name);
const text = (maxBytes: number) => fc.string({ unit: "binary", maxLength: maxBytes / 4, size: "max" });
const u32 = upTo(2 ** 32 - 1);
const u48 = upTo(2 ** 48 - 1);
const attempt = upTo(2 ** 32 - 2);
const id = upTo(2 ** 32 - 1, 64);
const ms = upTo(0xffff).map((ticks) => ticks * 20);
const coarseAge = upTo(32_767).map((steps) => 32_768 + steps * 600);
const journey = { ageSeconds: fc.oneof(upTo(32_767), coarseAge) };

export const audience = (minLength: number) =>
  fc
    .constantFrom(24, 4095)
    .chain((max) => fc.uniqueArray(fc.integer({ min: 1, max }), { minLength, maxLength: 12 }))
    .map((stations) => stations.sort((a, b) => a - b));

const slice = fc.tuple(upTo(65_536, 1), bytesOf(8, 40)).chain(([size, given]) => {
  const bytes = given.subarray(0, size);
  const index = upTo(symbolCount(slicing(size, bytes.length)) - 1);
  return record({ kind: kind("slice"), id, size: fc.constant(size), index, bytes: fc.constant(bytes), ...journey });
});

const station = upTo(4095, 1);
const via = fc.array(station, { maxLength: 24 });
const routeSeq = upTo(2 ** 32 - 3);

export const routeEntry: fc.Arbitrary<RouteEntry> = record({
  station,
  seq: routeSeq,
  metric: fc.oneof(upTo(2 ** 24), fc.constant(Infinity)),
  rosterVersion: upTo(2 ** 30, 1),
  awaySeconds: u32,
  staysOnLink: optional(fc.constant(true)),
  isBridge: optional(fc.constant(true)),
  request: optional(record({ seq: routeSeq, from: station })),
});

/** Entries that say the same of several stations, which are often consecutive. */
export const sharedRoute = fc
  .tuple(routeEntry, fc.uniqueArray(fc.nat(12), { maxLength: 8 }))
  .map(([entry, steps]) =>
    [0, ...steps.map((step) => step + 1).sort((a, b) => a - b)]
      .map((step) => ({ ...entry, station: entry.station + step }))
      .filter(({ station }) => station <= 4095),
  );

const routes = u32.chain((through) =>
  record({
    kind: kind("routes"),
    runTag: upTo(0xffff),
    relays: fc.boolean(),
    isBridge: optional(fc.constant(true)),
    rosterVersion: upTo(2 ** 30 - 1, 1),
    after: upTo(through),
    through: fc.constant(through),
    entries: fc.array(sharedRoute, { maxLength: 5 }).map((routes) => routes.flat()),
  }),
);

export const beaconItem: fc.Arbitrary<BeaconItem> = fc.oneof(
  routes,
  record({
    kind: kind("hears"),
    first: station,
    last: fc.oneof(station, fc.constant(Infinity)),
    stations: audience(0),
    reached: optional(audience(1)),
  }),
  record({ kind: kind("missed"), station, after: u32, through: u32 }),
  upTo(255).chain((frames) => record({ kind: kind("loss"), frames: fc.constant(frames), lost: upTo(frames) })),
);

/** The parcel is only a header, since nothing after that is looked at. */
export const consignment = record({
  via,
  onward: fc.array(fc.tuple(station, audience(1)), { maxLength: 4 }).map((pairs) => new Map(pairs)),
  parcel: bytesOf(0, 40).map((sealed) => Buffer.concat([Buffer.of(0x83, 3, 1, 2), sealed])),
});

export const carried = record({ ageSeconds: u32, recipients: audience(1), parcel: bytesOf(0, 300) });

export const item: fc.Arbitrary<Item> = fc.oneof(
  { weight: 4, arbitrary: beaconItem },
  slice,
  record({ kind: kind("whole"), parcel: bytesOf(0, 300), ...journey }),
  record({ kind: kind("rider"), parcel: bytesOf(0, 40) }),
  record({ kind: kind("echo"), counter: upTo(0xffff) }),
  record({ kind: kind("echo"), counter: upTo(0xffff), heard: upTo(0xffff) }),
  record({ kind: kind("taken"), id }),
  record({ kind: kind("refused"), id }),
  record({ kind: kind("need"), id, counts: fc.array(upTo(255), { minLength: 1 }) }),
  record({ kind: kind("ask"), id, size: upTo(65_536, 500), sliceBytes: upTo(500, 8) }),
  record({ kind: kind("hello"), runTag: upTo(0xffff), firstSerial: u48 }),
  record({ kind: kind("silent") }),
  record({ kind: kind("want"), precedence: upTo(3) }),
  record({ kind: kind("reserve"), ms }),
);

const anyFrame: fc.Arbitrary<Frame> = record({
  precedence: upTo(3),
  remainingMs: ms,
  more: fc.boolean(),
  repeat: fc.boolean(),
  asked: audience(0),
  told: audience(0),
  items: fc.array(item, { maxLength: 30 }),
}).map((frame) => {
  const hasAudience = frame.asked.length + frame.told.length > 0;
  return { ...frame, items: frame.items.filter(({ kind }) => hasAudience || kind !== "rider") };
});

const ownRefresh = record({
  kind: kind("refresh"),
  station: fc.constant(undefined),
  handle: u32,
  step: upTo(2 ** 32 - 1, 1),
  codec: upTo(2),
  bytes: bytesOf(0, 40),
  ageMs: upTo(30).map((units) => units * 50),
  periodMs: optional(upTo(120_000, 1)),
  ttlMs: optional(upTo(120_000, 1)),
});
const shortPass = record({ from: optional(station), runTag: upTo(0xffff), serial: u48, tag: bytesOf(8, 8) });
const passed = record({ kind: kind("passed"), to: station, receipts: fc.array(shortPass, { minLength: 1 }) });

const report: fc.Arbitrary<Frame> = fc
  .tuple(anyFrame, ownRefresh, fc.array(passed, { maxLength: 2 }))
  .map(([frame, ...items]) => ({ ...frame, remainingMs: 0, repeat: false, asked: [], told: [], items: items.flat() }));

/** Frames that go bare, and frames that only just cannot. */
const loneFrame: fc.Arbitrary<Frame> = fc
  .tuple(anyFrame, audience(1), fc.boolean(), upTo(0xffff), fc.array(bytesOf(0, 30), { maxLength: 2 }), upTo(1))
  .map(([frame, stations, isAnswer, counter, parcels, ageSeconds]) => ({
    ...frame,
    remainingMs: 0,
    asked: isAnswer ? [] : stations,
    told: isAnswer ? stations : [],
    items: isAnswer
      ? [{ kind: "echo", counter }, ...parcels.map((parcel) => ({ kind: "rider", parcel }) as const)]
      : parcels.map((parcel) => ({ kind: "whole", parcel, ageSeconds }) as const),
  }));

export const frame = fc.oneof(anyFrame, loneFrame, report);

/** Often the same, since the present run is written differently. */
const run = fc.oneof(fc.constant(0xa1a2a3a4a5a6), u48);
const stream = record({ run, number: u32, topic: text(LIMITS.nameBytes), ordered: fc.boolean() });
const place: fc.Arbitrary<StreamPosition> = upTo(2 ** 47, 1).chain((seq) =>
  record({ seq: fc.constant(seq), floor: upTo(seq, 1), after: optional(record({ run, number: u32, last: u48 })) }),
);

const body = fc.oneof(
  { weight: 30, arbitrary: bytesOf(0, 40).map((bytes) => ({ size: bytes.length, part: 0, bytes })) },
  {
    weight: 1,
    arbitrary: fc.tuple(upTo(LIMITS.bodyBytes, PART_BYTES), upTo(511)).map(([size, wanted]) => {
      const part = Math.min(wanted, partCount(size) - 1);
      return { size, part, bytes: Buffer.alloc(Math.min(size - part * PART_BYTES, PART_BYTES), part) };
    }),
  },
);

const headers = fc
  .array(fc.tuple(fc.oneof(fc.constant("__proto__"), text(20).filter(Boolean)), text(40)), {
    minLength: 1,
    maxLength: LIMITS.headers,
  })
  .map((pairs) => Object.fromEntries(pairs));

const entryFields = record({
  run,
  subject: optional(text(LIMITS.textBytes)),
  headers: optional(headers),
  replyTo: optional(record({ station, run, number: u48 })),
  format: fc.constantFrom("bytes", "text", "json"),
  ageSeconds: u32,
  ttlMs: optional(upTo(2 ** 48 - 1, 1)),
  holdOnExpiry: fc.boolean(),
  remember: fc.boolean(),
  seen: fc.boolean(),
  attempt,
  revision: u48,
});

const entries: fc.Arbitrary<Entry[]> = fc
  .array(fc.tuple(entryFields, body, upTo(2 ** 40)), { minLength: 1, maxLength: 4 })
  .map((list) => {
    let number = -1;
    return list.map(([fields, part, gap]) => ({ ...fields, ...part, number: (number += gap + 1) }));
  });

const finding = fc.constantFrom(...RECEIPT_STATES);
const detail = record({ attempt, revision: u48, text: optional(text(LIMITS.textBytes)), part: optional(upTo(511, 1)) });
const span: fc.Arbitrary<Span> = fc.oneof(
  record({ finding, count: upTo(2 ** 44, 1) }),
  record({ finding, count: fc.constant(1), detail }),
);

const batch = (recipients: number) =>
  record({
    kind: kind("batch"),
    stream,
    places: fc
      .array(place, { minLength: 1, maxLength: 3 })
      .chain((few) => fc.array(fc.constantFrom(...few), { minLength: recipients, maxLength: recipients })),
    entries,
  });

const anyRecord: fc.Arbitrary<ParcelRecord> = fc.oneof(
  batch(1),
  record({
    kind: kind("notice"),
    stream,
    place,
    count: upTo(2 ** 48, 1),
    action: fc.constantFrom(...ACTIONS),
    attempt,
  }),
  record({
    kind: kind("receipt"),
    stream: record({ run, number: u32 }),
    full: fc.boolean(),
    first: u48,
    spans: fc.array(span),
  }),
  record({ kind: kind("unread"), serial: u48 }),
  record({ kind: kind("ping"), nonce: u32 }),
  record({ kind: kind("pong"), nonce: u32, firstSerial: u48, via }),
  record({
    kind: kind("offer"),
    roster: bytesOf(0, 100),
    signature: bytesOf(64, 64),
    netKey: bytesOf(32, 32),
    skipped: fc.array(record({ generation: u32, key: bytesOf(32, 32) }), { maxLength: 3 }),
  }),
);

export const content = fc.constantFrom(1, 1, 2, 3, 30).chain((recipients) =>
  record({
    run,
    recipients: fc.constant(recipients),
    records: fc.array<ParcelRecord>(recipients === 1 ? anyRecord : batch(recipients), { maxLength: 4 }),
  }),
);
