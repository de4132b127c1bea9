import { Refusal, refusalOr } from "../../protocol/api/errors.js";
import { METHODS, type Method, type Results } from "../../protocol/api/methods.js";
import type { Caller, EngineCall, EngineOptions, EngineSettings, Handlers, Input, Step } from "./base/index.js";
import { Guard } from "./guard/index.js";
import { Courier } from "./step/courier.js";
import { Drafts } from "./step/drafts.js";
import { GroupReceipts } from "./step/group-receipts.js";
import { GroupSender } from "./step/group-sender.js";
import { handlersOf } from "./step/handlers.js";
import { deliverLocally } from "./step/local-delivery.js";
import { Modules } from "./step/modules.js";
import { Pull } from "./step/pull.js";
import { BroadcastReceiver } from "./step/receive-broadcasts.js";
import { Receiver } from "./step/receive.js";
import { followRoster, reconcileStore } from "./step/roster-change.js";
import { Ways } from "./step/ways.js";
import { Sweep, type Tx } from "./storage/index.js";

const readsOnly = (input: Input): boolean => input.kind === "call" && METHODS[input.call.method].readsOnly === true;

/** A station that sends wants its receipts, so these calls end an announced absence. */
const awaitsAnswer = ({ method, params }: EngineCall): boolean =>
  ["send", "request", "reply", "ping", "migrate"].includes(method) || (method === "emit" && params.to !== undefined);

/**
 * A gateway's whole behaviour, with no sockets, timers, clock or randomness of its own. One engine is one run.
 * It is made in the transaction of its first step, and must be thrown away if a step's transaction does not commit.
 */
export class Engine {
  private readonly modules: Modules;
  private readonly groupSender: GroupSender;
  private readonly receiver: Receiver;
  private readonly drafts: Drafts;
  private readonly ways: Ways;
  private readonly pull: Pull;
  private readonly sweep: Sweep;
  private readonly handlers: Handlers;
  private readonly guard: Guard;
  private wakeAtMs = -Infinity;

  constructor(
    tx: Tx,
    nowMs: number,
    private readonly options: EngineOptions,
  ) {
    const modules = (this.modules = new Modules(tx, nowMs, options));
    this.groupSender = new GroupSender(modules);
    this.receiver = new Receiver(modules, new BroadcastReceiver(modules, this.groupSender, new GroupReceipts(modules)));
    this.drafts = new Drafts(modules);
    this.ways = new Ways(modules, this.drafts);
    this.pull = new Pull(modules, this.drafts, this.ways);
    this.sweep = new Sweep(modules.storage, modules.all);
    this.handlers = handlersOf(modules, new Courier(modules, this.drafts, this.receiver), options.version);
    this.guard = new Guard({ grants: modules.context.grants, ...modules });
    this.configure(options);
    modules.journal.addStoredActions();
    reconcileStore(modules);
  }

  /** Runs up through the modules with each input, then down once. */
  step(tx: Tx, nowMs: number, inputs: Input[]): Step {
    const { context, storage, membership, all } = this.modules;
    const { timers, outputs } = context;
    storage.begin(tx);
    timers.nowMs = nowMs;
    for (const input of inputs) this.up(input);
    // Some of the work on the way down is done at whatever step comes next, and a reader must not bring it forward.
    if (nowMs < this.wakeAtMs && inputs.every(readsOnly)) timers.wakeAt(this.wakeAtMs);
    else this.down();
    for (const module of all) module.finish?.();
    for (const text of storage.refusals.takeWarnings((station) => membership.directory.name(station)))
      outputs.warn(text);
    if (this.options.checksInvariants) for (const module of all) module.check?.();
    const hasWritten = storage.write();
    this.wakeAtMs = timers.takeWakeTime();
    const taken = outputs.take();
    this.guard.note(taken);
    return { outputs: taken, wakeAtMs: this.wakeAtMs, hasWritten };
  }

  private up(input: Input): void {
    if (this.modules.jobs.deferIfBlocked(input)) return;
    this.take(input);
    followRoster(this.modules);
  }

  /** Deadlines and hand-over first, so that the links then pull all that those have made due. */
  private down(): void {
    const { context, jobs, router, custody, links, multicast, picture, peers, outbox, inbox, listeners } = this.modules;
    for (const input of jobs.advance()) this.up(input);
    const found = router.advance();
    for (const station of found) {
      custody.forwarder.found(station);
      outbox.prober.returned(station);
    }
    this.sweep.advance();
    custody.relay.advance();
    outbox.advance();
    this.modules.followEvents();
    peers.advance();
    this.modules.requests.advance();
    listeners.advance(inbox.advance());
    deliverLocally(this.modules, this.drafts, this.receiver);
    this.groupSender.advance();
    picture.advance();
    multicast.advance();
    this.ways.review([...found, ...router.links.takeHeardOf()]);
    const givenUp = links.pull();
    this.receiver.endLegs(givenUp);
    // A link may have just given up on a neighbour, or freed a stream that has more to send.
    if (givenUp.length > 0 || router.isUnsettled() || this.ways.isUnsettled()) context.timers.wakeNow();
  }

  private take(input: Input): void {
    const { connections, links, inbox } = this.modules;
    switch (input.kind) {
      case "settings":
        return this.configure(input.settings);
      case "action":
        return this.modules.journal.addAction(input.action);
      case "call":
        return this.call(input.caller, input.call);
      case "drained":
        connections.clear(input.connection);
        return inbox.handover.drained(input.connection);
      case "closed":
        return this.closed(input.connection);
      case "link":
      case "overrun":
      case "emcon":
        for (const reception of links.take(input)) this.receiver.takeFrame(reception);
    }
  }

  private call(caller: Caller, call: EngineCall): void {
    const handle = this.handlers[call.method] as (params: unknown, caller: Caller) => Results[Method] | void;
    const result = refusalOr(() => {
      this.guard.check(caller, call);
      return handle(call.params, caller);
    });
    this.modules.journal.calls.expect(caller, call);
    if (awaitsAnswer(call) && !(result instanceof Refusal)) this.modules.router.setAway(0);
    if (result) this.modules.context.outputs.reply(caller, result);
  }

  private closed(connection: number): void {
    for (const module of this.modules.all) module.closed?.(connection);
    this.modules.connections.closed(connection);
  }

  private configure({ links: names, relay, maxStoreBytes, applications, journal = {} }: EngineSettings): void {
    const { context, storage, router, links, multicast, outbox, inbox } = this.modules;
    for (const connection of this.guard.replace(applications)) {
      this.closed(connection);
      context.outputs.add({ kind: "hangUp", connection });
    }
    outbox.inheritance.followGrants();
    inbox.streams.recount();
    storage.budget.configuredBytes = maxStoreBytes;
    this.modules.journal.books.settings = journal;
    router.setRelays(relay);
    links.configure(names, this.pull, multicast.broadcaster);
  }
}
