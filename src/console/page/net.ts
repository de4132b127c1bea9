import type { Info, NeighbourInfo, RouteInfo } from "../../client/index.js";
import type { View } from "./app.js";
import { h, type Content, type Shape } from "./dom.js";
import { ago, percent } from "./format.js";
import { badge, quoted, SIGNS, table, type Tone } from "./parts.js";
import { span } from "./units.js";

/** Across the graph, in percent: this station, its neighbours, and those beyond them. */
const COLUMNS = [11, 50, 86];
const ROW_PX = 84;
const MAX_LABEL = 12;

interface Peer {
  name: string;
  route?: RouteInfo;
  heard: NeighbourInfo[];
  tone: Tone;
  state: string;
}

interface Point {
  x: string;
  y: number;
}

function standing(route: RouteInfo | undefined, heard: NeighbourInfo[]): [Tone, string] {
  if (route?.awayForMs) return ["hold", `Away for ${span(route.awayForMs)}`];
  if (heard.length > 0 && heard.every(({ silent }) => silent)) return ["hold", "Silent"];
  const isDirect = route?.reachable && route.via === route.to;
  if (isDirect && heard.length > 0 && !heard.some(({ answering }) => answering)) return ["wait", "Not answering"];
  if (route) return route.reachable ? ["good", "Reachable"] : ["bad", "Lost"];
  return heard.length > 0 ? ["wait", "Heard, no route"] : ["off", "Not heard"];
}

function peersOf({ name: self, stations, routes, neighbours }: Info): Peer[] {
  return stations
    .filter((name) => name !== self)
    .map((name) => {
      const route = routes.find(({ to }) => to === name);
      const heard = neighbours.filter((each) => each.name === name);
      const [tone, state] = standing(route, heard);
      return { name, route, heard, tone, state };
    });
}

const relayOf = ({ name, route }: Peer): string | undefined => (route && route.via !== name ? route.via : undefined);

const lossOf = ({ answering, loss }: NeighbourInfo): string =>
  answering ? `${percent(loss)} loss` : "loss not measured";

export const net: View = {
  draw(info) {
    const peers = peersOf(info);
    const key = "Solid: a direct route. Dotted: beyond a relay, by one hop or more. Dashed: lost, or not yet proved.";
    return h(
      "div",
      { class: "net" },
      h("figure", { class: "card" }, graph(info.name, peers), h("figcaption", { class: "aside" }, key)),
      table(
        ["Station", "State", "Route", "Heard"],
        peers.map((peer) => ({ key: peer.name, cells: cellsOf(peer) })),
      ),
    );
  },
};

function cellsOf(peer: Peer): Content[] {
  const { name, route, heard, tone, state } = peer;
  const relay = relayOf(peer);
  const way = relay ? `through ${relay}` : "direct";
  const hearing = (each: NeighbourInfo): Shape =>
    h(
      "div",
      {},
      `${each.link}: ${ago(each.lastHeardMs)}, ${lossOf(each)}`,
      each.hearsUs === false && ", does not hear us",
    );
  return [
    quoted(name),
    badge(tone, state),
    !route ? "none" : route.reachable ? `${way}, on ${route.link}` : `was ${way}`,
    heard.length > 0 ? heard.map(hearing) : "not directly",
  ];
}

/** A tree of first hops, which is all that a station knows. It grows downwards, so labels never collide. */
function graph(self: string, peers: Peer[]): Shape {
  const relays = new Set(peers.map(relayOf));
  const names = new Set(peers.map(({ name }) => name));
  const isNear = (peer: Peer): boolean =>
    relays.has(peer.name) || (!relayOf(peer) && (peer.route !== undefined || peer.heard.length > 0));
  const at = (column: number, row: number): Point => ({ x: `${COLUMNS[column]}%`, y: row * ROW_PX + 30 });
  const placed: { peer: Peer; point: Point; from?: Point }[] = [];
  let rows = 0;
  for (const peer of peers.filter(isNear)) {
    const behind = peers.filter((each) => !isNear(each) && relayOf(each) === peer.name);
    const point = at(1, rows + Math.min(Math.max(behind.length - 1, 0) / 2, 1));
    placed.push({ peer, point }, ...behind.map((each, row) => ({ peer: each, point: at(2, rows + row), from: point })));
    rows += Math.max(behind.length, 1);
  }
  const origin = at(0, Math.min(Math.max(rows - 1, 0) / 2, 2));
  const edges = placed.map(({ peer, point, from }) => edge(from ?? origin, point, peer, from !== undefined));
  const loose = peers.filter((peer) => !isNear(peer) && !names.has(relayOf(peer) ?? ""));
  const looseFrom = Math.max(rows, 1);
  placed.push(...loose.map((peer, index) => ({ peer, point: at(index % 3, looseFrom + Math.floor(index / 3)) })));
  const nodes = placed.map(({ peer, point }) => node(point, peer.name, peer.tone, SIGNS[peer.tone], captionOf(peer)));
  const height = (looseFrom + Math.ceil(loose.length / 3)) * ROW_PX + 10;
  const attributes = { class: "graph", height, role: "img", "aria-label": "The net. The table says the same." };
  return h("svg", attributes, h("g", {}, edges), node(origin, self, "self", "★", "here"), nodes);
}

function captionOf(peer: Peer): string {
  const { tone, state, route, heard } = peer;
  if (tone !== "good") return state.toLowerCase();
  const direct = heard.find(({ link }) => link === route?.link);
  return relayOf(peer) || !direct ? "relayed" : `${direct.link}, ${lossOf(direct)}`;
}

function edge(from: Point, to: Point, peer: Peer, isFar: boolean): Shape {
  const kind = !peer.route?.reachable ? "lost" : isFar ? "far" : "route";
  return h("line", { class: kind, x1: from.x, y1: from.y, x2: to.x, y2: to.y });
}

function node({ x, y }: Point, name: string, kind: string, sign: string, caption: string): Shape {
  return h(
    "g",
    { key: name, class: kind },
    h("circle", { cx: x, cy: y, r: 17 }),
    h("text", { class: "sign", x, y: y + 6 }, sign),
    h("text", { class: "name", x, y: y + 34 }, name.length > MAX_LABEL ? `${name.slice(0, MAX_LABEL)}…` : name),
    h("text", { class: "caption", x, y: y + 49 }, caption),
  );
}
