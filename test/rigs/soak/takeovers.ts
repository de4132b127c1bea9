import type { Status } from "../../../protocol/api/types.js";
import type { Station } from "../../../src/sim/index.js";
import { Roamer } from "../sim/roamer.js";
import type { Exercise, Strand } from "../exercise/exercise.js";
import { sightingsOf, unmarkedRepeats } from "../oracle/sightings.js";
import { Sentries } from "./sentries.js";
import { Doorman, Warden, WARDEN } from "./warden.js";

/** A takeover can bid too low for each one before it that its station missed. More than that is a fight. */
const MAX_RESCUES = 4;

/**
 * Promise 9 for a listener that moves, is taken over with no warning, and lives on stores that get lost. Every event
 * comes at least once, repeats are marked, and in the end one program has the name and the others have been told.
 */
export class Takeovers implements Strand {
  private readonly wardens: Warden[] = [];
  private readonly sentries: Sentries;
  private readonly runner: Roamer;
  private rescues = 0;

  constructor(private readonly exercise: Exercise) {
    const { random, sim, sheltered } = exercise;
    const stations = exercise.live();
    const safe = stations.filter(({ name }) => sheltered.has(name));
    const exposed = stations.filter((station) => !safe.includes(station));
    for (const station of stations) new Doorman(station, () => this.welcome(station)).start();
    this.post(random.pick([...exposed, random.pick(stations)]), false);
    this.sentries = new Sentries(exercise, WARDEN);
    this.runner = new Roamer("runner", sim.world, random.pick(safe), random.fork("runner"));
    exercise.scatter(0, 4, () => this.runner.emit(WARDEN));
    exercise.scatter(0, 1, () => this.runner.move(random.pick(safe)));
    exercise.scatter(0, 2, ({ station }) => this.post(station, true));
    exercise.scatter(0, 2, () => this.onDuty().at(-1)?.move(random.pick(stations).name));
  }

  /** Every box must be able to reach whoever has the name now. */
  heal(): void {
    for (const station of this.exercise.live()) this.sentries.emit(station);
  }

  /** An operator takes the name over only when no program is left to listen. */
  settled(): boolean {
    const { exercise } = this;
    if (this.onDuty().length === 0 && this.rescues++ < MAX_RESCUES)
      this.post(exercise.random.pick(exercise.live()), true);
    // A lost store can bring an old listener back, which nothing shows until events come to it.
    if (this.onDuty().length > 1 && exercise.history.some(({ kind }) => kind === "restore"))
      for (const { station } of this.onDuty()) this.sentries.emit(station);
    return this.runner.idle && this.onDuty().length === 1;
  }

  breaches(outboxes: Status[]): string[] {
    const places = this.onDuty().map(({ station }) => station.label);
    const seen = new Set(sightingsOf(this.exercise.history, WARDEN).map(({ text }) => text));
    return [
      ...(places.length === 1 ? [] : [`${WARDEN} ends up listening at [${String(places)}]`]),
      ...this.sentries.complaints(),
      ...this.runner.complaints,
      ...this.runner.sent.filter(({ text }) => !seen.has(text)).map(({ text }) => `${WARDEN} never saw ${text}`),
      ...unmarkedRepeats(this.exercise.history, WARDEN),
      ...outboxes.flatMap(({ id, recipients: [row] }) =>
        row?.name === WARDEN && row.status !== "pass" ? [`${id} is ${JSON.stringify(row)}`] : [],
      ),
    ].map((complaint) => `promise 9: ${complaint}`);
  }

  private onDuty(): Warden[] {
    const live = this.exercise.live();
    return this.wardens.filter(({ ended, leaving, station }) => !ended && !leaving && live.includes(station));
  }

  private post(station: Station, takeover: boolean): void {
    this.wardens.push(
      new Warden(station, this.exercise.random.fork(`warden ${this.wardens.length}`), takeover).start(),
    );
  }

  /** A program that is still there from an earlier stay makes way. */
  private welcome(station: Station): void {
    for (const warden of this.onDuty()) if (warden.station === station) warden.stop();
    this.post(station, false);
  }
}
