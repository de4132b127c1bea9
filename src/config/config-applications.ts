import { z } from "zod";
import { asFields, checkFields, isSection, show } from "../../firmware-bridge/settings/fields.js";
import { SettingError, under, type SettingPath } from "../../firmware-bridge/settings/setting-error.js";
import { LIMITS } from "../../protocol/api/limits.js";
import { socketPathFault } from "../../protocol/api/socket-path.js";
import { PRECEDENCES } from "../../protocol/api/types.js";
import { overlap, type Grant } from "../../protocol/grant.js";
import { parseQuantity } from "../common/quantities.js";
import { applicationSocket } from "../home/application-folder.js";
import { groupId } from "../home/groups.js";

export interface ApplicationSettings extends Grant {
  /** The Unix group that owns its socket, by name or number. */
  group?: string;
}

const MAX_APPLICATIONS = 32;
const MAX_PATTERNS = 256;
const NAME = /^[a-z0-9][\w.-]{0,31}$/i;
const PERCENT = { "%": 1 };

const pattern = z
  .string("a name, such as fires or fires.*, with quotes around a number")
  .regex(/^[^\0]+$/, "a name, such as fires or fires.*")
  .regex(/^[^*]*\*?$/, 'a name with at most one "*", at its end, such as fires.*')
  .refine((text) => !/(^|[./])[>#+]$/.test(text), 'a name that ends in "*" if it is to match others, such as fires.*')
  .refine((text) => !text.includes(","), "one name. Put a list in brackets, such as [fires, fires.*]")
  .refine((text) => text === text.trim(), "a name with no space at its ends")
  .refine((text) => Buffer.byteLength(text.replace("*", "")) <= LIMITS.nameBytes, `at most ${LIMITS.nameBytes} bytes`);
const patterns = z.array(pattern).max(MAX_PATTERNS, `at most ${MAX_PATTERNS} names long`).default([]);
const topicRights = z.strictObject({ send: patterns, consume: patterns, read: patterns });
const eventRights = z.strictObject({ be: patterns, read: patterns, send: patterns });

const percentIn = (typed: unknown): number => parseQuantity(typed, PERCENT);

const application = z.strictObject({
  topics: z.unknown().optional(),
  events: z.unknown().optional(),
  precedence: z.enum(PRECEDENCES, `one of: ${PRECEDENCES.join(", ")}`).default("immediate"),
  group: z
    .union([z.string(), z.int().nonnegative()], "the name or number of a Unix group")
    .transform(String)
    .refine((group) => /^[^\s:-][^:\0\n]*$/.test(group), "the name or number of a Unix group")
    .optional(),
  store: z
    .unknown()
    .refine((share) => percentIn(share) >= 1 && percentIn(share) <= 100, "a share from 1% to 100%, such as 25%")
    .transform((share) => percentIn(share) / 100)
    .optional(),
});

/** A pattern that only one application may have, and where it is written. */
interface Claim {
  application: string;
  right: "consume" | "be";
  pattern: string;
  path: SettingPath;
}

/** The `applications` section of wilco.yaml. */
export function checkApplications(section: unknown): Map<string, ApplicationSettings> {
  const applications = new Map<string, ApplicationSettings>();
  const claims: Claim[] = [];
  for (const [name, fields] of Object.entries(asFields(section))) {
    under([name], () => {
      checkName(name, fields, [...applications.keys()]);
      const written = checkFields(application, fields);
      const topics = rightsIn(topicRights, "topics", written.topics, ["send", "consume"]);
      const events = rightsIn(eventRights, "events", written.events, ["be"]);
      const claim = (right: Claim["right"], key: "topics" | "events", list: string[]): void => {
        const path = isSection(written[key]) ? [key, right] : [key];
        list.forEach((pattern, at) => addClaim(claims, { application: name, right, pattern, path: [...path, at] }));
      };
      claim("consume", "topics", topics.consume);
      claim("be", "events", events.be);
      const { precedence, group, store: storeShare } = written;
      applications.set(name, { topics, events, precedence, group, storeShare });
    });
  }
  checkShares(applications);
  return applications;
}

/** What cannot be checked where a wilco.yaml is written for another box: its groups, and its sockets' paths. */
export function checkOnThisBox(applications: Map<string, ApplicationSettings>, home: string): void {
  for (const [name, { group }] of applications) {
    const fault = socketPathFault(applicationSocket(home, name), "a shorter name or home");
    if (fault) throw new SettingError([name], fault);
    if (group === undefined || groupId(group) !== undefined) continue;
    const cure = `Check its spelling, or make it with "sudo groupadd --system ${group}".`;
    throw new SettingError([name, "group"], `This box has no group ${show(group)}. ${cure}`);
  }
}

function checkName(name: string, fields: unknown, earlier: string[]): void {
  const refuse = (sentence: string): never => {
    throw new SettingError([], sentence);
  };
  if (Object.hasOwn(application.shape, name.toLowerCase()) && !isSection(fields))
    refuse(`"${name}" stands where an application's name belongs. Indent settings under their application's name.`);
  if (!NAME.test(name)) {
    const allowed = 'Use up to 32 of a-z, 0-9, "-", "_" and ".", and start with a letter or a digit.';
    refuse(`${show(name)} cannot name an application, because the name is also a folder's. ${allowed}`);
  }
  const twin = earlier.find((other) => other.toLowerCase() === name.toLowerCase());
  if (twin) refuse(`"${name}" and "${twin}" differ only in letter case. Rename one of them.`);
  if (earlier.length === MAX_APPLICATIONS) refuse(`A station can have ${MAX_APPLICATIONS} applications.`);
}

/** Reads a section with a list for each right, or one list that gives the `usual` rights. */
function rightsIn<Schema extends z.ZodObject>(
  schema: Schema,
  key: string,
  written: unknown,
  usual: (keyof z.output<Schema>)[],
): z.output<Schema> {
  if (isSection(written)) return under([key], () => checkFields(schema, written));
  const list = checkFields(z.strictObject({ [key]: patterns }), { [key]: written })[key];
  return schema.parse(Object.fromEntries(usual.map((right) => [right, list])));
}

function addClaim(claims: Claim[], claim: Claim): void {
  const { application: name, right, pattern, path } = claim;
  const rival = claims.find(
    (other) => other.application !== name && other.right === right && overlap(other.pattern, pattern),
  );
  if (!rival) return void claims.push(claim);
  const clash = `${show(pattern)} of "${name}" overlaps ${show(rival.pattern)} of "${rival.application}"`;
  const cure =
    right === "consume"
      ? "Only one application may consume a topic. Give the other topics: {send: [...], read: [...]}."
      : "Only one application may be a source or listener. Give the other events: {read: [...]}.";
  throw new SettingError(path, `${clash}. ${cure}`);
}

function checkShares(applications: Map<string, ApplicationSettings>): void {
  const others = [...applications].filter(([, { storeShare }]) => storeShare === undefined);
  let hundredths = 0;
  for (const [name, { storeShare }] of applications) {
    if (storeShare === undefined) continue;
    hundredths += Math.round(storeShare * 10_000);
    if (hundredths + 100 * others.length <= 10_000) continue;
    const cure = others[0] ? `Leave at least 1% for each that has none, such as "${others[0][0]}".` : "Keep to 100%.";
    throw new SettingError([name, "store"], `The shares of the store add up to ${hundredths / 100}% here. ${cure}`);
  }
}
