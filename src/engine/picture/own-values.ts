import { Refusal } from "../../../protocol/api/errors.js";
import { LIMITS } from "../../../protocol/api/limits.js";
import { DEFAULT_VALUE_TTL_MS, keyIdOf } from "../../../protocol/bulletin.js";
import type { CastEvent } from "../../../protocol/event-records.js";
import { ROUTINE, sum } from "../base/index.js";
import type { Emission } from "../multicast/index.js";
import { timelineAfter, valueKey, type Held, type Timeline } from "./held.js";
import type { PictureParts } from "./parts.js";

/** What this station's applications last said of one value in this run. */
export interface OwnValue extends Timeline {
  key: string;
  keyId: string;
  source: string;
  seq: number;
  /** Undefined once it is retracted. */
  event: CastEvent | undefined;
  precedence: number;
  /** Undefined for everyone, and empty if it stays here. */
  to: number[] | undefined;
  untilMs: number;
  mustSign: boolean;
  /** The net has yet to be given this version. It gets its form only when a link takes it. */
  isDue: boolean;
  /** How often it has been signed again, to get above another box's or run's version. */
  raises: number;
  /** No further raise comes before this. */
  pausedUntilMs?: number;
}

/** Retractions have room beyond the limit on values, since a station at that limit retracts to make room. */
const MAX_WITH_RETRACTIONS = 2 * LIMITS.stationValues;

const bytesOf = (own: OwnValue | undefined): number => own?.event?.body.bytes.length ?? 0;

/** One application's part of the station's limits, and the sources that count towards it. */
export interface Part {
  count: number;
  bytes: number;
  has(source: string): boolean;
}

/** This station's own current values, within its limits. */
export class OwnValues {
  readonly all = new Map<string, OwnValue>();
  private readonly secret: Uint8Array;
  private bytes = 0;

  constructor(private readonly parts: PictureParts) {
    this.secret = parts.keyring.keyIdSecret;
  }

  /** Throws a refusal if there is no room. */
  set({ event, precedence, to }: Emission, signed: boolean): OwnValue {
    const { timers, values } = this.parts;
    const ids = this.idsOf(event.source, event.replaces!);
    const old = this.all.get(ids.key);
    // The values that the net keeps from an earlier run count too.
    const maxCount = old?.event ? Infinity : LIMITS.stationValues - (old ? 0 : this.earlier(ids.key));
    this.makeRoom(ids.key, event.body.bytes.length, maxCount);
    const held = values.get(ids.key);
    const isShared = held !== undefined && values.isLive(held) && held.signed.content.kind !== "retracted";
    return this.put({
      ...ids,
      ...timelineAfter(old, timers.nowMs),
      seq: event.seq,
      event,
      precedence,
      to,
      untilMs: timers.nowMs + (event.ttlMs ?? DEFAULT_VALUE_TTL_MS),
      mustSign: signed || (old?.isDue === true && old.mustSign),
      isDue: to?.length !== 0 || isShared,
      raises: 0,
    });
  }

  /** A key that this run has not used is retracted too, since the net may have it from an earlier run. */
  retract(source: string, replaces: string): OwnValue {
    const { timers, values, publisher } = this.parts;
    const ids = this.idsOf(source, replaces);
    const [old, held] = [this.all.get(ids.key), values.get(ids.key)];
    this.makeRoom(ids.key, 0, MAX_WITH_RETRACTIONS);
    const seq = publisher.seqOf(source) + 1;
    publisher.resume(source, seq);
    return this.put({
      ...ids,
      ...timelineAfter(undefined, timers.nowMs),
      seq,
      event: undefined,
      precedence: old?.precedence ?? held?.signed.precedence ?? ROUTINE,
      to: undefined,
      untilMs: Math.max(held?.untilMs ?? timers.nowMs + DEFAULT_VALUE_TTL_MS, timers.nowMs + 1),
      mustSign: true,
      isDue: old?.to?.length !== 0 || held !== undefined,
      raises: 0,
    });
  }

  /** Whether a value of so many bytes, or else a retraction, keeps an application within its part. */
  fitsIn(part: Part, source: string, replaces: string, bytes: number | undefined): boolean {
    const { directory, values } = this.parts;
    const { key } = this.idsOf(source, replaces);
    const [old, held] = [this.all.get(key), values.from(directory.self)];
    const isReplacement = old !== undefined && this.isNeeded(old);
    if (bytes === undefined ? isReplacement || held.has(key) : isReplacement && bytes <= bytesOf(old)) return true;
    if (this.all.size + held.size < part.count && this.bytes + (bytes ?? 0) <= part.bytes) return true;
    const own = [...this.all.values()].filter((each) => each !== old && this.isNeeded(each) && part.has(each.source));
    const earlier = [...held.values()].filter(
      (each) =>
        each.key !== key && !this.all.has(each.key) && each.event && values.isLive(each) && part.has(each.event.source),
    );
    const hasRoom = isReplacement || own.length + earlier.length < part.count;
    return hasRoom && sum(own.map(bytesOf)) + (bytes ?? 0) <= part.bytes;
  }

  /** Whether it is a live value, or a retraction that has yet to be sent. */
  private isNeeded({ untilMs, event, isDue }: OwnValue): boolean {
    return this.parts.timers.nowMs < untilMs && (event !== undefined || isDue);
  }

  private idsOf(source: string, replaces: string): Pick<OwnValue, "key" | "keyId" | "source"> {
    const keyId = keyIdOf(this.secret, source, replaces);
    return { source, keyId, key: valueKey(this.parts.directory.self, keyId) };
  }

  /** How many live values of an earlier run there are, other than this one. It is 0 while that cannot matter. */
  private earlier(key: string): number {
    const { directory, values } = this.parts;
    const held = values.from(directory.self);
    if (this.all.size + held.size < LIMITS.stationValues) return 0;
    const counts = (each: Held): boolean => each.key !== key && !this.all.has(each.key) && values.isLive(each);
    return [...held.values()].filter((each) => each.signed.content.kind !== "retracted" && counts(each)).length;
  }

  private put(own: OwnValue): OwnValue {
    this.bytes += bytesOf(own) - bytesOf(this.all.get(own.key));
    this.all.set(own.key, own);
    return own;
  }

  private makeRoom(key: string, bytes: number, maxCount: number): void {
    const old = this.all.get(key);
    const { broadcaster } = this.parts;
    const { stationValues, stationValueBytes } = LIMITS;
    const fits = (): boolean =>
      this.all.size + Number(!old) <= maxCount && this.bytes - bytesOf(old) + bytes <= stationValueBytes;
    for (const own of this.all.values()) {
      if (fits()) return;
      if (own === old || this.isNeeded(own)) continue;
      this.all.delete(own.key);
      this.bytes -= bytesOf(own);
      broadcaster.withdraw(own.key);
    }
    if (fits()) return;
    const limits = `${stationValues} current values, with ${stationValueBytes / 2 ** 20} MiB of bodies`;
    throw new Refusal("picture_full", `A station can have ${limits}. Retract some, or give them a shorter ttlMs.`);
  }
}
