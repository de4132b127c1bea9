import type { ApplicationMethod, Params } from "../../../protocol/api/methods.js";
import type { Checks } from "./checks.js";

/** Throws a refusal unless the application may make the call. */
type Rule<M extends ApplicationMethod> = (params: Params[M], check: Checks) => void;

/** The method's handler takes the caller's application, and shows or changes only what is that application's. */
const ONLY_ITS_OWN = (): void => {};
/** The answer has nothing of any application's. */
const OPEN = (): void => {};

/** A rule for each method that is not the administrator's. A missing one does not compile. */
export const RULES: { [M in ApplicationMethod]: Rule<M> } = {
  send: ({ to, topic, precedence, replyTo }, check) => {
    if (replyTo === undefined) check.sends(topic);
    else check.answers(replyTo, to, topic);
    check.uses(precedence);
  },
  request: ({ topic, precedence }, check) => {
    check.sends(topic);
    check.uses(precedence);
  },
  reply: ({ precedence = "routine" }, check) => check.uses(precedence),
  abandon: ONLY_ITS_OWN,
  status: ONLY_ITS_OWN,
  outbox: ONLY_ITS_OWN,
  watch: ONLY_ITS_OWN,
  cancel: ONLY_ITS_OWN,
  retained: ONLY_ITS_OWN,
  resend: ({ id }, check) => check.sendsAgain(id),
  replay: ({ topic }, check) => check.sends(topic),
  forget: ({ topic }, check) => check.sends(topic),
  inbox: ONLY_ITS_OWN,
  journal: ({ topic }, check) => {
    if (topic !== undefined) check.reads(topic);
  },
  consume: ({ topic }, check) => check.consumes(topic),
  pass: ONLY_ITS_OWN,
  fail: ONLY_ITS_OWN,
  listen: (params, check) => {
    check.is(params.listener);
    check.sees(params.sources);
    check.roomToListen(params);
  },
  unlisten: ({ listener }, check) => check.is(listener),
  migrate: (params, check) => {
    check.is(params.listener);
    check.roomToMove(params);
  },
  host: ({ prefix }, check) => check.hosts(prefix),
  locate: ({ listener }, check) => {
    check.finds(listener);
    check.roomToWait("locate");
  },
  emit: ({ source, to, precedence, replaces, body }, check) => {
    check.is(source);
    check.uses(precedence);
    if (to !== undefined) check.reaches(to);
    if (replaces !== undefined) check.roomForValue(source, replaces, body.bytes.length);
  },
  retract: ({ source, replaces }, check) => {
    check.is(source);
    check.roomForValue(source, replaces, undefined);
  },
  picture: ({ sources = [] }, check) => check.sees(sources),
  info: ONLY_ITS_OWN,
  roster: OPEN,
  ping: (_, check) => check.roomToWait("ping"),
};
