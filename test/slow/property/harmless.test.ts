import { expect, test } from "vitest";
import { checkLimits, checkRefusals } from "../../rigs/harmless/blundering.js";
import { checkReading } from "../../rigs/harmless/reading.js";
import { forSeeds, timeout } from "../../rigs/seeds/seeds.js";

/** Each way in which the loop or the engine refuses a call at once. */
const REFUSALS = {
  send: "unknown_station no_recipients key_conflict out_of_order too_large store_full",
  status: "unknown_message",
  outbox: "invalid_params unknown_station",
  inbox: "invalid_params",
  watch: "invalid_params busy",
  resend: "unknown_message unknown_station not_a_recipient already_settled not_failed too_large store_full",
  cancel: "unknown_message unknown_station not_a_recipient",
  replay: "unknown_station store_full",
  forget: "unknown_message",
  consume: "topic_busy",
  pass: "unknown_message already_settled out_of_order not_handed_over",
  fail: "unknown_message already_settled out_of_order not_handed_over",
  discard: "unknown_message unknown_station busy",
  approve: "unknown_message unknown_station",
  listen: "listener_exists busy store_full",
  unlisten: "already_moving",
  emit: "unknown_station key_conflict too_large store_full",
  migrate: "unknown_station unknown_listener already_moving invalid_params store_full",
  host: "busy",
  locate: "busy",
  ping: "unknown_station busy",
  apply: "bad_roster",
  export: "unknown_station invalid_params",
  emcon: "unknown_link",
  reload: "bad_config",
  monitor: "unknown_link invalid_params",
  testLink: "unknown_link unknown_station invalid_params link_down emcon busy",
};
const MAX_EXTRA_SEEDS = 30;

test("a call that only reads changes no frame", { timeout }, () => forSeeds(6, checkReading));

test("a refused call changes no state, whichever way it is refused", { timeout }, async () => {
  const unmet = new Set(
    Object.entries(REFUSALS).flatMap(([method, codes]) => codes.split(" ").map((code) => `${method} ${code}`)),
  );
  const met = (way: string) => void unmet.delete(way);
  await forSeeds(4, (seed) => checkRefusals(seed, met));
  expect(await checkLimits(met)).toEqual([]);
  for (let seed = 101; unmet.size > 0 && seed <= 100 + MAX_EXTRA_SEEDS; seed++)
    expect(await checkRefusals(seed, met), `WILCO_SEED=${seed}`).toEqual([]);
  expect([...unmet], "refusals that never came").toEqual([]);
});
