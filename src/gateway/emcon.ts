import { isDeepStrictEqual } from "node:util";
import { isSameEndpoint } from "../../firmware-bridge/link/device-names.js";
import type { Link } from "../../firmware-bridge/link/link.js";
import type { Params, Results } from "../../protocol/api/methods.js";
import { Refusal } from "../../protocol/api/errors.js";
import type { Info, NotSilent } from "../../protocol/api/types.js";
import type { Answer } from "../api/session.js";
import type { Log } from "../common/log.js";
import type { Input } from "../engine/base/index.js";
import { unknownLink } from "../engine/link/index.js";
import type { Clock } from "./clock.js";
import { HeldLedger, type HeldRecord } from "./emcon-held.js";
import { EmconWatch } from "./emcon-watch.js";

/** What is under radio silence. `station` covers every link, including those that are configured later. */
export interface EmconState {
  station: boolean;
  links: string[];
  /** The devices and addresses of the silent links. They stay silent if their link is renamed. */
  endpoints?: string[];
  /** The devices that had shown their kind when silence was ordered. See `KnownDevice`. */
  known?: string[];
}

export const isSilenced = ({ station, links, endpoints = [] }: EmconState, name: string, endpoint?: string): boolean =>
  station || links.includes(name) || endpoints.some((each) => isSameEndpoint(each, endpoint));

/** Where radio silence is kept: outside the store, so that wiping the store does not end it. */
export interface EmconRecord {
  read(): EmconState;
  /** The state is on disk when this returns. */
  write(state: EmconState): void;
}

const LIFTED = "EMCON was lifted before it fell silent.";

/** Radio silence. An order is recorded first. Then the drivers enforce it, and the engine is told to wait. */
export class Emcon {
  private state: EmconState;
  private readonly announcing = new Map<string, () => void>();
  private readonly ledger: HeldLedger;
  private readonly watch: EmconWatch;
  private readonly record: EmconRecord;

  constructor(
    around: { emcon: EmconRecord; held?: HeldRecord; clock: Clock; log: Log },
    private readonly links: ReadonlyMap<string, Link>,
    private readonly tellEngine: (input: Input) => void,
  ) {
    const record = (this.record = around.emcon);
    this.state = record.read();
    this.ledger = new HeldLedger(around.held, around.clock);
    this.watch = new EmconWatch(
      {
        links: () => this.silentLinks().map((name) => [name, links.get(name)!]),
        covers: ({ link, endpoint }) => isSilenced(this.state, link, endpoint),
      },
      this.ledger,
      around,
    );
  }

  get coversStation(): boolean {
    return this.state.station;
  }

  /** Applies the recorded silence to new drivers or to a new engine. */
  restore(names: Iterable<string>): void {
    this.followRenames();
    this.ledger.follow(this.links);
    for (const link of this.links.values()) link.known?.recall(this.state.known ?? []);
    const silent = this.silentLinks();
    for (const name of names) if (silent.includes(name)) this.watch.expect(name, this.switchLink(name, true, false));
    this.watch.check();
  }

  /** Prepares a driver for closing. If its link is silent, this waits until the radio's queue is empty. */
  async retire(name: string, link: Link): Promise<void> {
    if (this.silentLinks().includes(name)) await link.silence(true);
  }

  beforeSending(link: Link, frames: Uint8Array[]): void {
    this.ledger.beforeSending(link, frames);
  }

  /** Every driver has closed for good. */
  linksClosed(): void {
    this.ledger.follow(new Map());
  }

  /** The links under EMCON that are not known to be silent. A list that would be empty is left out. */
  doubts(more: NotSilent[] = []): Pick<Info, "notSilent" | "unproven"> {
    const notSilent = [...this.watch.notSilent(), ...more];
    const unproven = this.watch.unproven(notSilent);
    return { ...(notSilent.length > 0 && { notSilent }), ...(unproven.length > 0 && { unproven }) };
  }

  /** Returns whether the order is in force, which may be long before it is answered. */
  call({ on, link, announce }: Params["emcon"], answer: (answer: Answer) => void): boolean {
    const all = [...this.links.keys()];
    const refuse = (refusal: Refusal): false => (answer({ refusal }), false);
    if (link !== undefined && !this.links.has(link)) return refuse(unknownLink(link, all));
    const before = this.silentLinks();
    const others = [...new Set([...this.state.links, ...before])].filter((name) => name !== link);
    const next: EmconState =
      link === undefined
        ? { station: on, links: [] }
        : this.withEndpoints({
            station: on && this.state.station,
            links: on ? [...others, link] : others,
            endpoints: this.state.endpoints?.filter((each) => !isSameEndpoint(each, this.links.get(link)?.endpoint)),
          });
    if (next.station || next.links.length > 0) Object.assign(next, this.knownDevices());
    const failure = this.save(next);
    // Silence starts even if it cannot be recorded, but it ends only once its end is recorded.
    if (failure && !on) return refuse(failure);
    this.state = next;
    const ordered = link === undefined ? all : [link];
    for (const name of ordered.filter((each) => on || before.includes(each)))
      this.watch.expect(name, this.switchLink(name, on, announce && !before.includes(name)));
    this.watch.whenSettled(link, () =>
      answer(failure ? { refusal: failure } : { result: this.result(on ? ordered : []) }),
    );
    return true;
  }

  stop(): void {
    this.watch.stop();
  }

  lastFrameSent(name: string): void {
    this.announcing.get(name)?.();
    this.announcing.delete(name);
  }

  private result(ordered: string[]): Results["emcon"] {
    const underOrders = this.silentLinks();
    const lifted = ordered.filter((name) => this.links.has(name) && !underOrders.includes(name));
    const doubts = this.doubts(lifted.map((link) => ({ link, reason: LIFTED })));
    return { silent: underOrders.filter((name) => !doubts.notSilent?.some(({ link }) => link === name)), ...doubts };
  }

  private followRenames(): void {
    const { state } = this;
    if (state.station) return;
    const silent = [...this.links].filter(([name, { endpoint }]) => isSilenced(state, name, endpoint));
    this.state = this.withEndpoints({
      ...state,
      links: [...new Set([...state.links, ...silent.map(([name]) => name)])],
    });
    if (!isDeepStrictEqual(this.state, state)) this.save(this.state);
  }

  private withEndpoints({ endpoints = [], ...rest }: EmconState): EmconState {
    const all = new Set([...endpoints, ...rest.links.flatMap((name) => this.links.get(name)?.endpoint ?? [])]);
    return { ...rest, ...(all.size > 0 && { endpoints: [...all] }) };
  }

  private knownDevices(): Pick<EmconState, "known"> {
    const known = [...this.links.values()].flatMap((link) => link.known?.proof ?? []);
    return known.length > 0 ? { known } : {};
  }

  private save(state: EmconState): Refusal | undefined {
    try {
      this.record.write(state);
      return undefined;
    } catch (error) {
      const cause = (error as Error).message;
      return new Refusal("store_failed", `EMCON could not be saved, so a restart would undo this change: ${cause}`);
    }
  }

  private silentLinks(): string[] {
    return [...this.links.keys()].filter((name) => this.state.station || this.state.links.includes(name));
  }

  private async switchLink(name: string, on: boolean, announce: boolean): Promise<void> {
    this.lastFrameSent(name);
    this.tellEngine({ kind: "emcon", link: name, on, announce });
    if (on && announce) await new Promise<void>((resume) => this.announcing.set(name, resume));
    const link = this.links.get(name);
    if (on && announce && link?.handedOver) await link.handedOver();
    await link?.silence(this.silentLinks().includes(name));
  }
}
