import { randomBytes } from "node:crypto";
import { attachmentOf, createLink, traitsOf, type LinkSettings } from "../../firmware-bridge/families.js";
import type { Link } from "../../firmware-bridge/link/link.js";
import type { LoggedFrame } from "../../protocol/api/link-types.js";
import type { Fill } from "../../protocol/fill.js";
import { encodeFrame } from "../../protocol/frame.js";
import type { LinkEvent } from "../../protocol/link-event.js";
import { BLANK_FRAME, reportFrame } from "../engine/link/index.js";
import { Keyring } from "../engine/membership/index.js";
import { isSilenced, type EmconState } from "../gateway/emcon.js";
import type { LinkState, Sample, Tap } from "./tap.js";

const FRAMES_WAITING = 4096;
const RAW_BYTES_KEPT = 64 * 1024;
const LEDGER = "Only the gateway keeps count of the duty cycle. Start it, and check again.";

export interface DeviceTerms {
  name: string;
  settings: LinkSettings;
  fill: Fill;
  silence: EmconState;
  /** Sends no frame and no command that could reach the air, as under EMCON. */
  passive: boolean;
}

/** A link opened with no gateway. The caller holds the home's lock. */
export class DeviceTap implements Tap {
  readonly maxAsked = 8;
  private readonly emcon: boolean;
  readonly hindrance: string | undefined;
  /** The first bytes from a radio, as they came. */
  raw = Buffer.alloc(0);
  private readonly link: Link;
  private readonly keyring: Keyring;
  /** Where stations called from on an IP link, which may list no peers. */
  private readonly addresses = new Map<string, string>();
  private counter = randomBytes(8).readBigUInt64BE();
  private state: Pick<LinkState, "up" | "reason" | "fault"> | undefined;
  private waiting: { frame: LoggedFrame; atMs: number }[] = [];
  private skipped = 0;

  private constructor(private readonly terms: DeviceTerms) {
    const { name, settings, fill, silence } = terms;
    this.emcon = isSilenced(silence, name, attachmentOf(settings).endpoint);
    this.hindrance = traitsOf(settings).dutyCycle && LEDGER;
    this.keyring = new Keyring(fill);
    this.link = createLink(settings, { warn: () => {}, onBytes: (bytes) => this.keepRaw(bytes) });
  }

  static async open(terms: DeviceTerms): Promise<DeviceTap> {
    const tap = new DeviceTap(terms);
    if (tap.emcon) tap.link.known?.recall(terms.silence.known ?? []);
    else tap.link.known?.assume();
    if (tap.emcon || terms.passive) await tap.link.silence(true);
    tap.link.start((event) => tap.take(event));
    return tap;
  }

  sample(): Promise<Sample> {
    const { state, skipped, waiting } = this;
    [this.waiting, this.skipped] = [[], 0];
    return Promise.resolve({
      state: state && { ...state, emcon: this.emcon, device: this.link.device?.() },
      frames: waiting.map(({ frame, atMs }) => ({ ...frame, ageMs: Math.round(performance.now() - atMs) })),
      skipped,
    });
  }

  ask(stations: string[]): Promise<void> {
    const { terms } = this;
    if (!this.state?.up || this.emcon || terms.passive || this.hindrance) return Promise.resolve();
    const asked = terms.fill.roster.members.filter(({ name }) => stations.includes(name)).map(({ number }) => number);
    const sealed = this.keyring.sealHop(encodeFrame({ ...BLANK_FRAME, asked }), this.counter++);
    const addresses = stations.map((station) => this.addresses.get(station));
    for (const address of new Set(addresses)) this.link.transmit([sealed], address, () => this.log(sealed, "out"));
    return Promise.resolve();
  }

  close(): Promise<void> {
    return this.link.close();
  }

  private take(event: LinkEvent): void {
    if (event.kind === "up") this.state = { up: true };
    if (event.kind === "down") this.state = { up: false, reason: event.reason, fault: event.fault };
    if (event.kind !== "frame") return;
    const { verdict, from } = this.log(event.bytes, "in");
    if (verdict === "ok" && from && event.from) this.addresses.set(from, event.from);
  }

  private log(sealed: Uint8Array, direction: LoggedFrame["direction"]): LoggedFrame {
    const { name, fill } = this.terms;
    const frame = { link: name, direction, ageMs: 0, ...reportFrame(sealed, this.keyring, fill.roster) };
    if (this.waiting.length < FRAMES_WAITING) this.waiting.push({ frame, atMs: performance.now() });
    else this.skipped++;
    return frame;
  }

  private keepRaw(bytes: Uint8Array): void {
    if (this.raw.length < RAW_BYTES_KEPT) this.raw = Buffer.concat([this.raw, bytes]);
  }
}
