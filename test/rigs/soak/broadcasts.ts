import type { Notification } from "../../../protocol/api/types.js";
import { bodyOf, textOf, type Connection } from "../../../src/sim/index.js";
import { Subscriber } from "../../../src/sim/subscriber.js";
import type { Exercise, Strand } from "../exercise/exercise.js";

/** Multicast events may be lost, but are never repeated or out of order while their two ends keep running. */
export class Broadcasts implements Strand {
  private readonly plotters: Plotter[];

  constructor(exercise: Exercise) {
    const { random } = exercise;
    this.plotters = exercise.live().map((station) => new Plotter(station).start());
    exercise.scatter(1, 3, () => {
      const plotter = random.pick(this.plotters);
      const replaces = random.pick([undefined, "position"]);
      plotter.emit(replaces);
      exercise.later(() => plotter.emit(replaces));
    });
  }

  breaches(): string[] {
    return this.plotters.flatMap(({ complaints }) => complaints);
  }
}

/** Reports positions, under a new source name on each connection, and listens to everybody's. */
class Plotter extends Subscriber {
  readonly complaints: string[] = [];
  private latest = new Map<string, number>();
  private connections = 0;
  private emitted = 0;

  emit(replaces: string | undefined): void {
    const source = `${this.box.label}-${this.connections}`;
    this.connection?.request("emit", { source, type: "position", replaces, body: bodyOf(`${++this.emitted}`) });
  }

  protected subscribe(connection: Connection): void {
    this.connections++;
    this.latest = new Map();
    connection.request("listen", { listener: `plotter-${this.box.label}`, types: ["position"] }, ({ refusal }) => {
      if (refusal) connection.close();
    });
  }

  protected hear({ method, params }: Notification): void {
    if (method !== "event") return;
    // A current value is in order for its key, and other events are for their source.
    const series = `${params.source} ${params.replaces}`;
    const [count, before] = [Number(textOf(params.body)), this.latest.get(series) ?? 0];
    if (!(count > before))
      this.complaints.push(`multicast, ${this.box.label}: event ${count} of ${params.source} came after ${before}`);
    this.latest.set(series, count);
  }
}
