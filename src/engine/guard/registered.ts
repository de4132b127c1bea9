import { Refusal } from "../../../protocol/api/errors.js";
import { LIMITS } from "../../../protocol/api/limits.js";
import type { Params } from "../../../protocol/api/methods.js";
import { size } from "../../../protocol/api/units.js";
import { ensureIn, type Grants } from "../base/index.js";
import type { Listeners } from "../listeners/index.js";
import type { Outbox } from "../outbox/index.js";

/** An application's names may take this much of its share of the store, and so may the notices about them. */
const OF_ITS_SHARE = 1 / 16;
const MIN_BYTES = 4096;
const NAME_BYTES = 1024;

/** A state is stored twice while its listener moves: with the name, and in the hand-off. */
const roomFor = (unicastFrom: readonly string[], state = ""): number =>
  NAME_BYTES + String(unicastFrom).length + 2 * state.length;

/** What the store holds for one application, or held when last looked at. */
class Held<Key> {
  readonly bytesOf = new Map<Key, number>();
  bytes = 0;

  constructor(private readonly measure: (key: Key) => number) {}

  set(key: Key, bytes = this.measure(key)): void {
    this.bytes += bytes - (this.bytesOf.get(key) ?? 0);
    if (bytes > 0) this.bytesOf.set(key, bytes);
    else this.bytesOf.delete(key);
  }

  /** Whether `holds` is true, if need be after measuring everything again. */
  ensure(holds: () => boolean): boolean {
    if (holds()) return true;
    for (const key of this.bytesOf.keys()) this.set(key);
    return holds();
  }
}

/**
 * Limits what an application's unicast listeners put in the store, which is outside its messages' share: their names
 * and states, and the certified notices that tell other gateways of them.
 */
export class Registered {
  private readonly names = new Map<string, Held<string>>();
  /** The notices of this run, by message number. */
  private readonly notices = new Map<string, Held<number>>();

  constructor(
    private readonly grants: Grants,
    private readonly outbox: Outbox,
    private readonly listeners: Listeners,
  ) {}

  admitListen(application: string, params: Params["listen"], unicastFrom: string[]): void {
    const measure = (number: number): number => this.outbox.messages.unsettledBytes(number);
    for (const notice of this.listeners.takeNotices())
      ensureIn(this.notices, notice.application, () => new Held(measure)).set(notice.number);
    const notices = this.notices.get(application);
    const hasRoom = notices?.ensure(() => notices.bytes <= this.maxBytes(application)) ?? true;
    if (!hasRoom && this.listeners.mayNotify(params)) {
      const full = `Too many notices of takeovers and standbys by "${application}" wait for other stations.`;
      throw new Refusal("store_full", `${full} Wait until those are in reach, or remove them from the net.`);
    }
    this.admit(application, params.listener, roomFor(unicastFrom, this.listeners.inUse(params.listener)?.state));
  }

  admitMove(application: string, { listener, state }: Params["migrate"]): void {
    const resident = this.listeners.inUse(listener);
    if (resident) this.admit(application, listener, roomFor(resident.unicastFrom, state));
  }

  /** The grants have changed, and with them whose each name is. */
  forget(): void {
    this.names.clear();
  }

  private admit(application: string, listener: string, bytes: number): void {
    const names = ensureIn(this.names, application, () => this.storedNames(application));
    const [maxCount, maxBytes] = [this.grants.partOf(LIMITS.listeners), this.maxBytes(application)];
    const grows = (): number => bytes - (names.bytesOf.get(listener) ?? 0);
    if (!names.ensure(() => names.bytesOf.has(listener) || names.bytesOf.size < maxCount))
      throw new Refusal("busy", `"${application}" can have ${maxCount} unicast listeners. Free some with unlisten.`);
    if (!names.ensure(() => grows() <= 0 || names.bytes + grows() <= maxBytes)) {
      const full = `The listeners of "${application}" and their states can take ${size(maxBytes)} of the store.`;
      throw new Refusal("store_full", `${full} Free some with unlisten, or raise applications.${application}.store.`);
    }
    names.set(listener, bytes);
  }

  private storedNames(application: string): Held<string> {
    const names = new Held((listener: string) => {
      const resident = this.listeners.inUse(listener);
      return resident ? roomFor(resident.unicastFrom, resident.state) : 0;
    });
    for (const name of this.listeners.names) if (this.grants.mayBe(application, name)) names.set(name);
    return names;
  }

  private maxBytes(application: string): number {
    return Math.max(Math.floor(OF_ITS_SHARE * this.outbox.room.shares.maxBytes(application)), MIN_BYTES);
  }
}
