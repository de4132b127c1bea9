import { createHash, randomUUID } from "node:crypto";
import { attribute, child, childrenNamed, element, toXml, type Element } from "./codec/xml.js";

/** A person's device. The uid decides, if there is one. */
export interface Contact {
  uid?: string;
  callsign?: string;
  /** For a callsign in a room: the uids of its members, so that a namesake outside it is not meant. */
  among?: string[];
}

export interface Chat {
  messageId: string;
  /** It is not one-to-one. */
  isRoom: boolean;
  /** The uids that it lists, less its author's. */
  members: string[];
}

/** What the adapter needs to know of an event. */
export interface Facts {
  kind: "control" | "position" | "chat" | "receipt" | "delete" | "emergency" | "item";
  uid: string;
  type: string;
  /** The same for a copy that another program has passed on. */
  fingerprint: string;
  /** Empty if it is for everybody. */
  addressees: Contact[];
  /** It is only for what a TAK Server has, such as a mission or a group, whose members nobody here knows. */
  isForNobody: boolean;
  /** Who it says that it is from. */
  author: Contact | undefined;
  /** The uid of what it puts on the map or takes off it. */
  item: string | undefined;
  /** It takes its item off the map. */
  ends: boolean;
  /** A person's emergency, which lasts until it is cancelled. */
  isAlert: boolean;
  /** What its sender would call it. */
  label: string;
  /** From its `time` to its `stale`, which one clock gave. */
  statedLifeMs: number | undefined;
  /** The same, within what a position may have. */
  lifeMs: number;
  chat: Chat | undefined;
}

export const PING = "t-x-c-t";
const CHAT = /^b-t-f(-|$)/;
const EVERYBODY = ["All Chat Rooms", "All Streaming"];
const DAY_MS = 86_400_000;
const LIFE_MS = { least: 10_000, unknown: 120_000, most: DAY_MS };
const MAX_NAME = 512;
export const MAX_ADDRESSEES = 256;
const MAX_LABEL = 40;

export const digest = (text: string): string => createHash("sha256").update(text).digest("base64url").slice(0, 16);

export const isSame = (wanted: Contact, known: Contact | undefined): boolean =>
  wanted.uid
    ? wanted.uid === known?.uid
    : wanted.callsign !== undefined &&
      wanted.callsign === known?.callsign &&
      (wanted.among?.includes(known.uid ?? "") ?? true);

/** Throws if it is not a CoT event. */
export function factsOf(event: Element): Facts {
  const [uid, type] = [attribute(event, "uid"), attribute(event, "type")];
  if (event.name !== "event" || !uid || !type) throw new Error("it is not an event with a uid and a type");
  const detail = child(event, "detail");
  const talk = child(detail, "__chat") ?? child(detail, "__chatreceipt");
  const { addressees, members, isRoom } = audienceOf(detail, talk, CHAT.test(type));
  const kind = kindOf(event, type, addressees.length > 0);
  const author = talk
    ? speakerOf(detail, talk)
    : kind === "position" && (isOwnReport(detail) || type.startsWith("a-f-G-U"))
      ? { uid, callsign: attribute(child(detail, "contact"), "callsign") }
      : undefined;
  const messageId = attribute(talk, "messageId") ?? uid.slice(uid.lastIndexOf(".") + 1);
  const names = [uid, messageId, ...members, ...[author, ...addressees].flatMap((each) => [each?.uid, each?.callsign])];
  if (names.some((name = "") => name.length > MAX_NAME))
    throw new Error(`a uid or callsign is over ${MAX_NAME} characters`);
  if (Math.max(addressees.length, members.length) > MAX_ADDRESSEES)
    throw new Error(`it has over ${MAX_ADDRESSEES} addressees`);
  const time = (name: string): number => Date.parse(attribute(event, name) ?? "");
  // A track's `start` can be when it was first seen, hours before this report.
  const lifeMs = time("stale") - (time("time") || time("start"));
  const isTalk = kind === "chat" || kind === "receipt";
  const isCancel = type === "b-a-o-can" || attribute(child(detail, "emergency"), "cancel") === "true";
  const links = childrenNamed(detail, "link");
  // ATAK cancels under the alert's own uid. Other clients link to it.
  const ended =
    kind === "delete" ? links[0] : links.find((link) => isCancel && attribute(link, "type")?.startsWith("b-a-"));
  const words = kind === "chat" ? textOf(child(detail, "remarks")) : attribute(child(detail, "contact"), "callsign");
  const noun =
    kind === "chat" || kind === "delete" ? kind : kind === "emergency" ? (isCancel ? "cancel" : kind) : "item";
  return {
    kind,
    uid,
    type,
    fingerprint: digest(toXml(essence(event))),
    addressees,
    isForNobody: addressees.length === 0 && namesUnknownAudience(detail),
    author,
    item: isTalk ? undefined : (attribute(ended, "uid") ?? uid),
    ends: kind === "delete" || isCancel,
    isAlert: type.startsWith("b-a-o") || child(detail, "emergency") !== undefined,
    label: `${noun} "${(words || (attribute(ended, "uid") ?? uid)).slice(0, MAX_LABEL).toWellFormed()}"`,
    statedLifeMs: Number.isNaN(lifeMs) ? undefined : lifeMs,
    lifeMs: Number.isNaN(lifeMs) ? LIFE_MS.unknown : Math.min(Math.max(lifeMs, LIFE_MS.least), LIFE_MS.most),
    chat: kind === "chat" ? { messageId, isRoom, members } : undefined,
  };
}

function kindOf(event: Element, type: string, addressed: boolean): Facts["kind"] {
  const detail = child(event, "detail");
  if (/^t-x-(c|takp)(-|$)/.test(type)) return "control";
  if (type === "b-t-f-d" || type === "b-t-f-r") return "receipt";
  if (CHAT.test(type)) return "chat";
  if (type === "t-x-d-d") return "delete";
  if (type.startsWith("b-a-") || child(detail, "emergency")) return "emergency";
  if (addressed) return "item";
  // Markers have the same types as positions. A position is one that its source will soon report again.
  const tracked = attribute(event, "how")?.startsWith("m") && !child(detail, "archive");
  return type === "b-m-p-s-p-i" || (type.startsWith("a-") && (tracked || isOwnReport(detail))) ? "position" : "item";
}

const isOwnReport = (detail: Element | undefined): boolean =>
  Boolean(child(detail, "takv") ?? attribute(child(detail, "contact"), "endpoint")) ||
  (child(detail, "__group") !== undefined && !child(detail, "archive"));

function speakerOf(detail: Element | undefined, talk: Element): Contact | undefined {
  const uid = attribute(child(talk, "chatgrp"), "uid0") ?? attribute(child(detail, "link"), "uid");
  return uid ? { uid, callsign: attribute(talk, "senderCallsign") } : undefined;
}

export const textOf = (of: Element | undefined): string =>
  of?.children.filter((each) => typeof each === "string").join("") ?? "";

const destsOf = (detail: Element | undefined): Element[] =>
  childrenNamed(detail, "marti").flatMap((marti) => childrenNamed(marti, "dest"));

function namesUnknownAudience(detail: Element | undefined): boolean {
  const dests = destsOf(detail);
  if (dests.some((dest) => EVERYBODY.includes(attribute(dest, "callsign") ?? ""))) return false;
  return dests.some(({ attributes }) => attributes.some(([, value]) => value !== ""));
}

function audienceOf(
  detail: Element | undefined,
  talk: Element | undefined,
  isChat: boolean,
): Pick<Facts, "addressees"> & Omit<Chat, "messageId"> {
  const dests: Contact[] = destsOf(detail)
    .map((dest) => ({ uid: attribute(dest, "uid"), callsign: attribute(dest, "callsign") }))
    .filter(({ uid, callsign }) => (uid ?? callsign) && !EVERYBODY.includes(callsign ?? ""));
  const room = attribute(talk, "id") ?? attribute(child(detail, "remarks"), "to") ?? attribute(talk, "chatroom");
  if (!(talk || isChat) || EVERYBODY.includes(room ?? "")) return { addressees: dests, members: [], isRoom: true };
  const group = child(talk, "chatgrp");
  const listed = (group?.attributes ?? [])
    .filter(([name, uid]) => /^uid[1-9]\d*$/.test(name) && uid && !EVERYBODY.includes(uid))
    .map(([, uid]) => uid);
  const members = [...new Set(listed)].filter((uid) => uid !== room && uid !== attribute(group, "uid0"));
  if (members.length > 0) {
    // Two devices can have one callsign, so a chat goes by uid wherever it can.
    const isForAll = dests.length === 0 || (dests.length === members.length && dests.every(({ uid }) => !uid));
    const addressees = isForAll
      ? members.map((uid) => ({ uid }))
      : dests.map((dest) => (dest.uid ? dest : { ...dest, among: members }));
    return { addressees, members, isRoom: true };
  }
  const byUid = room && (dests.length === 0 || (listed.includes(room) && dests.length === 1 && !dests[0]!.uid));
  const addressees = byUid ? [{ uid: room, callsign: dests[0]?.callsign ?? attribute(talk, "chatroom") }] : dests;
  return { addressees, members, isRoom: addressees.length !== 1 };
}

/** Without what a server changes in passing: layout, the order of attributes, and its own stamp. */
const essence = ({ name, attributes, children }: Element): Element => ({
  name,
  attributes: attributes.toSorted(([one], [other]) => (one < other ? -1 : 1)),
  children: children
    .filter((each) => (typeof each === "string" ? each.trim() !== "" : each.name !== "_flow-tags_"))
    .map((each) => (typeof each === "string" ? each : essence(each))),
});

/** The times are only for the device to show. */
function made(uid: string, type: string, lifeMs: number, ...detail: Element[]): Element {
  const time = new Date().toISOString();
  const stale = new Date(Date.now() + lifeMs).toISOString();
  return element(
    "event",
    { version: "2.0", uid, type, time, start: time, stale, how: "h-g-i-g-o" },
    element("point", { lat: "0.0", lon: "0.0", hae: "0.0", ce: "9999999.0", le: "9999999.0" }),
    element("detail", {}, ...detail),
  );
}

export const pong = (): Element => made("takPong", "t-x-c-t-r", 20_000);

/** A chat from "Wilco", since a device has no other way to hear of trouble. */
export function notice(to: Contact, text: string): Element {
  const [messageId, id] = [randomUUID(), to.uid ?? EVERYBODY[0]!];
  const names = { messageId, chatroom: to.callsign ?? id, id, senderCallsign: "Wilco" };
  const group = element("chatgrp", { uid0: "Wilco", uid1: id, id });
  return made(
    `GeoChat.Wilco.${id}.${messageId}`,
    "b-t-f",
    DAY_MS,
    element("__chat", { parent: "RootContactGroup", groupOwner: "false", ...names }, group),
    element("link", { uid: "Wilco", type: "a-f-G-U-C", relation: "p-p" }),
    element("remarks", {}, text),
  );
}
