import type { Amendment } from "../../../protocol/authority.js";
import type { Station } from "../../../src/sim/index.js";
import type { Crew } from "../exercise/crew.js";
import type { Exercise, Strand } from "../exercise/exercise.js";
import { Approvals } from "./approvals.js";

const GUEST = "guest";

/** The authority rekeys, replaces a box, and adds a station that it may remove again. All must end on the last roster. */
export class Rosters implements Strand {
  private update: string | undefined;
  private readonly approvals: Approvals;

  constructor(private readonly exercise: Exercise) {
    const { random, orders, sheltered } = exercise;
    this.approvals = new Approvals(exercise);
    exercise.scatter(0, 2, () => this.amend({ rekey: true }));
    if (random.chance(0.25)) exercise.scatter(1, 1, () => this.admitGuest());
    // An old box's backup or twin would come back with keys that are no longer its station's.
    const copies = orders.mishaps?.some((mishap) => mishap === "restore" || mishap === "clone");
    if (!copies) exercise.scatter(0, 1, (crew) => this.replace(crew), sheltered);
  }

  heal(): void {
    const { exercise } = this;
    const { sim, habits, layout } = exercise;
    // A twin that was being made when its station was removed is shut out with it.
    for (const box of exercise.live()) if (layout.net.removed?.includes(box.name)) exercise.retire(box);
    sim.time.after(8 * habits.paceMs, () => this.approvals.approve());
  }

  /** An operator brings the update file only where the manual says so: when no laggard has a neighbour that can help. */
  settled(): boolean {
    const lagging = this.lagging();
    const helpers = this.exercise.live().filter((box) => !lagging.includes(box));
    const spreading = lagging.some((laggard) => helpers.some((helper) => this.canHelp(helper, laggard)));
    if (!spreading) lagging[0]?.connection.request("apply", { update: this.update! });
    return lagging.length === 0;
  }

  breaches(): string[] {
    const behind = this.lagging().map(({ label }) => `promise 8, ${label} at the end: it lacks the last roster`);
    return [...behind, ...this.approvals.breaches];
  }

  private lagging() {
    const { version } = this.exercise.sim.world.authority.roster;
    return this.exercise.live().filter(({ fill }) => fill.roster.version < version);
  }

  private canHelp(helper: Station, laggard: Station): boolean {
    const listing = ({ fill }: Station) => fill.roster.members.find(({ name }) => name === helper.name)?.since;
    const inReach = this.exercise.media.some((medium) => medium.reaches(helper.label, laggard.label));
    return inReach && listing(laggard) === listing(helper);
  }

  private amend(amendment: Amendment) {
    const { sim, random } = this.exercise;
    const { update, fills } = sim.world.amend(amendment);
    this.update = update;
    for (const name of [...(amendment.remove ?? []), ...(amendment.replace ?? [])]) this.approvals.shutOut(name);
    const station = random.pick(this.exercise.live());
    if (station.powered) station.connection.request("apply", { update });
    return fills;
  }

  private replace(crew: Crew): void {
    const { station } = crew;
    const fill = this.amend({ replace: [station.name] }).get(station.name)!;
    this.exercise.layout.net.replaced = [station.name];
    station.powerOff();
    station.fill = fill;
    this.exercise.replaceStore(crew, undefined);
    station.powerOn();
  }

  private admitGuest(): void {
    const { exercise } = this;
    const { sim, layout, random } = exercise;
    layout.net.guests = [GUEST];
    const guest = sim.world.add(GUEST, this.amend({ add: [GUEST] }).get(GUEST)!);
    if (exercise.orders.relayed) for (const medium of exercise.media) medium.place(guest, ["hq"]);
    const crew = exercise.newCrew(guest);
    exercise.crews.push(crew);
    guest.powerOn();
    // Some of its messages should still wait when it is removed.
    random.pick(exercise.crews).consumers[0]!.disconnect(exercise.warmUpMs + exercise.busyMs - sim.time.nowMs());
    for (let left = 6; left > 0; left--)
      crew.sendOne({ to: ["all"], topic: exercise.habits.topics[0]!, precedence: "routine" });
    if (random.chance(0.6))
      exercise.later(() => {
        layout.net.removed = [GUEST];
        for (const box of exercise.live()) if (box.name === GUEST) exercise.retire(box);
        this.amend({ remove: [GUEST] });
      });
  }
}
