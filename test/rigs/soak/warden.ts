import type { Notification } from "../../../protocol/api/types.js";
import type { Connection, SeededRandom, Station } from "../../../src/sim/index.js";
import { Subscriber } from "../../../src/sim/subscriber.js";

export const WARDEN = "warden";
const RETRY_MS = 5000;

/** The program of a listener at one box. It listens again after any crash, and ends when it is told that the name is another's. */
export class Warden extends Subscriber {
  ended = false;
  /** It has asked to move, which takes for ever if the destination is lost. */
  leaving = false;

  constructor(
    readonly station: Station,
    private readonly random: SeededRandom,
    private takeover = false,
  ) {
    super(station);
  }

  move(to: string): void {
    const { connection } = this;
    if (!connection?.open || this.leaving) return;
    this.leaving = true;
    connection.request("migrate", { listener: WARDEN, to }, ({ result, refusal }) => {
      this.leaving = false;
      if (result || refusal?.code === "listener_exists") this.stop();
      else if (refusal) this.disconnect(RETRY_MS);
    });
  }

  override stop(): void {
    this.ended = true;
    super.stop();
  }

  protected subscribe(connection: Connection): void {
    const params = { listener: WARDEN, unicastFrom: ["*"], takeover: this.takeover, standby: ["all"] };
    connection.request("listen", params, ({ result, refusal }) => {
      if (result) this.takeover = false;
      if (result?.movingTo) this.move(result.movingTo);
      else if (refusal?.code === "listener_exists") this.stop();
      else if (refusal) this.disconnect(RETRY_MS);
    });
  }

  protected hear({ method, params }: Notification, connection: Connection): void {
    if (method === "superseded") this.stop();
    if (method === "event")
      this.box.time.after(this.random.between(0, 400), () => connection.request("pass", { id: params.id }));
  }
}

/** Waits at one box for the listener to arrive. */
export class Doorman extends Subscriber {
  constructor(
    station: Station,
    private readonly arrived: () => void,
  ) {
    super(station);
  }

  protected subscribe(connection: Connection): void {
    connection.request("host", { prefix: WARDEN }, ({ refusal }) => refusal && connection.close());
  }

  protected hear({ method }: Notification): void {
    if (method === "arriving") this.arrived();
  }
}
