// The values in vectors.json. A new item or record needs a sample here, and a case in reader/.
import { LAST_POSITION, type Refresh } from "../../../protocol/broadcast-items.js";
import { DEFAULT_VALUE_TTL_MS, type SignedValue } from "../../../protocol/bulletin.js";
import { parcelId, type Frame, type Item } from "../../../protocol/frame.js";
import type { GatewayMessage } from "../../../protocol/hand-off.js";
import { parityOf } from "../../../protocol/parity.js";
import { RECEIPT_STATES, PART_BYTES, type Entry, type ParcelRecord, type Receipt } from "../../../protocol/records.js";

export const RUN = 0xa1a2a3a4a5a6;
const EARLIER_RUN = 0x00b2b3b4b5b6;
const ID = 0x89abcdef;
const OPAQUE = Buffer.from("0001020304050607", "hex");

export function frameOf(fields: Partial<Frame>): Frame {
  return { precedence: 3, remainingMs: 0, more: false, repeat: false, asked: [], told: [], items: [], ...fields };
}

export function entryOf(body: string, fields: Partial<Entry> = {}): Entry {
  const bytes = Buffer.from(body);
  const flags = { holdOnExpiry: false, remember: false, seen: false };
  const counts = { part: 0, ageSeconds: 0, attempt: 0, revision: 0 };
  return { run: RUN, number: 0, format: "bytes", size: bytes.length, bytes, ...flags, ...counts, ...fields };
}

const asking = (...items: Item[]): Frame => frameOf({ asked: [2], items });
const answering = (...items: Item[]): Frame =>
  frameOf({ told: [1], items: [{ kind: "echo", counter: 0x0708 }, ...items] });

const routes = { kind: "routes", runTag: 0xa5a6, relays: true, rosterVersion: 3 } as const;
const route = { seq: 0, metric: 0, rosterVersion: 1, awaySeconds: 0 };

const refresh: Refresh = {
  kind: "refresh",
  station: undefined,
  handle: ID,
  step: 1,
  codec: 0,
  bytes: OPAQUE,
  ageMs: 0,
  ttlMs: undefined,
};
export const REFRESH: Refresh = {
  ...refresh,
  station: 3,
  step: 30,
  codec: 1,
  ageMs: 1250,
  periodMs: 10_000,
  ttlMs: 2 ** 33,
};
const pass = { from: undefined, runTag: 0xb5b6, serial: 300, tag: OPAQUE };
const passed: Item = { kind: "passed", to: 1, receipts: [pass] };
const reference = { station: 3, handle: ID };

const value = { seq: 7, precedence: 3, ttlMs: DEFAULT_VALUE_TTL_MS, ageMs: 0 };
const open = { kind: "open", source: "gps", replaces: "position", type: "fix", epoch: 0 } as const;
export const VALUES: SignedValue[] = [
  { ...value, keyId: "010203040506", content: { ...open, body: { format: "json", bytes: Buffer.from("[1,2]") } } },
  {
    keyId: "111213141516",
    seq: 2 ** 32,
    precedence: 1,
    ttlMs: 60_000,
    ageMs: 150,
    content: { ...open, replaces: "track", epoch: 3, body: { format: "bytes", bytes: OPAQUE } },
  },
  { ...value, keyId: "212223242526", content: { kind: "sealed", parcel: OPAQUE } },
  { ...value, keyId: "313233343536", content: { kind: "retracted" } },
];

export const AUDIENCES = [[2], [4095], [2, 3], [2, 300], [1, 2, 3, 4, 9, 15]];

export const FRAMES: Record<string, Frame> = {
  "a whole parcel": asking({ kind: "whole", parcel: OPAQUE, ageSeconds: 0 }),
  "a whole parcel with an age": asking({ kind: "whole", parcel: OPAQUE, ageSeconds: 300 }),
  "an age in coarse steps": asking({ kind: "whole", parcel: OPAQUE, ageSeconds: 32_768 + 3 * 600 }),
  "a slice": asking({ kind: "slice", id: ID, size: 30, index: 1, bytes: OPAQUE, ageSeconds: 0 }),
  "a repair slice": asking({
    kind: "slice",
    id: ID,
    size: 30,
    index: 255,
    bytes: OPAQUE,
    ageSeconds: 0,
  }),
  "a question that reserves the channel": asking(
    { kind: "ask", id: ID, size: 20_000, sliceBytes: 100 },
    { kind: "reserve", ms: 9000 },
  ),
  "an answer with reports": answering({ kind: "taken", id: 64 }, { kind: "need", id: ID, counts: [0, 128] }),
  "an answer on IP": frameOf({ told: [1], items: [{ kind: "echo", counter: 0x0708, heard: 300 }] }),
  "a bare answer": answering(),
  "a bare answer with a rider": answering({ kind: "rider", parcel: OPAQUE }),
  "an answer with a rider": answering({ kind: "rider", parcel: OPAQUE }, { kind: "want", precedence: 0 }),
  "an answer to a link test": answering({
    kind: "tally",
    test: 513,
    heard: [70, 68, 67, 7],
    spanFrames: 3,
    spanMs: 1260,
  }),
  "a link test's frame": {
    ...answering(),
    asked: [2],
    told: [],
    items: [{ kind: "probe", test: 513, serial: 70, index: 3, paddingBytes: 4 }],
  },
  "an answer from a relay with no room": answering({ kind: "refused", id: ID }),
  "a beacon with no news": frameOf({
    items: [
      { ...routes, after: 0, through: 0, entries: [] },
      { kind: "hears", first: 1, last: Infinity, stations: [] },
    ],
  }),
  "a beacon with a route, a withdrawal, an absence and a request": frameOf({
    items: [
      {
        ...routes,
        relays: false,
        after: 26,
        through: 30,
        entries: [
          { ...route, station: 3, metric: 45 },
          { ...route, station: 4, metric: Infinity },
          { ...route, station: 1, seq: 2, rosterVersion: 3, awaySeconds: 172_800 },
          { ...route, station: 5, seq: 6, metric: Infinity, request: { seq: 7, from: 2 } },
        ],
      },
      { kind: "hears", first: 2, last: 299, stations: [2, 3], reached: [3] },
      { kind: "missed", station: 2, after: 4, through: 9 },
      { kind: "loss", frames: 64, lost: 5 },
    ],
  }),
  "a bridge's beacon, with one route for two ranges of stations": frameOf({
    items: [
      {
        ...routes,
        isBridge: true,
        after: 0,
        through: 5,
        entries: [300, 301, 302, 310, 311].map((station) => ({ ...route, station, metric: 45 })),
      },
      { kind: "hears", first: 1, last: Infinity, stations: [2, 3, 4, 5, 6, 200] },
    ],
  }),
  "a bridge's route that stays on its radio": frameOf({
    items: [
      {
        ...routes,
        isBridge: true,
        after: 0,
        through: 1,
        entries: [{ ...route, station: 2, metric: 90, staysOnLink: true }],
      },
    ],
  }),
  "a leaf's route to a bridge": frameOf({
    items: [{ ...routes, after: 0, through: 1, entries: [{ ...route, station: 2, metric: 45, isBridge: true }] }],
  }),
  "a multicast parcel, and a slice of one": frameOf({
    items: [
      { kind: "cast", id: parcelId(OPAQUE), size: OPAQUE.length, index: 0, bytes: OPAQUE, ageSeconds: 2 },
      { kind: "cast", id: ID, size: 30, index: 4, bytes: OPAQUE, ageSeconds: 0 },
    ],
  }),
  "a refresh, and one with every field": frameOf({ remainingMs: 200, items: [refresh, REFRESH] }),
  "a bare report": frameOf({ items: [refresh] }),
  "a bare report with every field, and a short receipt": frameOf({
    precedence: 2,
    items: [{ ...REFRESH, station: undefined, ttlMs: undefined }, passed],
  }),
  "the parity of a bare report's refresh from station 2, and the refresh with every field": frameOf({
    items: [
      parityOf([
        { ...refresh, station: 2 },
        { ...REFRESH, station: 3 },
      ]),
    ],
  }),
  "two relayed refreshes in one item": frameOf({
    items: [
      {
        kind: "relayed",
        refreshes: [
          { ...refresh, station: 3, ageMs: 1250 },
          { ...refresh, station: 1000, step: 255, ageMs: 200_000 },
        ],
        waitedMs: 100,
      },
    ],
  }),
  "a digest, and whom the station hears and has missed": frameOf({
    items: [
      { kind: "near", stations: [2, 3, 4] },
      { kind: "digest", digest: ID },
      { kind: "overdue", stations: [5], unknown: [] },
      { kind: "overdue", stations: [], unknown: [2, 3] },
    ],
  }),
  "a station that hears nobody": frameOf({ items: [{ kind: "near", stations: [] }] }),
  "a list of values in two pages": frameOf({
    items: [
      {
        kind: "holds",
        of: 3,
        after: 0,
        through: 3 * 2 ** 32 + ID,
        isFull: true,
        values: [
          { station: 2, handle: 5, step: 0 },
          { ...reference, step: 30 },
        ],
      },
      { kind: "holds", of: 3, after: 3 * 2 ** 32 + ID, through: LAST_POSITION, isFull: false, values: [] },
    ],
  }),
  "a mention, a reminder and a request": frameOf({
    items: [
      { kind: "mention", ...reference },
      { kind: "reminder", ...reference, round: 2, stations: [2, 300] },
      { kind: "lacks", of: 3, references: [reference, { station: 300, handle: 5 }] },
    ],
  }),
  "a short receipt, and three in one item": frameOf({
    items: [passed, { ...passed, receipts: [{ ...pass, from: 300 }, pass, { ...pass, from: 4 }] }],
  }),
  "a call": frameOf({ told: [2, 300] }),
  "an urgent call from a station that shares the budget": frameOf({ precedence: 0, repeat: true, told: [2] }),
  "a hello": frameOf({ items: [{ kind: "hello", runTag: 0xa5a6, firstSerial: 2 ** 32 }] }),
  "radio silence": frameOf({ items: [{ kind: "silent" }] }),
  "every flag and both audiences": frameOf({
    precedence: 1,
    remainingMs: 30_000,
    more: true,
    repeat: true,
    asked: [2, 3, 4],
    told: [5, 300],
  }),
};

const stream = { run: RUN, number: 0, topic: "orders", ordered: true };
const earlier = { run: EARLIER_RUN, number: 7, topic: "posé", ordered: false };
const start = { seq: 1, floor: 1 };
const batchOf = (...entries: Entry[]): ParcelRecord => ({ kind: "batch", stream, places: [start], entries });
const notice = { kind: "notice", stream, place: { seq: 9, floor: 4 }, count: 1, attempt: 0 } as const;
const receipt = { kind: "receipt", stream: { run: EARLIER_RUN, number: 7 }, full: false, first: 1 } as const;

const CLAIM_TERMS = {
  lived: [2],
  standby: { stations: [1], groups: ["recce"] },
  instance: { id: 0xa1b2c3d4, isFirst: true, ageMs: 90_000 },
  warrants: [{ by: 2, epoch: 2, heirs: { stations: [3], groups: [] }, signature: Buffer.alloc(64, 0x51) }],
};

export const CONTENTS: Record<string, ParcelRecord[]> = {
  "bare entries, then a gap in the numbers": [
    batchOf(entryOf("a", { number: 5 }), entryOf("", { number: 6 }), entryOf("c", { number: 9 })),
  ],
  "an entry with every field": [
    batchOf(
      entryOf("1]", {
        run: EARLIER_RUN,
        subject: "Route",
        format: "json",
        size: 2 * PART_BYTES + 2,
        part: 2,
        ageSeconds: 61,
        ttlMs: 2 ** 33,
        holdOnExpiry: true,
        remember: true,
        seen: true,
        attempt: 3,
        revision: 0xc1c2c3c4c5c6,
      }),
    ),
  ],
  "an event for a listener that has moved": [
    batchOf(entryOf("go", { eventSeq: 9, registration: 0x5eed1e55, moves: 2 })),
  ],
  "entries with headers, with the id that they answer, and with both": [
    batchOf(
      entryOf("h", { headers: { trace: "7f3a", unit: "" } }),
      entryOf("r", { number: 1, replyTo: { station: 2, run: EARLIER_RUN, number: 300 } }),
      entryOf("b", {
        number: 2,
        subject: "Wilco",
        headers: { by: "the duty officer" },
        replyTo: { station: 30, run: RUN, number: 0 },
      }),
    ),
  ],
  "one entry for each flag": [
    batchOf(
      entryOf("t", { format: "text" }),
      entryOf("h", { number: 1, holdOnExpiry: true }),
      entryOf("r", { number: 2, remember: true }),
      entryOf("s", { number: 3, seen: true }),
    ),
  ],
  "a batch for two recipients, one with a predecessor": [
    {
      kind: "batch",
      stream,
      places: [
        { seq: 40, floor: 38 },
        { ...start, after: { run: EARLIER_RUN, number: 2, last: 17 } },
      ],
      entries: [entryOf("move")],
    },
  ],
  "a batch whose topic is left out, for five recipients of which two lag": [
    {
      kind: "batch",
      stream: { ...stream, topic: "" },
      places: [9, 8, 9, 8, 9].map((floor) => ({ seq: 9, floor })),
      entries: [entryOf("[1]", { format: "json" }), entryOf("[2]", { format: "json", number: 1 })],
    },
  ],
  "a batch before a request for a parcel in full": [batchOf(entryOf("a")), { kind: "unread", serial: 300 }],
  "an unordered batch from an earlier run": [
    { kind: "batch", stream: earlier, places: [start], entries: [entryOf("x", { run: EARLIER_RUN })] },
  ],
  "a probe and the three tombstones": [
    { ...notice, action: "probe" },
    { ...notice, action: "cancel", count: 30 },
    { ...notice, action: "expire", stream: earlier },
    { ...notice, action: "hold", attempt: 2 },
  ],
  "a receipt with every finding": [
    { ...receipt, spans: RECEIPT_STATES.map((finding, at) => ({ finding, count: at + 1 })) },
  ],
  "a receipt with details from a full store": [
    {
      ...receipt,
      full: true,
      first: 300,
      spans: [
        { finding: "pass", count: 1, detail: { attempt: 0, revision: 0xc1c2c3c4c5c6, text: "row 12" } },
        { finding: "rejected", count: 1, detail: { attempt: 1, revision: 0, text: "no such table: units" } },
        { finding: "partial", count: 1, detail: { attempt: 0, revision: 0, part: 3 } },
      ],
    },
  ],
  "a message from an application, behind a stream that it has taken over": [
    {
      kind: "batch",
      stream: { ...stream, topic: "orders\0fires" },
      places: [{ ...start, after: { run: EARLIER_RUN, number: 0, last: 40 } }],
      entries: [entryOf("shot")],
    },
  ],
  "a unicast event from a source that has moved": [
    {
      kind: "batch",
      stream: { ...stream, topic: "\0sentinel\0boss" },
      places: [{ ...start, after: { run: EARLIER_RUN, number: 2, last: 17, from: 3 } }],
      entries: [entryOf("halt", { subject: "order", eventSeq: 18 })],
    },
  ],
  "two multicast events": [
    { kind: "event", source: "gps", type: "fix", seq: 1, epoch: 0, body: { format: "bytes", bytes: OPAQUE } },
    {
      kind: "event",
      source: "gps",
      type: "fix",
      seq: 2,
      epoch: 3,
      body: { format: "json", bytes: Buffer.from("[1,2]") },
      replaces: "position",
      ttlMs: 5000,
    },
  ],
  "a seek and a location": [
    { kind: "seek", listener: "sentinel", serial: 1 },
    {
      kind: "location",
      listener: "sentinel",
      epoch: 2 ** 24,
      station: 3,
      phase: "live",
      registration: 0x5eed1e55,
      serial: 2,
    },
  ],
  "a location with heirs": [
    {
      kind: "location",
      listener: "sentinel/bridge",
      epoch: 2,
      station: 3,
      phase: "live",
      registration: 0x5eed1e55,
      serial: 3,
      ...CLAIM_TERMS,
    },
  ],
  "a ping and a pong": [
    { kind: "ping", nonce: 0xdeadbeef },
    { kind: "pong", nonce: 7, firstSerial: 1000, via: [3, 300] },
  ],
};

export const MESSAGE = batchOf(entryOf("bridge is out", { format: "text" }));
export const PASS: Receipt = {
  ...receipt,
  stream: { run: RUN, number: 0 },
  spans: [{ finding: "pass", count: 1 }],
};

/** What a later release might write, and the part of it that this one reads. */
export const EXTENDED_FRAME = {
  sequence: [3, 2, [25, "new"], [63, "new"], [5, 1, "new"], [OPAQUE, 0, "new"]],
  frame: asking({ kind: "want", precedence: 1 }, { kind: "whole", parcel: OPAQUE, ageSeconds: 0 }),
};
export const EXTENDED_CONTENT = {
  sequence: [
    [23, "new"],
    [6, 7, "new"],
  ],
  records: [{ kind: "ping", nonce: 7 }],
};

const end = { run: RUN, number: 2, last: 17 };
const carried = {
  run: RUN,
  number: 3,
  from: 1,
  source: "boss",
  precedence: 3,
  ordered: true,
  floor: 1,
  seenThrough: 0,
};
const nothing = { ranges: [], details: [], owed: [] };
export const GATEWAY_MESSAGES: GatewayMessage[] = [
  {
    kind: "hand-off",
    registration: 0x5eed1e55,
    listener: "sentinel",
    epoch: 2,
    state: '{"seen":4}',
    unicastFrom: ["*"],
    streams: [
      {
        ...carried,
        after: { ...end, from: 4 },
        ranges: [
          [1, 4, "pass"],
          [5, 5, "rejected"],
        ],
        details: [{ seq: 5, attempt: 1, revision: 0, text: "no" }],
        owed: [[4, 5]],
        highest: 9,
      },
      { ...carried, ...nothing, number: 4, ordered: false, after: null },
      { ...carried, ...nothing, number: 5 },
    ],
    lanes: [{ listener: "boss", count: 3, follows: [{ ...end, from: 2, precedence: 3, takeovers: 0 }] }],
    castSeq: 6,
    ...CLAIM_TERMS,
    forgotten: [{ from: 1, highest: 8, runTags: [0xa4a5a6] }],
  },
  { kind: "takeover", listener: "sentinel", epoch: 2 ** 24, registration: 0x5eed1e55, blind: "standing" },
  { kind: "awaited", listener: "sentinel", end },
  { kind: "settled", listener: "sentinel", end },
];

export const MALFORMED_FRAMES: Record<string, string> = {
  "a negative integer": "0f20",
  "a map": "0fa0",
  "a tag": "0fc100",
  "a float": "0ff93c00",
  "an indefinite length": "0f9f04ff",
  "a string cut short": "0f4401",
  "a missing audience": "03",
  "a bare frame with no audience": "c3",
  "a bare report cut short in its handle": "cb020300",
  "a bare report cut short in its numbers": "fb89abcdef0100",
  "a bare answer cut short": "c70107",
  "an audience out of order": "03820302",
  "station 0 in a bitmap": "034103",
  "a parcel id below 64": "0f183f",
  "routes that start before version 0": "0f850800020102",
  "routes with roster version 0": "0f850800010000",
  "a refresh with step 0": "0f840f010040",
  "no relayed refresh": "0f8318180040",
  "a relayed refresh cut short": "0f83181801480030000000000101",
  "a relayed refresh of station 0": "0f83181800480000000000000101",
  "a relayed refresh with step 0": "0f83181800480030000000000100",
  "a parity of nine stations": "0f841542fe030040",
  "a request cut short": "0f83100003",
  "a list of values cut short": "0f8713030000000305",
  "a short receipt with a short tag": "0f4501" + "00b5b600",
  "a station, and no short receipt for it": "0f4101",
  "more frames lost than counted": "0f830b0102",
  "a slice index past the last symbol": "0f841840181e190100480001020304050607",
};

export const MALFORMED_CONTENTS: Record<string, string> = {
  "bytes in place of a record": "4100",
  "a batch with no entries": "860000006174" + "0100",
  "a bare batch with no entries": "000100",
  "a place for a rank beyond the audience": "00" + "8400010202" + "0040",
  "a floor of 0": "850200006174" + "820101",
  "a pong with no relays field": "83070000",
  "an offer with a short signature": "850840404080",
  "an unknown finding": "850446a1a2a3a4a5a600010f",
};
