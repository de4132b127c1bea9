import { traitsOf, type LinkSettings } from "../../firmware-bridge/families.js";
import { frameAirMs, type LinkTraits, type SentReports } from "../../protocol/airtime.js";
import type { Clock } from "../gateway/clock.js";
import { FadingPath, type Fading } from "./fading.js";
import { Medium, type Impairments, type SentFrame } from "./medium.js";
import { Radio, type Burst, type Ether, type Quirks } from "./radio.js";
import type { SeededRandom } from "./seeded-random.js";

export interface RadioConditions extends Partial<Impairments>, Quirks {
  /** Makes the radios say when they have sent, whatever their profile. */
  saysSent?: SentReports;
  /** A carrier takes one slot to detect. */
  slotMs?: number;
  /** The chance that a radio with carrier sense takes a clear slot. */
  persist?: number;
  /** A frame with a bit error fails the checksum of the modem or the driver, and is not heard. */
  bitErrorRate?: number;
  fading?: Fading;
  /** Whether frames take the traits' `cableMs` between box and radio. Over a pseudo-terminal or TCP they do not. */
  cable?: boolean;
}

/** How radios with these settings take a clear channel. */
export function accessOf(settings: LinkSettings): RadioConditions {
  if (!("persistence" in settings)) return {};
  // A driver may choose the slot. With an even chance, the mean wait is one slot.
  const slotMs = settings.slotMs ?? traitsOf({ ...settings, persistence: 0.5 }).accessMs;
  return { slotMs: Math.max(slotMs, 1), persist: settings.persistence };
}

const ROUNDING_MS = 1e-6;

/** One frequency. A keyed radio hears nothing, and signals that overlap at a receiver destroy each other there. */
export class RadioChannel extends Medium<Radio> {
  bitErrorRate: number;
  fading: Fading | undefined;
  /** While set, radios with carrier sense find the channel busy. */
  isJammed = false;
  private readonly ether: Ether;
  private readonly paths = new Map<string, FadingPath>();
  /** Those that a frame still in the air could overlap. */
  private readonly bursts = new Set<Burst>();

  constructor(traits: LinkTraits, conditions: RadioConditions, clock: Clock, random: SeededRandom) {
    super(conditions.saysSent ? { ...traits, saysSent: conditions.saysSent } : traits, conditions, clock, random);
    const { slotMs = 20, persist = 0.25 } = conditions;
    const access = random.fork("access");
    this.bitErrorRate = conditions.bitErrorRate ?? 0;
    this.fading = conditions.fading;
    this.ether = {
      quirks: conditions,
      clock,
      slotMs,
      cableMs: conditions.cable ? traits.cableMs : 0,
      takesSlot: (radio, atMs) => !this.isJammed && !this.sensesCarrier(radio, atMs) && access.chance(persist),
      burstChanged: (burst) => this.burstChanged(burst),
      carry: (radio, frame, fromMs, toMs) => this.carry(radio, frame, fromMs, toMs),
    };
  }

  /** A radio counts a burst only when it ends. */
  override airtimeSoFarMs(): number {
    const keyed = [...this.bursts].filter(({ offMs }) => offMs === Infinity);
    return keyed.reduce((sum, { onMs }) => sum + this.clock.nowMs() - onMs, super.airtimeSoFarMs());
  }

  protected newPort(label: string): Radio {
    return new Radio(label, this.traits, this.ether);
  }

  protected handOver(to: Radio, frame: SentFrame): void {
    to.receive(frame.bytes);
  }

  private sensesCarrier(listener: Radio, atMs: number): boolean {
    for (const { radio, onMs, offMs } of this.bursts) {
      const detected = onMs + this.ether.slotMs - ROUNDING_MS <= atMs && atMs < offMs;
      if (detected && this.reaches(radio.label, listener.label)) return true;
    }
    return false;
  }

  private burstChanged(changed: Burst): void {
    const { traits } = this;
    this.bursts.add(changed);
    const forgottenMs =
      changed.onMs - (this.ether.quirks.airFactor ?? 1) * frameAirMs(traits, traits.mtu) - 2 * traits.blockMs;
    for (const burst of this.bursts) if (burst.offMs < forgottenMs) this.bursts.delete(burst);
    if (!traits.carrierSense) this.reportCarriers();
  }

  /** A transparent radio shows a carrier only by the bytes that it puts out, and it puts out none in a collision. */
  private reportCarriers(): void {
    const keyed = [...this.bursts].filter((burst) => burst.offMs === Infinity);
    for (const listener of this.ports.values()) {
      const [only, other] = keyed.filter((burst) => this.drowns(burst, listener));
      listener.hearCarrier(only !== undefined && !other && only.sounding && only.radio !== listener);
    }
  }

  private drowns({ radio }: Burst, listener: Radio): boolean {
    return radio === listener || this.reaches(radio.label, listener.label);
  }

  private carry(sender: Radio, frame: SentFrame, fromMs: number, toMs: number): void {
    this.noteSent(sender, frame);
    const rivals = [...this.bursts].filter(
      ({ radio, onMs, offMs }) => radio !== sender && onMs < toMs - ROUNDING_MS && offMs > fromMs + ROUNDING_MS,
    );
    const bitErrorChance = 1 - (1 - this.bitErrorRate) ** (8 * (frame.bytes.length + this.traits.framingBytes));
    for (const listener of this.ports.values()) {
      if (!this.reaches(sender.label, listener.label)) continue;
      if (rivals.some((rival) => this.drowns(rival, listener))) listener.counters.collisions++;
      else if (this.path(sender, listener, fromMs)?.fadesDuring(fromMs, toMs)) listener.counters.lost++;
      else if (this.random.chance(bitErrorChance)) listener.counters.corrupt++;
      else this.arrive(listener, frame);
    }
  }

  private path(a: Radio, b: Radio, nowMs: number): FadingPath | undefined {
    if (!this.fading) return undefined;
    const pair = [a.label, b.label].sort().join(" ");
    if (!this.paths.has(pair)) this.paths.set(pair, new FadingPath(this.fading, this.random.fork(pair), nowMs));
    return this.paths.get(pair);
  }
}
