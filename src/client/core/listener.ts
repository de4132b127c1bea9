import { Backlog } from "./backlog.js";
import { WilcoError } from "./errors.js";
import { ReceivedEvent } from "./received.js";
import { Receiver } from "./receiver.js";
import type { JsonValue, Listener, ListenOptions } from "./types.js";
import type { Notice } from "./wire.js";

/** The events of one listener, and its moving or leaving. */
export class SocketListener extends Receiver<ReceivedEvent, ListenOptions & { name: string }> implements Listener {
  state: JsonValue | undefined;
  private readonly name = this.options.name;
  private readonly backlog = new Backlog(this.options.current);
  /** The destinations of unanswered calls to `migrate`, oldest first. */
  private readonly moves: string[] = [];
  private movedTo: string | undefined;
  private standby = this.options.standby;
  private instance = this.options.instance;
  private hasAsked = false;
  private unlistening = false;
  /** Its `listen` was put off, or refused, while a `migrate` or `unlisten` was unanswered. */
  private owesListen = false;

  get movingTo(): string | undefined {
    return this.movedTo ?? this.moves[0];
  }

  async migrate(to: string, state?: unknown): Promise<void> {
    this.moves.push(to);
    try {
      await this.askToMove(to, state);
      this.movedTo = to;
    } catch (error) {
      await this.failIfLost(error as WilcoError);
      throw error;
    } finally {
      this.moves.splice(this.moves.indexOf(to), 1);
      if (this.movedTo === undefined) this.listenIfOwed();
    }
    await this.close();
  }

  async setStandby(standby: string | readonly string[]): Promise<void> {
    await this.stillOurs();
    if (this.closed || this.unlistening || this.movingTo !== undefined)
      throw new WilcoError("closed", `"${this.name}" is no longer listening here, or is moving.`);
    // The current values have been sent once already.
    const params = { ...this.params, standby, current: undefined };
    await new Promise((resolve, reject) => this.channel.request("listen", params, { resolve, reject }, false));
    this.standby = standby;
  }

  async unlisten(): Promise<void> {
    await this.stillOurs();
    this.unlistening = true;
    try {
      await new Promise((resolve, reject) =>
        this.requestInTurn("unlisten", { listener: this.name }, { resolve, reject }),
      );
    } catch (error) {
      this.unlistening = false;
      this.listenIfOwed();
      throw error;
    }
    await this.close();
  }

  protected subscribe(): void {
    // A repeated `unlisten` goes first on a new connection, and a `listen` behind it would undo it.
    this.owesListen = this.unlistening;
    if (this.owesListen) return;
    const isRepeat = this.hasAsked;
    this.hasAsked = true;
    const resolve = (answer: { state?: JsonValue; movingTo?: string; instance?: number }): void => {
      const { movingTo } = answer;
      this.state = answer.state;
      // A gateway that has lost its store learns from the next `listen` that this is the same instance.
      this.instance = answer.instance;
      this.started();
      if (isRepeat) this.options.onReconnect?.();
      // Only the answer to `migrate` tells when an earlier program's move is over.
      if (movingTo !== undefined && this.moves.length === 0)
        this.migrate(movingTo).catch((error: Error) => this.fail(error));
    };
    const reject = (error: WilcoError): void => {
      // A standby may have left the net since. The gateway keeps the rest of the list.
      if (error.code === "unknown_station" && isRepeat && this.standby !== undefined) {
        this.standby = undefined;
        return this.subscribe();
      }
      if (error.code !== "listener_exists" || !isRepeat) return this.fail(error);
      if (this.subscribeAgainSoon()) return;
      // It may have left already, which the answer to `migrate` will tell.
      if (this.moves.length > 0) this.owesListen = true;
      else this.fail(error);
    };
    // A second bid could unseat whoever has taken the name over since the first.
    const params = { ...this.params, takeover: isRepeat ? undefined : this.options.takeover };
    this.channel.request("listen", params, { resolve, reject }, false);
  }

  protected receive({ method, params }: Notice, line: Buffer): void {
    if (method === "superseded") {
      this.fail(new WilcoError("superseded", `"${this.name}" was taken over at ${params.station}.`));
    }
    if (method !== "event") return;
    const event = new ReceivedEvent(params, line, this.answer);
    if (event.unicast) this.hand.add(event);
    else this.backlog.add(event, line.length);
  }

  protected override take(): ReceivedEvent | undefined {
    return super.take() ?? this.backlog.take();
  }

  private get params(): Omit<ListenOptions, "takeover"> & { listener: string } {
    const { types, sources, unicastFrom, current, window } = this.options;
    const { name: listener, standby, instance } = this;
    return { listener, types, sources, unicastFrom, current, window, standby, instance };
  }

  /** On the main connection it stays behind this program's emits, and does not hold up a close. */
  private askToMove(to: string, state: unknown): Promise<unknown> {
    const ours = this.stillOurs();
    const moved = ours.then(() => this.owner.main.call("migrate", { listener: this.name, to, state }));
    // A verdict that overtook the move would bring another event, which `state` knows nothing of. Calls take effect in
    // order, so the answer to `locate` shows that hand-over has stopped.
    this.deferVerdicts(ours.then(() => this.owner.main.call("locate", { listener: this.name })));
    return moved;
  }

  /** The gateway takes these calls from anyone, so a listener that has lost its name must not move its successor. */
  private async stillOurs(): Promise<void> {
    await this.ready;
    this.throwIfFailed();
  }

  private listenIfOwed(): void {
    if (this.owesListen && !this.closed) this.subscribe();
  }

  /** Most refusals leave the listener where it was. Those that come after it has left must end the loop. */
  private async failIfLost(error: WilcoError): Promise<void> {
    if (error.code === "listener_exists") this.fail(new WilcoError("superseded", error.message));
    if (error.code !== "unknown_station" || this.moves.length > 1) return;
    const location = await this.owner.main.call("locate", { listener: this.name }).catch(() => undefined);
    if (location?.moving) this.fail(error);
  }
}
