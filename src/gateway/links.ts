import type { Link } from "../../firmware-bridge/link/link.js";
import type { LinkEvent } from "../../protocol/link-event.js";
import type { Log } from "../common/log.js";
import type { Input } from "../engine/base/index.js";
import type { Clock } from "./clock.js";

/** The loop's queue of inputs. */
export interface InputQueue {
  push(input: Input): void;
  /** Whether so many inputs wait that frames are dropped. */
  isFull(): boolean;
}

/** The station's drivers. What they report becomes the loop's input. */
export class Links {
  /** Drivers that a reload is closing or has closed. Their reports are ignored. */
  private readonly retired = new WeakSet<Link>();
  /** Each link's latest "up" or "down", which a new engine needs. */
  private readonly states = new Map<string, LinkEvent>();
  /** The number of frames that each link has dropped since the last step. */
  private readonly overruns = new Map<string, number>();

  constructor(
    readonly drivers: Map<string, Link>,
    private readonly queue: InputQueue,
    private readonly around: { clock: Clock; log: Log },
  ) {}

  start(name: string, link: Link): void {
    link.start((event) => !this.retired.has(link) && this.hear(name, event));
  }

  /** Stops listening to a driver, and tells the engine that its link is down. */
  retire(name: string, link: Link): void {
    this.retired.add(link);
    this.states.delete(name);
    this.queue.push(this.inputOf(name, { kind: "down", reason: "starting" }));
  }

  remove(name: string): void {
    this.drivers.delete(name);
    this.overruns.delete(name);
  }

  stateInputs(): Input[] {
    return [...this.states].map(([link, event]) => this.inputOf(link, event));
  }

  takeOverruns(): Input[] {
    const inputs = [...this.overruns].map(([link, frames]): Input => ({ kind: "overrun", link, frames }));
    this.overruns.clear();
    return inputs;
  }

  private hear(link: string, event: LinkEvent): void {
    if (event.kind === "frame" && this.queue.isFull()) {
      this.overruns.set(link, (this.overruns.get(link) ?? 0) + 1);
      return;
    }
    if (event.kind === "up") this.around.log.info({ link }, "link is up");
    if (event.kind === "down") this.around.log.warn({ link }, `link is down: ${event.reason}`);
    if (event.kind === "up" || event.kind === "down") this.states.set(link, event);
    this.queue.push(this.inputOf(link, event));
  }

  private inputOf(link: string, event: LinkEvent): Input {
    return { kind: "link", link, event, atMs: this.around.clock.nowMs() };
  }
}
