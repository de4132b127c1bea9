import { Refusal } from "../../../protocol/api/errors.js";
import { PRECEDENCES, type Precedence } from "../../../protocol/api/types.js";
import { covers, startsLike, type Grant, type GrantTable } from "../../../protocol/grant.js";
import { sum } from "./sum.js";

/** An application's name, or undefined for a caller on wilco.sock or admin.sock. */
type Who = string | undefined;

/** The refusal of what an application may not do, with the setting that it lacks. */
export function forbidden(who: Who, what: string, setting: string): Refusal {
  const where = `applications.${who}.${setting}`;
  return new Refusal("forbidden", `The application "${who}" may not ${what}. See ${where} in wilco.yaml.`);
}

/**
 * Answers what each application may do. A caller that is no application may do everything, and an application that is
 * no longer in wilco.yaml may do nothing. A reload changes the answers, so they must not be kept.
 */
export class Grants {
  constructor(private table: GrantTable = new Map()) {}

  replace(table: GrantTable = new Map()): void {
    this.table = table;
  }

  get applications(): string[] {
    return [...this.table.keys()];
  }

  get all(): GrantTable {
    return this.table;
  }

  get count(): number {
    return this.table.size;
  }

  has(application: string): boolean {
    return this.table.has(application);
  }

  maySend(who: Who, topic: string): boolean {
    return this.allows(who, ({ topics }) => covers(topics.send, topic));
  }

  mayConsume(who: Who, topic: string): boolean {
    return this.allows(who, ({ topics }) => covers(topics.consume, topic));
  }

  /** Whether it may read all of a topic in the journal, whoever sent or consumed it. */
  mayRead(who: Who, topic: string): boolean {
    return this.allows(who, ({ topics }) => covers(topics.read, topic));
  }

  /** Whether it may be this source or listener. */
  mayBe(who: Who, name: string): boolean {
    return this.allows(who, ({ events }) => covers(events.be, name));
  }

  /** Whether it may be some listener that starts with this. */
  mayBeSome(who: Who, prefix: string): boolean {
    return this.allows(who, ({ events }) => events.be.some((pattern) => startsLike(pattern, prefix)));
  }

  /** Whether it may see the multicast events and current values of this source, at any station. */
  maySee(who: Who, source: string): boolean {
    return this.allows(who, ({ events }) => covers(events.be, source) || covers(events.read, source));
  }

  /** Whether it may send a unicast event to this listener. Only one of another application here needs a grant. */
  mayReach(who: Who, listener: string): boolean {
    return this.allows(who, ({ events }) => (this.ownerOf(listener) ?? who) === who || covers(events.send, listener));
  }

  highestPrecedence(who: Who): Precedence {
    return who === undefined ? "flash" : (this.table.get(who)?.precedence ?? "routine");
  }

  /** Refuses a precedence above its highest. */
  requireUse(who: Who, precedence: Precedence): void {
    const highest = this.highestPrecedence(who);
    if (PRECEDENCES.indexOf(precedence) < PRECEDENCES.indexOf(highest))
      throw forbidden(who, `use ${precedence}: its highest is ${highest}`, "precedence");
  }

  /** The rank at which something goes that it has asked for, and that usually has rank `usual`. */
  rankFor(who: Who, usual: number): number {
    return Math.max(usual, PRECEDENCES.indexOf(this.highestPrecedence(who)));
  }

  /** Each application's part of a limit of the station. One more such part is left for wilco.sock. */
  partOf(limit: number): number {
    return Math.floor(limit / (this.table.size + 1));
  }

  /** The fraction of the store that it may fill. */
  storeShare(who: Who): number {
    if (who === undefined) return 1;
    const grant = this.table.get(who);
    if (!grant) return 0;
    if (grant.storeShare !== undefined) return grant.storeShare;
    const shares = [...this.table.values()].map(({ storeShare }) => storeShare);
    return (1 - sum(shares.map((share) => share ?? 0))) / shares.filter((share) => share === undefined).length;
  }

  /** The one application that may consume this topic. */
  consumerOf(topic: string): Who {
    for (const [name, { topics }] of this.table) if (covers(topics.consume, topic)) return name;
    return undefined;
  }

  /** The one application that may be this source or listener. */
  ownerOf(sourceOrListener: string): Who {
    for (const [name, { events }] of this.table) if (covers(events.be, sourceOrListener)) return name;
    return undefined;
  }

  private allows(who: Who, test: (grant: Grant) => boolean): boolean {
    if (who === undefined) return true;
    const grant = this.table.get(who);
    return grant !== undefined && test(grant);
  }
}
