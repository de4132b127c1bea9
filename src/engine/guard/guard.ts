import { Refusal } from "../../../protocol/api/errors.js";
import { isApplicationMethod, refusalOfAdmin } from "../../../protocol/api/methods.js";
import type { GrantTable } from "../../../protocol/grant.js";
import type { Caller, EngineCall, Output } from "../base/index.js";
import { Checks, type CheckParts, type GuardNeeds } from "./checks.js";
import { Registered } from "./registered.js";
import { RULES } from "./rules.js";
import { Unanswered } from "./unanswered.js";

/** Stands before every handler, and holds each application to its grant and to its part of the station's limits. */
export class Guard {
  private readonly parts: CheckParts;

  constructor(needs: GuardNeeds) {
    const registered = new Registered(needs.grants, needs.outbox, needs.listeners);
    this.parts = { registered, unanswered: new Unanswered(), ...needs };
  }

  /** Throws a refusal unless the caller may make this call. */
  check(caller: Caller, { method, params }: EngineCall): void {
    const { application } = caller;
    if (application === undefined) return;
    if (!this.parts.grants.has(application))
      throw new Refusal("forbidden", `The application "${application}" is not in wilco.yaml.`);
    if (!isApplicationMethod(method)) throw refusalOfAdmin(method, application);
    this.parts.connections.identify(caller.connection, application);
    const rule = RULES[method] as (params: unknown, check: Checks) => void;
    rule(params, new Checks(this.parts, caller, application));
  }

  /** Takes what a step is about to give out. */
  note(outputs: readonly Output[]): void {
    this.parts.unanswered.note(outputs);
  }

  /** Puts new grants in force. Returns the connections that must end, because they have what is no longer granted. */
  replace(table: GrantTable | undefined): Set<number> {
    const { grants, connections, inbox, multicast, registered } = this.parts;
    grants.replace(table);
    registered.forget();
    const ended = new Set(connections.of((application) => !grants.has(application)));
    for (const { topic, connection } of inbox.handover.topics)
      if (!grants.mayConsume(connections.applicationOf(connection), topic)) ended.add(connection);
    for (const [listener, { connection, sources }] of multicast.subscriptions.byName) {
      const who = connections.applicationOf(connection);
      const seesAll = sources.every((source) => source === "*" || grants.maySee(who, source));
      if (!grants.mayBe(who, listener) || !seesAll) ended.add(connection);
    }
    return ended;
  }
}
