import type { Notifications } from "../../../protocol/api/types.js";
import {
  bodyOf,
  textOf,
  type Connection,
  type SeededRandom,
  type Station,
  type World,
} from "../../../src/sim/index.js";

export interface Sighting {
  event: Notifications["event"];
  text: string;
  stay: number;
  /** Its pass was answered, so it is on disk. */
  confirmed: boolean;
}

interface Stay {
  number: number;
  station: Station;
  connection?: Connection;
  leavingFor?: Station;
  asked?: boolean;
  over?: boolean;
}

const RETRY_MS = 200;
const FULL_RETRY_MS = 5000;

/** An application that moves between stations as a listener, emits as it goes, and carries on after any crash. */
export class Roamer {
  readonly sightings: Sighting[] = [];
  readonly sent: { station: Station; id: string; text: string }[] = [];
  readonly complaints: string[] = [];
  private stay: Stay;
  private readonly outgoing: { to: string; text: string }[] = [];
  private emitting = false;
  private emitted = 0;

  constructor(
    readonly name: string,
    private readonly world: World,
    home: Station,
    private readonly random: SeededRandom,
    private readonly window = 1,
  ) {
    this.stay = { number: 0, station: home };
    for (const station of world.stations.values()) this.host(station);
    this.attend(this.stay);
  }

  get station(): Station {
    return this.stay.station;
  }

  get moves(): number {
    return this.stay.number;
  }

  get idle(): boolean {
    return !this.stay.leavingFor && this.outgoing.length === 0 && this.stay.connection?.open === true;
  }

  emit(to: string): void {
    this.outgoing.push({ to, text: `${this.name} ${++this.emitted}` });
    this.proceed(this.stay);
  }

  move(to: Station): void {
    if (this.stay.leavingFor || to === this.station) return;
    this.stay.leavingFor = to;
    this.proceed(this.stay);
  }

  crash(): void {
    this.stay.connection?.close();
  }

  /** Whether it saw all that the sources sent, once and in order. */
  judge(sources: Roamer[]): string[] {
    const complaints = [this, ...sources].flatMap((roamer) => roamer.complaints);
    for (const source of sources) {
      const seen = new Set<string>();
      for (const { text, event } of this.sightings.filter(({ event }) => event.source === source.name)) {
        if (seen.has(text) && !event.redelivered) complaints.push(`${text} came again, unmarked`);
        if (text !== `${source.name} ${event.seq}`) complaints.push(`${text} has seq ${event.seq}`);
        seen.add(text);
      }
      const sent = source.sent.map(({ text }) => text);
      if (String([...seen]) !== String(sent)) complaints.push(`sent ${String(sent)}, but saw ${String([...seen])}`);
    }
    return complaints;
  }

  private reconnecting(station: Station, wanted: () => boolean, use: (connection: Connection) => void): void {
    station.whenOn(() => {
      if (!wanted()) return;
      const connection = station.connect();
      connection.onClose(() => this.world.time.after(RETRY_MS, () => this.reconnecting(station, wanted, use)));
      use(connection);
    });
  }

  private host(station: Station): void {
    this.reconnecting(
      station,
      () => true,
      (connection) => {
        connection.onNotification = ({ method }) => {
          if (method !== "arriving" || (this.stay.station === station && !this.stay.asked)) return;
          if (this.stay.leavingFor !== station)
            return void this.complaints.push(`it arrived at ${station.name} unbidden`);
          this.attend((this.stay = { number: this.stay.number + 1, station }));
        };
        connection.request("host", { prefix: this.name });
      },
    );
  }

  private attend(stay: Stay): void {
    this.reconnecting(
      stay.station,
      () => !stay.over && stay === this.stay,
      (connection) => {
        connection.onNotification = (notification) => {
          if (notification.method === "superseded") this.complaints.push("it was superseded");
          if (notification.method === "event") this.handle(stay, connection, notification.params);
        };
        connection.request(
          "listen",
          { listener: this.name, unicastFrom: ["*"], window: this.window },
          ({ result, refusal }) => {
            if (result && stay !== this.stay)
              this.complaints.push(`${stay.station.name} let it listen after it had moved on`);
            const state = stay.asked ? stay.number + 1 : stay.number;
            if (result && state > 0 && ![`${stay.number}`, `${state}`].includes(result.state!) && stay.number > 0)
              this.complaints.push(`stay ${stay.number} has state ${result.state}`);
            if (
              refusal &&
              !stay.asked &&
              refusal.code === "listener_exists" &&
              !/another connection/.test(refusal.message)
            )
              this.complaints.push(refusal.message);
            if (!result && !(stay.asked && refusal?.code === "listener_exists")) return connection.close();
            stay.connection = connection;
            this.proceed(stay, true);
          },
        );
      },
    );
  }

  private handle(stay: Stay, connection: Connection, event: Notifications["event"]): void {
    if (stay !== this.stay) this.complaints.push(`${stay.station.name} handed over an event after it had moved on`);
    const sighting = { event, text: textOf(event.body), stay: stay.number, confirmed: false };
    if (this.sightings.some(({ text, confirmed }) => text === sighting.text && confirmed))
      this.complaints.push(`${sighting.text} came again after its pass`);
    this.sightings.push(sighting);
    const pass = (): void =>
      connection.request("pass", { id: event.id }, ({ result }) => (sighting.confirmed = result !== undefined));
    if (this.window === 1) this.world.time.after(this.random.between(0, 400), pass);
    else pass();
  }

  /** Emits what it has, one at a time, and leaves only when all of that is accepted. */
  private proceed(stay: Stay, again = false): void {
    const { connection, station, leavingFor } = stay;
    const [next] = this.outgoing;
    if (!connection?.open || this.emitting || stay !== this.stay) return;
    if (next && !stay.asked) {
      this.emitting = true;
      const params = { source: this.name, type: "note", to: next.to, key: next.text, body: bodyOf(next.text) };
      return connection.request("emit", params, ({ result, refusal }) => {
        this.emitting = false;
        if (refusal?.code === "store_full") return void this.world.time.after(FULL_RETRY_MS, () => this.proceed(stay));
        if (!result) return connection.close();
        this.sent.push({ station, id: result.id, text: this.outgoing.shift()!.text });
        this.proceed(stay);
      });
    }
    if (!leavingFor || (stay.asked && !again)) return;
    stay.asked = true;
    connection.request(
      "migrate",
      { listener: this.name, to: leavingFor.name, state: `${stay.number + 1}` },
      ({ result, refusal }) => {
        if (refusal && !refusal.code.startsWith("store_") && stay === this.stay) this.complaints.push(refusal.message);
        stay.over = result !== undefined;
        if (refusal?.code === "store_full") this.world.time.after(FULL_RETRY_MS, () => connection.close());
        else connection.close();
      },
    );
  }
}
