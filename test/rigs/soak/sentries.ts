import { bodyOf, type Station } from "../../../src/sim/index.js";
import type { Exercise } from "../exercise/exercise.js";
import { sightingsOf } from "../oracle/sightings.js";

/** The events that one box accepted between two losses of its store. */
interface Shift {
  accepted: string[];
}

/** Unicast events for one listener from any box, whatever becomes of its store. */
export class Sentries {
  private readonly shifts = new Map<string, Shift>();
  private readonly shiftOf = new Map<string, Shift>();
  private emitted = 0;

  constructor(
    private readonly exercise: Exercise,
    private readonly listener: string,
  ) {
    exercise.sim.world.observe(({ kind, box }) => kind === "restore" && this.shifts.delete(box));
    exercise.scatter(2, 8, ({ station }) => this.emit(station));
  }

  emit(station: Station): void {
    if (!station.powered) return;
    const text = `sentry ${++this.emitted}`;
    const shift = this.shifts.get(station.label) ?? { accepted: [] };
    this.shifts.set(station.label, shift);
    const params = { source: `sentry-${station.name}`, type: "alert", to: this.listener, body: bodyOf(text) };
    station.connection.request("emit", params, ({ result }) => {
      if (!result) return;
      shift.accepted.push(text);
      this.shiftOf.set(text, shift);
    });
  }

  /** A shift that ended may have lost its later events, but never one from the middle. */
  complaints(): string[] {
    const seen = new Set(sightingsOf(this.exercise.history, this.listener).map(({ text }) => text));
    const unbroken = this.exercise.live().map(({ label }) => this.shifts.get(label));
    return [...new Set(this.shiftOf.values())].flatMap((shift) => {
      const saw = [...seen].filter((text) => this.shiftOf.get(text) === shift);
      const due = unbroken.includes(shift) ? shift.accepted : shift.accepted.slice(0, saw.length);
      return String(saw) === String(due)
        ? []
        : [`${this.listener} was sent ${String(shift.accepted)}, but saw ${String(saw)}`];
    });
  }
}
