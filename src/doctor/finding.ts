import { shellWord } from "../terminal/units.js";

export type StationCode =
  | "no_home"
  | "fill"
  | "fill_mode"
  | "config"
  | "no_links"
  | "not_reloaded"
  | "ownership"
  | "application"
  | "disk"
  | "in_memory"
  | "no_room"
  | "unapproved"
  | "store"
  | "store_recovered"
  | "gateway"
  | "program"
  | "socket_denied"
  | "emcon_file";

export type LinkCode =
  | "good"
  | "missing_device"
  | "no_permission"
  | "port_in_use"
  | "rig_control"
  | "wrong_profile"
  | "link_down"
  | "no_bytes"
  | "no_frames"
  | "another_net"
  | "our_keys_stale"
  | "their_wire_old"
  | "their_keys_stale"
  | "one_way"
  | "emcon"
  | "not_silent"
  | "neighbour_emcon"
  | "unproven";

export interface Finding {
  /** A note is worth knowing, and is no fault. */
  level: "ok" | "note" | "fault";
  code: StationCode | LinkCode;
  link?: string;
  text: string;
  /** What to do. A line that starts with "$ " is a command. */
  advice: string[];
}

type Make = (code: Finding["code"], text: string, ...advice: string[]) => Finding;

export const ok: Make = (code, text, ...advice) => ({ level: "ok", code, text, advice });
export const note: Make = (code, text, ...advice) => ({ level: "note", code, text, advice });
export const fault: Make = (code, text, ...advice) => ({ level: "fault", code, text, advice });

export const command = (...words: string[]): string => `$ ${words.map(shellWord).join(" ")}`;

/** Makes a wilco command that names the home if the technician did. */
export type WilcoCommand = (...words: string[]) => string;

export const wilcoAt =
  (home: string | undefined): WilcoCommand =>
  (...words) =>
    command("wilco", ...words, ...(home ? ["--home", home] : []));
