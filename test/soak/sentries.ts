import { bodyOf, textOf } from "../../src/sim/index.js";
import type { Exercise, Strand } from "../property/exercise.js";
import { LISTENER } from "./travels.js";

/** The events that one box accepted between two losses of its store. */
interface Shift {
  accepted: string[];
}

/** Unicast events for the moving listener from any box, whatever becomes of its store. */
export class Sentries implements Strand {
  private readonly shifts = new Map<string, Shift>();
  private readonly shiftOf = new Map<string, Shift>();
  private emitted = 0;

  constructor(private readonly exercise: Exercise) {
    exercise.sim.world.observe(({ kind, box }) => kind === "restore" && this.shifts.delete(box));
    exercise.scatter(2, 8, ({ station }) => {
      if (!station.powered) return;
      const text = `sentry ${++this.emitted}`;
      const shift = this.shifts.get(station.label) ?? { accepted: [] };
      this.shifts.set(station.label, shift);
      const params = { source: `sentry-${station.name}`, type: "alert", to: LISTENER, body: bodyOf(text) };
      station.connection.request("emit", params, ({ result }) => {
        if (!result) return;
        shift.accepted.push(text);
        this.shiftOf.set(text, shift);
      });
    });
  }

  /** A shift that ended may have lost its later events, but never one from the middle. */
  breaches(): string[] {
    const seen = new Set<string>();
    for (const entry of this.exercise.history) {
      if (entry.kind === "notification" && entry.notification.method === "event")
        seen.add(textOf(entry.notification.params.body));
    }
    const unbroken = this.exercise.live().map(({ label }) => this.shifts.get(label));
    return [...new Set(this.shiftOf.values())].flatMap((shift) => {
      const saw = [...seen].filter((text) => this.shiftOf.get(text) === shift);
      const due = unbroken.includes(shift) ? shift.accepted : shift.accepted.slice(0, saw.length);
      return String(saw) === String(due) ? [] : [`promise 9: sent ${String(shift.accepted)}, but saw ${String(saw)}`];
    });
  }
}
