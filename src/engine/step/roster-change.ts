import type { Roster } from "../../../protocol/roster.js";
import type { Work } from "../base/index.js";
import type { Modules } from "./modules.js";

/** Tells every module if the roster has changed. */
export function followRoster(modules: Modules): void {
  const { membership, router, links } = modules;
  const change = membership.takeChange();
  if (!change) return;
  reconcileStore(modules);
  router.reconsiderAll();
  links.rosterChanged(change);
  // A station that has been removed may have lied while it was a member.
  if (change.isRekeyed) router.startAfresh();
}

/**
 * Brings the store into line with the roster: messages for a removed station fail, those for a replaced box are sealed
 * again, and a newcomer to a group gets its retained history. Sends wait until that is done.
 */
export function reconcileStore(modules: Modules): void {
  const { membership, custody, picture, outbox, inbox, jobs } = modules;
  const { directory, peerRuns } = membership;
  const gone = membership.rosterLog.begin();
  if (!gone) return;
  custody.dropFrom(gone);
  picture.dropFrom(gone);
  outbox.recallFor(gone);
  for (const station of [...gone].filter((other) => other !== directory.self)) {
    inbox.retireBox(station);
    membership.keptKeys.remove(station);
    if (directory.has(station)) peerRuns.noteReplacement(station);
    else peerRuns.remove(station);
  }
  jobs.add({
    work: reconcileOutbox(modules, directory.roster),
    blocks: ({ method }) => method === "send" || method === "reply",
  });
}

function* reconcileOutbox(modules: Modules, roster: Roster): Work<{ count: number }> {
  const { context, membership, journal, outbox } = modules;
  const { rosterLog } = membership;
  yield* outbox.failRemoved();
  const newcomers = rosterLog.newcomersIn(roster);
  const count = newcomers.size > 0 ? yield* outbox.history.sendToNewcomers(newcomers) : 0;
  journal.addAction({ action: "roster", wallMs: context.timers.wallMs(), details: rosterLog.changesIn(roster) });
  rosterLog.finish(roster);
  return { count };
}
