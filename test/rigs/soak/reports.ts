import type { Notification } from "../../../protocol/api/types.js";
import { bodyOf, DAY, textOf, type Connection, type Station } from "../../../src/sim/index.js";
import { Subscriber } from "../../../src/sim/subscriber.js";
import type { Exercise, Strand } from "../exercise/exercise.js";

/**
 * In half of the seeds every station reports regularly under one key, through all mishaps, which also makes messages to
 * `all` go by flood. Once the net is healed, every station must come to hold every other's last value.
 */
export class Reports implements Strand {
  private readonly reporters = new Map<Station, Reporter>();
  /** Who emitted each text. */
  private readonly authors = new Map<string, string>();
  private readonly isOn: boolean;

  constructor(private readonly exercise: Exercise) {
    const { random, sim, habits } = exercise;
    this.isOn = random.chance(0.5);
    const periodMs = Math.max(4 * habits.paceMs, exercise.layout.links.radio ? 10_000 : 0);
    const tick = (): void => {
      for (const station of exercise.live()) {
        const reporter = this.ensureReporter(station);
        sim.time.after(
          random.between(0, periodMs / 50) + (periodMs * station.fill.station) / 8,
          () => exercise.healed || reporter.report(),
        );
      }
      if (!exercise.healed) sim.time.after(periodMs, tick);
    };
    if (this.isOn) tick();
  }

  heal(): void {
    for (const station of this.isOn ? this.exercise.live() : []) this.ensureReporter(station).finish();
  }

  settled(): boolean {
    return this.stale().length === 0;
  }

  breaches(): string[] {
    return [...this.stale(), ...[...this.reporters.values()].flatMap(({ complaints }) => complaints)];
  }

  private stale(): string[] {
    const live = this.exercise.live().flatMap((station) => this.reporters.get(station) ?? []);
    return live.flatMap((reader) =>
      live
        .filter(({ name, last }) => last === undefined || reader.picture.get(name) !== last)
        .map(
          ({ name, last }) => `picture, ${reader.name}: has ${reader.picture.get(name)} of ${name}, and not ${last}`,
        ),
    );
  }

  private ensureReporter(station: Station): Reporter {
    if (!this.reporters.has(station)) this.reporters.set(station, new Reporter(station, this.authors).start());
    return this.reporters.get(station)!;
  }
}

class Reporter extends Subscriber {
  readonly complaints: string[] = [];
  readonly picture = new Map<string, string>();
  /** Its last value, once the gateway has taken it. */
  last: string | undefined;
  private isFinishing = false;

  constructor(
    box: Station,
    private readonly authors: Map<string, string>,
  ) {
    super(box);
  }

  get name(): string {
    return this.box.name;
  }

  report(): void {
    const text = `${this.authors.size}`;
    this.authors.set(text, this.name);
    const value = { source: "gps", type: "report", replaces: "own", ttlMs: DAY, body: bodyOf(text) };
    const { isFinishing, connection } = this;
    connection?.request("emit", value, ({ refusal, result }) => {
      if (isFinishing && refusal) connection.close();
      if (isFinishing && result) this.last = text;
    });
  }

  finish(): void {
    this.isFinishing = true;
    this.report();
  }

  protected subscribe(connection: Connection): void {
    this.picture.clear();
    connection.request(
      "listen",
      { listener: `map-${this.box.label}`, types: ["report"], current: true },
      ({ refusal }) => {
        if (refusal) connection.close();
      },
    );
    if (this.isFinishing) this.report();
  }

  protected hear({ method, params }: Notification): void {
    if (method !== "event") return;
    const text = textOf(params.body);
    if (this.authors.get(text) !== params.station)
      this.complaints.push(`picture, ${this.name}: got ${text} from ${params.station}, which never emitted it`);
    this.picture.set(params.station, text);
  }
}
