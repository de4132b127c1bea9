import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { SeededRandom } from "../../../src/sim/seeded-random.js";
import { startNet, type Station } from "../../rigs/gateways/gateways.js";
import { bareSocket, line } from "../../rigs/gateways/bare-socket.js";
import { until } from "../../rigs/system/waiting.js";

const KILLS = Number(process.env.WILCO_KILLS ?? 10);
const UNSETTLED = 200;

const isRejected = (n: number) => n % 10 === 3;
const isUnread = (n: number) => n % 100 === 7;
const bodyOf = (n: number) => `${n} ${Buffer.from(new SeededRandom(n).bytes(n % 97 ? 100 : 50_000)).toString("hex")}`;

/** Steady traffic one way, and a record of all that the applications at both ends were told. */
class Flow {
  readonly breaches: string[] = [];
  readonly ids: string[] = [];
  readonly places = new Map<string, string>();
  /** Verdicts that the recipient's gateway has confirmed, and those that the sender's has reported. */
  readonly confirmed = new Set<string>();
  readonly reported = new Set<string>();
  repeats = 0;
  sending = true;
  private latestInOrder = -1;
  private over = false;

  constructor(
    private readonly from: Station,
    private readonly to: Station,
  ) {
    onTestFinished(() => void (this.over = true));
  }

  async send(): Promise<void> {
    const client = await this.from.connect();
    const unsettled = new Set<Promise<unknown>>();
    for (let n = 0; this.sending; n++) {
      const topic = isUnread(n) ? "unread" : "orders";
      const sent = client.send({ to: this.to.name, topic, body: bodyOf(n), ordered: !isRejected(n) });
      const settled = sent.then(async ({ id }) => {
        this.ids[n] = id;
        if (!isUnread(n)) {
          await client.settled(id);
          if (!this.places.has(id)) this.breaches.push(`${id} was settled before any application saw it`);
          this.reported.add(id);
        }
        unsettled.delete(settled);
      });
      unsettled.add(settled);
      while (unsettled.size >= UNSETTLED && !this.over) await sleep(5);
    }
    await Promise.all(unsettled);
  }

  async consume(): Promise<void> {
    while (!this.over) {
      const bare = await bareSocket(this.to.home).catch(() => sleep(20));
      if (!bare) continue;
      bare.socket.write(line("consume", { topic: "orders", window: 32 }));
      bare.read(({ id, method, params, error }) => {
        if (error) this.breaches.push(`${id}: ${error.message}`);
        else if (method === "message") bare.socket.write(this.judge(params));
        else if (method) this.breaches.push(`a kill was reported as ${method}`);
        else this.confirmed.add(id);
      });
      await bare.closed;
    }
  }

  private judge({ id, body, stream, seq, redelivered }: Record<string, string>): string {
    const [n, place, earlier] = [parseInt(body), `${stream}/${seq}`, this.places.get(id)];
    const breach = (what: string) => this.breaches.push(`message ${n}, ${id}, ${what}`);
    if (body !== bodyOf(n)) breach("was changed");
    if (this.confirmed.has(id) || this.reported.has(id)) breach("came again after its verdict");
    if (earlier && !redelivered) breach("came again with no mark");
    if (earlier && earlier !== place) breach("changed its place");
    if (earlier) this.repeats++;
    else if (!isRejected(n)) {
      if (n <= this.latestInOrder) breach(`came after ${this.latestInOrder}`);
      this.latestInOrder = n;
    }
    this.places.set(id, place);
    return isRejected(n) ? line("fail", { id, reason: "no" }, id) : line("pass", { id }, id);
  }

  async audit(): Promise<void> {
    const outcomes = [];
    for await (const { id, recipients } of (await this.from.connect()).listOutbox({ limit: 1000 }))
      outcomes.push(`${id} ${recipients[0]!.status}`);
    const wanted = this.ids.map((id, n) => `${id} ${isUnread(n) ? "pending" : isRejected(n) ? "fail" : "pass"}`);
    expect(this.breaches.slice(0, 10)).toEqual([]);
    expect(outcomes).toEqual(wanted);
    expect(this.places.size).toBe(this.ids.filter((_, n) => !isUnread(n)).length);

    const recipient = await this.to.connect();
    const unread = this.ids.filter((_, n) => isUnread(n));
    const waiting = async () => {
      const ids = [];
      for await (const { id } of recipient.listInbox({ topic: "unread", limit: 1000 })) ids.push(id);
      return ids;
    };
    await until(async () => (await waiting()).length >= unread.length);
    expect((await waiting()).sort()).toEqual(unread.sort());
    await this.auditJournal(this.from, "sent");
    await this.auditJournal(this.to, "received");
  }

  /** One end's journal has each message with its body, and each verdict, exactly once. */
  private async auditJournal(station: Station, kind: string): Promise<void> {
    const found = new Map<string, unknown[]>();
    for await (const { id, from, ...entry } of (await station.connect()).listJournal({ limit: 1000 })) {
      const what =
        entry.status ??
        (entry.body === bodyOf(parseInt(`${entry.body}`)) && `${entry.kind} ${parseInt(`${entry.body}`)}`);
      if (from === this.from.name) found.set(id!, [...(found.get(id!) ?? []), what]);
    }
    const verdicts = (n: number) => (isUnread(n) ? [] : [isRejected(n) ? "fail" : "pass"]);
    expect(this.ids.map((id) => found.get(id))).toEqual(this.ids.map((_, n) => [`${kind} ${n}`, ...verdicts(n)]));
    expect(found.size).toBe(this.ids.length);
  }
}

test(
  `${KILLS} SIGKILLs under load lose nothing, repeat nothing unmarked, and pass nothing falsely`,
  { timeout: 120_000 + KILLS * 20_000 },
  async () => {
    const random = new SeededRandom(process.env.WILCO_SEED ?? 1);
    const { hq, alpha } = await startNet(["hq", "alpha"]);
    // From its first restart, each journal has room for the longest run, so that the audit finds nothing evicted.
    for (const { settings } of [hq, alpha]) Object.assign(settings, { store: { maxBytes: "8 GiB" } });
    const flows = [new Flow(hq, alpha), new Flow(alpha, hq)];
    const sending = Promise.all(flows.map((flow) => flow.send()));
    for (const flow of flows) void flow.consume();

    for (let kills = 0; kills < KILLS;) {
      const flow = random.pick(flows);
      const before = flow.confirmed.size;
      await Promise.race([sending, until(() => flow.confirmed.size > before)]);
      await sleep(random.between(0, 400));
      const victims = random.pick([[hq], [alpha], [hq], [alpha], [hq, alpha]]).slice(0, KILLS - kills);
      await Promise.all(victims.map((victim) => victim.killAndRestart()));
      kills += victims.length;
    }

    for (const flow of flows) flow.sending = false;
    await sending;
    for (const flow of flows) await flow.audit();
    expect(hq.log + alpha.log).not.toMatch(/could not be saved|is damaged/);
    const total = (count: (flow: Flow) => number) => flows.reduce((sum, flow) => sum + count(flow), 0);
    console.log(`${total(({ ids }) => ids.length)} messages, ${total(({ repeats }) => repeats)} marked repeats`);
  },
);
