import { LIMITS } from "../../../protocol/api/limits.js";
import { packAudience } from "../../../protocol/audience.js";
import { MAX_METRIC, MAX_SEQ, type BeaconItem, type RouteEntry } from "../../../protocol/beacon.js";
import { LAST_POSITION, wrapRefresh, type Reference, type Refresh } from "../../../protocol/broadcast-items.js";
import { handleOf, signBulletin } from "../../../protocol/bulletin.js";
import { encode } from "../../../protocol/cbor.js";
import { encodeConsignment, MAX_RELAYS } from "../../../protocol/consignment.js";
import { encodeFragment } from "../../../protocol/fragment.js";
import { parityOf } from "../../../protocol/parity.js";
import { parcelId, type Frame, type Item } from "../../../protocol/frame.js";
import { ACTIONS, RECEIPT_STATES, PART_BYTES, partCount } from "../../../protocol/records.js";
import type { Entry, ParcelRecord, StreamPosition, Span, StreamHeader } from "../../../protocol/records.js";
import { encodeShortRider } from "../../../protocol/short-receipt.js";
import { cutSlice, slicing, symbolCount } from "../../../protocol/slicing.js";
import { TOPIC, type SeededRandom } from "../../../src/sim/index.js";
import { RUN, VALUES } from "../protocol/samples.js";
import type { Rogue } from "./rogue.js";

const U32 = 2 ** 32 - 1;
const U48 = 2 ** 48 - 1;

/** Well-formed frames that make no sense. Most numbers are tiny, so that they collide, and the rest are extreme. */
export class Nonsense {
  /** An extreme number tends to end its stream, so some runs have few. */
  private readonly extremes: number;
  /** The id of its latest bulletin. */
  private bulletinId = 0;

  constructor(
    private readonly rogue: Rogue,
    private readonly random: SeededRandom,
  ) {
    this.extremes = random.pick([0.002, 0.02, 0.1]);
  }

  frame(): Partial<Frame> {
    const { random, rogue } = this;
    const audience = () => random.pick([[rogue.target], [rogue.target], [], [1, 2, 3, 4095], [rogue.number]]);
    return {
      precedence: random.integer(0, 3),
      remainingMs: random.chance(this.extremes / 10) ? 0xffff * 20 : 0,
      more: random.chance(0.5),
      repeat: random.chance(0.5),
      asked: audience(),
      told: audience(),
      items: this.some(() => this.items()).flat(),
      ...(random.chance(0.05) && this.call()),
    };
  }

  private call(): Partial<Frame> {
    return { asked: [], told: this.random.pick([[this.rogue.target], this.stations()]), items: [] };
  }

  private items(): Item[] {
    const { random, rogue } = this;
    const journey = { ageSeconds: this.number(U32) };
    const records = this.some(() => this.record());
    const header = { precedence: random.integer(0, 3), overtakes: random.chance(0.2) };
    const parcel = rogue.seal(records, header, random.pick([RUN, RUN, this.number(U48)]));
    if (random.chance(0.15)) return this.some(() => this.beaconItem());
    if (random.chance(0.2)) return this.some(() => this.broadcastItem(parcel));
    if (random.chance(0.1)) return [{ kind: "whole", parcel: this.consignment(), ...journey }];
    if (random.chance(0.6)) return [{ kind: "whole", parcel, ...journey }];
    const id = random.pick([64, U32, ...rogue.ids.slice(-3)]);
    const size = random.pick([8, 100, 65_536]);
    const cut = slicing(size, Math.min(random.pick([8, 9, 50]), size));
    const index = this.number(symbolCount(cut) - 1);
    return random.pick<() => Item[]>([
      () => this.contradictorySlices(parcel),
      () => [{ kind: "slice", id, size, index, bytes: random.bytes(cut.sliceBytes), ...journey }],
      () => [{ kind: "rider", parcel }],
      () => this.fragments(parcel).map((fragment) => ({ kind: "whole", parcel: fragment, ...journey })),
      () => [{ kind: "rider", parcel: this.shortRider() }],
      () => [{ kind: "whole", parcel: this.sharedParcel(), ...journey }],
      () => [{ kind: "ask", id, size, sliceBytes: cut.sliceBytes }],
      () => [
        { kind: "echo", counter: random.pick([rogue.echo, this.number(0xffff)]) },
        random.chance(0.5)
          ? { kind: random.pick(["taken", "refused"] as const), id }
          : { kind: "need", id, counts: this.some(() => this.number(255)) },
      ],
      () => [{ kind: "hello", runTag: this.number(0xffff), firstSerial: this.number(U48) }],
      () => [{ kind: "silent" }],
      () => [{ kind: "want", precedence: this.number(3) }],
      () => [{ kind: "reserve", ms: this.number(0xffff) * 20 }],
    ])();
  }

  /** A true tag, mostly for a stream that the target has sent. */
  private shortRider(): Uint8Array {
    const { random, rogue } = this;
    const streams = rogue.heard.slice(-20).flatMap((record) => (record.kind === "batch" ? record.stream : []));
    const spans = this.some(() => ({ finding: random.pick(RECEIPT_STATES), count: this.number(2 ** 44, 1) }));
    const about = { stream: random.pick([this.stream(), ...streams]), first: this.number(U48), full: false };
    const stamp = { runTag: this.number(0xffff), serial: this.number(U48) };
    const key = rogue.keys.pair(rogue.number, rogue.target)!;
    return encodeShortRider(key, rogue.keys.net, stamp, { kind: "receipt", ...about, spans });
  }

  /** A batch for the target and the rogue itself, under a key that may never have been given. */
  private sharedParcel(): Uint8Array {
    const { random, rogue } = this;
    const to = [rogue.number, rogue.target].sort((a, b) => a - b);
    const audienceKey = { number: this.number(U32, 1, 40), given: random.pick([to, [], [rogue.number]]) };
    const places = [this.place(), this.place()];
    return rogue.seal([{ kind: "batch", stream: this.stream(), places, entries: [this.entry(0)] }], {
      to,
      audienceKey,
    });
  }

  private broadcastItem(parcel: Uint8Array): Item {
    const { random } = this;
    const cast = (bytes: Uint8Array): Item => ({
      kind: "cast",
      id: parcelId(bytes),
      size: bytes.length,
      index: 0,
      bytes,
      ageSeconds: this.number(U32),
    });
    return random.pick<() => Item>([
      () => cast(this.bulletin()),
      () => cast(this.bulletin()),
      () => cast(parcel),
      () => cast(wrapRefresh(this.refresh())),
      () => this.refresh(),
      () => {
        const { bytes } = this.refresh();
        const alike = () => ({
          ...this.refresh(),
          ...this.reference(),
          bytes,
          step: random.integer(1, 255),
          ageMs: random.integer(0, 200_000),
        });
        return { kind: "relayed", refreshes: [alike(), ...this.some(alike)], waitedMs: this.number(U32) };
      },
      () => ({
        kind: "lacks",
        of: this.station(),
        references: this.some(() => this.reference()),
      }),
      () => ({ kind: "mention", ...this.reference() }),
      () => ({ kind: "reminder", ...this.reference(), round: this.number(255), stations: this.stations() }),
      () => ({ kind: "digest", digest: this.number(U32) }),
      () => ({
        kind: "holds",
        of: this.station(),
        after: this.number(LAST_POSITION),
        through: random.pick([1, LAST_POSITION]),
        isFull: random.chance(0.2),
        values: this.some(() => ({ ...this.reference(), step: this.number(U32) })),
      }),
      () => ({ kind: "near", stations: this.stations() }),
      () => ({ kind: "overdue", stations: this.stations(), unknown: this.stations() }),
      () => ({ kind: "parity", stations: this.stations().slice(0, 8), check: this.number(U32), sum: parcel }),
      () => parityOf([{ ...this.refresh(), ...this.reference() }]),
      () => ({
        kind: "passed",
        to: this.station(),
        receipts: [this.shortPass(), ...this.some(() => this.shortPass())],
      }),
    ])();
  }

  private shortPass() {
    const from = this.random.pick([undefined, this.station()]);
    return { from, runTag: this.number(0xffff), serial: this.number(U48), tag: this.random.bytes(8) };
  }

  private bulletin(): Uint8Array {
    const { random, rogue } = this;
    const values = this.some(() => ({
      ...random.pick(VALUES),
      seq: this.number(U48),
      precedence: this.number(3),
      ttlMs: random.pick([60_000, this.number(U48, 1)]),
      ageMs: this.number(U32) * 50,
    }));
    const head = { station: rogue.number, era: this.number(U32), runTag: this.number(0xffff) };
    const bytes = signBulletin({ ...head, signsAll: random.chance(0.2), values }, rogue.keys, "none");
    this.bulletinId = parcelId(bytes);
    return bytes;
  }

  private refresh(): Refresh {
    const { random } = this;
    return {
      kind: "refresh",
      ...this.reference(),
      ...(random.chance(0.5) && { station: undefined }),
      step: this.number(U32, 1),
      codec: random.pick([0, this.number(255)]),
      bytes: random.pick([Buffer.from("[3]"), random.bytes(5)]),
      ageMs: this.number(U32) * 50,
      periodMs: random.pick([undefined, 5000, this.number(U32, 1)]),
      ttlMs: random.pick([undefined, this.number(U48, 1)]),
    };
  }

  private reference(): Reference {
    const station = this.random.pick([this.rogue.number, this.station()]);
    return { station, handle: handleOf(this.bulletinId, this.number(U32, 0, 1)) };
  }

  /** It claims no absence for others, which any member can do and which would hold up their messages. */
  private beaconItem(): BeaconItem {
    const { random } = this;
    const through = this.number(U32, 0, 8);
    const span = { after: this.number(through), through };
    const frames = this.number(255);
    return random.pick<BeaconItem>([
      {
        kind: "routes",
        runTag: this.number(0xffff, 0, 1),
        relays: random.chance(0.8),
        isBridge: random.chance(0.5),
        rosterVersion: this.number(2 ** 30 - 1, 1),
        ...span,
        entries: this.some(() => this.route()),
      },
      {
        kind: "hears",
        first: this.station(),
        last: random.pick([Infinity, this.station()]),
        stations: this.stations(),
      },
      { kind: "missed", station: this.station(), after: this.number(U32), through },
      { kind: "loss", frames, lost: this.number(frames) },
    ]);
  }

  private route(): RouteEntry {
    const { random } = this;
    const station = this.station();
    return {
      station,
      seq: this.number(MAX_SEQ),
      metric: random.pick([Infinity, this.number(MAX_METRIC)]),
      rosterVersion: this.number(2 ** 30, 1),
      isBridge: this.random.chance(0.2),
      awaySeconds: station === this.rogue.number ? this.number(U32) : 0,
      request: random.chance(0.3) ? { seq: this.number(MAX_SEQ), from: this.station() } : undefined,
    };
  }

  /** A parcel's fragments, of which some may be false or name anybody. */
  private fragments(parcel: Uint8Array): Uint8Array[] {
    const { random, rogue } = this;
    const cut = slicing(parcel.length, Math.ceil(parcel.length / 2));
    return [0, 1].map((index) => {
      const bytes = random.chance(0.8) ? cutSlice(parcel, cut, index) : random.bytes(cut.sliceBytes);
      const [from, to] = random.chance(0.8) ? [rogue.number, [rogue.target]] : [this.station(), this.stations()];
      return encodeFragment({ precedence: 3, from, to, slice: { id: parcelId(parcel), size: cut.size, index, bytes } });
    });
  }

  /** Something to relay: a header that names anybody, and no true seal. */
  private consignment(): Uint8Array {
    const { random } = this;
    const header = encode([
      this.number(2047, 0, 7),
      this.station(),
      packAudience(this.stations()),
      this.number(U32),
      this.number(U32),
    ]);
    return encodeConsignment({
      via: Array.from({ length: this.number(MAX_RELAYS) }, () => this.station()),
      onward: new Map(this.some(() => [this.station(), this.stations()])),
      parcel: Buffer.concat([header, random.bytes(random.pick([0, 20, 200]))]),
    });
  }

  private station(): number {
    return this.number(4095, 1);
  }

  private stations(): number[] {
    return [...new Set(this.some(() => this.station()))].sort((a, b) => a - b);
  }

  /** A real parcel, cut two ways, with some slices false. */
  private contradictorySlices(parcel: Uint8Array): Item[] {
    const { random } = this;
    const common = { kind: "slice", id: parcelId(parcel), size: parcel.length, ageSeconds: 0 } as const;
    return Array.from({ length: 8 }, () => {
      const cut = slicing(parcel.length, Math.max(Math.ceil(parcel.length / random.integer(2, 3)), 8));
      const index = random.integer(0, 5);
      return {
        ...common,
        index,
        bytes: random.chance(0.2) ? random.bytes(cut.sliceBytes) : cutSlice(parcel, cut, index),
      };
    });
  }

  private record(): ParcelRecord {
    const { random } = this;
    const [stream, place] = [this.stream(), this.place()];
    const kind = random.pick([
      "batch",
      "batch",
      "batch",
      "notice",
      "receipt",
      "receipt",
      "ping",
      "pong",
      "offer",
      "unread",
    ] as const);
    const recent = this.rogue.heard.slice(-20);
    switch (kind) {
      case "batch": {
        let number = this.number(2 ** 47, 0, 12);
        return { kind, stream, places: [place], entries: this.some(() => this.entry(number++)) };
      }
      case "notice": {
        const [count, attempt] = [this.number(U48, 1), this.number(U32 - 1)];
        return { kind, stream, place, count, action: random.pick(ACTIONS), attempt };
      }
      case "receipt": {
        const real = recent.flatMap((record) =>
          record.kind === "batch" ? [{ stream: record.stream, first: record.places[0].floor }] : [],
        );
        const about = random.pick([{ stream, first: this.number(U48) }, ...real]);
        return { kind, ...about, full: random.chance(0.2), spans: this.some(() => this.span()) };
      }
      case "unread":
        return { kind, serial: this.number(U48, 0, 40) };
      case "ping":
        return { kind, nonce: this.number(U32) };
      case "pong": {
        const nonce = recent.findLast((record) => record.kind === "ping")?.nonce ?? 0;
        return { kind, nonce, firstSerial: this.number(U48), via: this.stations() };
      }
      case "offer": {
        const roster = random.pick([random.bytes(20), encode([]), encode([0, 2, 1, 0, this.stations(), []])]);
        const skipped = [{ generation: this.number(U32), key: random.bytes(32) }];
        return { kind, roster, signature: random.bytes(64), netKey: random.bytes(32), skipped };
      }
    }
  }

  private stream(): StreamHeader {
    const { random } = this;
    const topic = random.pick([
      TOPIC,
      TOPIC,
      TOPIC,
      "",
      "__proto__",
      `${TOPIC}\0fires`,
      `${TOPIC}\0`,
      `${TOPIC}\0a\0b`,
    ]);
    return { run: RUN, number: this.number(U32, 0, 8), topic, ordered: random.chance(0.6) };
  }

  private place(): StreamPosition {
    const seq = this.number(2 ** 47, 1);
    const after = { run: RUN, number: this.number(U32, 0, 8), last: this.number(U48) };
    return { seq, floor: this.random.chance(0.1) ? seq : 1, after: this.random.chance(0.2) ? after : undefined };
  }

  private entry(number: number): Entry {
    const { random } = this;
    const size = random.chance(0.9)
      ? random.integer(0, 3)
      : random.pick([PART_BYTES + 1, LIMITS.bodyBytes - PART_BYTES + 1]);
    const part = size === PART_BYTES + 1 ? random.integer(0, 1) : partCount(size) - 1;
    return {
      run: RUN,
      number,
      format: random.pick(["bytes", "bytes", "text", "json"] as const),
      size,
      part,
      bytes: random.bytes(Math.min(size - part * PART_BYTES, PART_BYTES)),
      ageSeconds: this.number(U32),
      ttlMs: random.chance(0.2) ? this.number(U48, 1) : undefined,
      headers: number % 3 === 0 ? Object.fromEntries([["__proto__", "x".repeat(size % 2000)]]) : undefined,
      replyTo: number % 2 === 0 ? { station: 1 + (size % 3), run: RUN, number } : undefined,
      holdOnExpiry: random.chance(0.5),
      remember: random.chance(0.5),
      seen: random.chance(0.5),
      attempt: this.number(U32 - 1),
      revision: this.number(U48, 0, 1),
    };
  }

  private span(): Span {
    const finding = this.random.pick(RECEIPT_STATES);
    if (this.random.chance(0.5)) return { finding, count: this.number(2 ** 44, 1) };
    const detail = { attempt: this.number(U32 - 1), revision: this.number(U48), part: this.number(511) };
    return { finding, count: 1, detail };
  }

  private number(max: number, min = 0, spread = 3): number {
    return this.random.chance(this.extremes) ? max : Math.min(this.random.integer(min, min + spread), max);
  }

  private some<T>(make: () => T): T[] {
    return Array.from({ length: this.random.integer(1, 3) }, make);
  }
}
