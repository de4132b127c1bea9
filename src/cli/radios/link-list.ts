import { existsSync } from "node:fs";
import { deviceOf } from "../../../firmware-bridge/families.js";
import { realDevice } from "../../../firmware-bridge/link/device-names.js";
import type { Fields } from "../../../firmware-bridge/settings/fields.js";
import type { LinkInfo, NotSilent } from "../../client/index.js";
import { blankAdvice } from "../../config/blanks.js";
import { listLinks, writtenLinks, type ListedLink } from "../../config/config-edit.js";
import { listPorts } from "../../config/serial-ports.js";
import { inline } from "../../config/yaml-edit.js";
import { homePaths } from "../../home/home.js";
import { table } from "../../terminal/table.js";
import { print, printJson, warn } from "../../terminal/terminal.js";
import { emconState, notSilentLine } from "../../../protocol/api/not-silent.js";
import type { StationOptions } from "../support/station.js";
import { ifRunning } from "./running-gateway.js";

const PLACES = ["device", "tcp", "listen"];

export async function linkList({ home, json }: StationOptions): Promise<void> {
  const listed = listLinks(home);
  const info = await ifRunning(homePaths(home).socket, (client) => client.info()).catch(
    (error: Error) => (warn(`The state of the links is not known. ${error.message}`), null),
  );
  const live = info && info.links;
  const notSilent = info?.notSilent;
  const links = listed.map((link) => ({ ...link, state: live?.find(({ name }) => name === link.name) }));
  const unlisted = live?.filter(({ name }) => !listed.some((link) => link.name === name)) ?? [];
  if (json) return printJson({ running: live === null ? null : live !== undefined, links, unlisted, notSilent });
  const rows = links.map((link) => [
    link.name,
    link.profile,
    placeOf(link),
    live ? stateOf(link.state, notSilent) : "-",
    ownOf(link),
  ]);
  await print(
    ...(rows.length > 0
      ? table([["LINK", "PROFILE", "AT", "STATE", "OWN SETTINGS"], ...rows])
      : ['There are no links. Add one with "wilco link add".']),
    ...links.flatMap(({ name, state }) => (state?.reason ? [`${name}: ${state.reason}`] : [])),
    ...(notSilent ?? []).map(notSilentLine),
    ...blankAdvice(writtenLinks(home)),
    ...(live && links.some(({ state }) => !state) ? ['Start the new links with "wilco reload".'] : []),
    ...unlisted.map(({ name }) => `${name} still runs, but is no longer in wilco.yaml. Stop it with "wilco reload".`),
    ...(live === undefined && rows.length > 0 ? ["No gateway is running."] : []),
  );
}

export async function linkPorts({ home, json }: StationOptions): Promise<void> {
  const links = existsSync(homePaths(home).config) ? listLinks(home) : [];
  const ports = listPorts().map((port) => ({
    ...port,
    link: links.find(({ settings }) => realDevice(deviceOf(settings) ?? "") === port.device)?.name,
  }));
  if (json) return printJson({ ports });
  if (ports.length === 0) return print("No serial port was found. Is the cable plugged in?");
  const rows = ports.map(({ path, device, link, console }) => [
    path,
    device,
    link ?? (console ? "the system console" : "-"),
  ]);
  await print(...table([["PORT", "NOW", "USED BY"], ...rows]));
}

const placeOf = ({ own, settings }: ListedLink): string =>
  (PLACES.map((name) => ((settings ?? own) as Fields)[name]).find(Boolean) as string | undefined) ?? "any port";

const stateOf = (state?: LinkInfo, notSilent?: NotSilent[]): string =>
  state ? `${state.up ? "up" : "down"}${state.emcon ? `, ${emconState(state.name, notSilent)}` : ""}` : "not started";

const ownOf = ({ own }: ListedLink): string =>
  Object.entries(own)
    .filter(([name]) => !PLACES.includes(name.toLowerCase()))
    .map(([name, value]) => `${name}=${inline(value)}`)
    .join(" ");
