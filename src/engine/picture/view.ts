import type { Params, Results } from "../../../protocol/api/methods.js";
import type { ValueHead } from "../../../protocol/api/types.js";
import { runTag } from "../../../protocol/records.js";
import { matches, type QueuedEvent } from "../multicast/index.js";
import type { Held } from "./held.js";
import type { OwnValue, OwnValues } from "./own-values.js";
import type { PictureParts } from "./parts.js";

/** A page ends early once its bodies are this large. */
const MAX_PAGE_BYTES = 1024 * 1024;

/** A current value as applications get it. */
export type Shown = QueuedEvent & { key: string; head: Omit<ValueHead, "ageMs"> };

/** The current values that this station can read. */
export class View {
  constructor(
    private readonly parts: PictureParts,
    private readonly own: OwnValues,
  ) {}

  /** In the order of their keys. What this run has said of its own values comes before anything that is held. */
  get all(): Shown[] {
    const { timers, values } = this.parts;
    const own = [...this.own.all.values()].filter(({ untilMs }) => timers.nowMs < untilMs);
    const others = values.live.filter(({ key }) => !this.own.all.has(key));
    return [...own.map((each) => this.ofOwn(each)), ...others.map((held) => this.ofHeld(held))]
      .filter((shown) => shown !== undefined)
      .sort((a, b) => (a.key < b.key ? -1 : 1));
  }

  page({ types, sources, after = "", limit }: Params["picture"], application?: string): Results["picture"] {
    const filter = (types ?? sources) ? { types: types ?? [], sources: sources ?? [] } : { types: ["*"], sources: [] };
    const { grants } = this.parts;
    const matching = this.all.filter(
      ({ key, head }) => key > after && matches(filter, head) && grants.maySee(application, head.source),
    );
    let bytes = 0;
    const taken = matching
      .slice(0, limit)
      .filter(({ body }, at) => (bytes += body.bytes.length) <= MAX_PAGE_BYTES || at === 0);
    const { nowMs } = this.parts.timers;
    return {
      values: taken.map(({ head, body, bornAtMs }) => ({ ...head, ageMs: Math.floor(nowMs - bornAtMs), body })),
      next: taken.length < matching.length ? taken.at(-1)!.key : undefined,
    };
  }

  ofOwn(own: OwnValue): Shown | undefined {
    return this.shown(own, this.parts.directory.self, runTag(this.parts.run), true);
  }

  ofHeld(held: Held): Shown | undefined {
    return this.shown(held, held.station, held.bulletin.runTag, held.refresh === undefined);
  }

  private shown(value: OwnValue | Held, station: number, tag: number, signed: boolean): Shown | undefined {
    const { key, event, bornAtMs, untilMs } = value;
    if (!event) return undefined;
    const head = Object.assign(this.parts.publisher.headOf(event, station, tag), { replaces: event.replaces!, signed });
    return { key, head, body: event.body, bornAtMs, untilMs };
  }
}
