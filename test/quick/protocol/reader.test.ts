import { describe, expect, test } from "vitest";
import { formatFill } from "../../../protocol/fill.js";
import { decodeFrame } from "../../../protocol/frame.js";
import { MINUTE, SeededRandom, simulate } from "../../../src/sim/index.js";
import { hex, toJson, unhex } from "../../rigs/protocol/hex.js";
import { keyIdOf, readBulletin, readWrappedRefresh, shortTagOf } from "./reader/broadcasts.js";
import { readAudience, readValue } from "./reader/cbor.js";
import { readContinuation, readFrame, readHop, readTransparent } from "./reader/frames.js";
import { readGatewayMessage } from "./reader/gateways.js";
import { readCarried, readConsignment, readFragment } from "./reader/journeys.js";
import { readFill, sha256, type Keys } from "./reader/keys.js";
import { expand, idOf, readIntroduction, readParcel, readShortRider } from "./reader/parcels.js";
import { readContent } from "./reader/records.js";
import { joinSlices, type Slice } from "./reader/slices.js";
import { contents, frames, hops, parcels, shortRiders, vectors } from "../../rigs/protocol/vectors.js";

const keysOf = (station: number) => readFill(vectors.fills[station - 1]);
const dictionary = unhex(vectors.dictionary);

describe("a reader that follows wire.md decodes the vectors of", () => {
  test("integers and audiences", () => {
    for (const { value, wire } of vectors.integers) expect(readValue(unhex(wire))[0]).toBe(value);
    for (const { stations, wire } of vectors.audiences) {
      expect(readAudience(readValue(unhex(wire))[0])).toEqual(stations);
    }
  });

  test("the roster and keys", () => {
    const { hop, everyone, pairs, content } = vectors.keys;
    expect(toJson(keysOf(1))).toMatchObject({ roster: vectors.roster.roster, hop, everyone });
    for (const { from, to, key } of pairs) expect(hex(keysOf(to).pairFrom(from))).toBe(key);
    expect(hex(keysOf(1).from(unhex(content.secret), "content"))).toBe(content.key);
  });

  test("transparent framing, hop seals and frames", () => {
    for (const { frame, wire } of vectors.transparent) expect(hex(readTransparent(unhex(wire)))).toBe(frame);
    for (const { wire, ...opened } of hops) expect(toJson(readHop(unhex(wire), keysOf(2)))).toEqual(opened);
    for (const { frame, wire } of [...frames, vectors.extended.frame]) {
      expect(toJson(readFrame(unhex(wire)))).toEqual(frame);
    }
    for (const { name, wire } of vectors.malformed.frames) expect(() => readFrame(unhex(wire)), name).toThrow();
  });

  test("continuations", () => {
    for (const { base, side, slice, wire } of vectors.continuations)
      expect(toJson(readContinuation(unhex(wire), unhex(base), side, keysOf(2)))).toEqual(slice);
  });

  test("slices and repair", () => {
    for (const { size, slices, parcel } of vectors.slicings) {
      const given = slices.map(({ index, bytes }: { index: number; bytes: string }) => ({
        index,
        bytes: unhex(bytes),
      }));
      expect(hex(joinSlices(size, given)!)).toBe(parcel);
    }
  });

  test("parcels and compression", () => {
    const kept = vectors.fills.map(() => new Map<string, Buffer>());
    for (const { header, plain, id, wire } of parcels) {
      expect(idOf(unhex(wire))).toBe(id);
      for (const to of header.to)
        expect(toJson(readParcel(unhex(wire), keysOf(to), kept[to - 1]))).toEqual({ header, plain });
    }
    for (const { codec, plain, wire } of vectors.compressed) {
      expect(hex(expand(codec, unhex(wire), dictionary))).toBe(plain);
    }
  });

  test("consignments, updates and couriers", () => {
    for (const { wire, ...read } of vectors.consignments) expect(toJson(readConsignment(unhex(wire)))).toEqual(read);
    expect(keysOf(2).netKeyIn(vectors.update.file).toString("base64")).toBe(vectors.update.fill.netKey);
    expect(toJson(readCarried(unhex(vectors.courier.wire)))).toEqual(vectors.courier.carried);
  });

  test("fragments", () => {
    for (const { parcel, pieces } of vectors.fragments) {
      const read = pieces.map(({ wire }: { wire: string }) => readFragment(unhex(wire)));
      expect(toJson(read)).toEqual(pieces.map(({ fragment }: { fragment: unknown }) => fragment));
      const slices = read.map(({ slice }: { slice: Slice }) => slice);
      const joined = joinSlices(slices[0].size, slices)!;
      expect([hex(joined), idOf(joined)]).toEqual([parcel, slices[0].id]);
    }
  });

  test("bulletins, key ids and wrapped refreshes", () => {
    const { bulletins, keyId, wrappedRefresh } = vectors;
    for (const { wire, ...read } of bulletins)
      expect(toJson(readBulletin(unhex(wire), keysOf(2), dictionary))).toEqual(read);
    expect(hex(keyIdOf(keysOf(keyId.station), keyId.source, keyId.replaces))).toBe(keyId.id);
    expect(toJson(readWrappedRefresh(unhex(wrappedRefresh.wire)))).toEqual(wrappedRefresh.refresh);
  });

  test("short receipts", () => {
    const { from, to, places, content, proven, tag } = vectors.shortReceipt;
    const { stream, first, count } = places;
    const receipt = { kind: "receipt", stream, full: false, first, spans: [{ finding: "pass", count }] };
    expect(readContent(unhex(content), 0, 1)).toEqual([receipt]);
    expect(hex(shortTagOf(keysOf(to), from, unhex(proven)))).toBe(tag);
    for (const { wire, receipt, runTag, serial } of shortRiders) {
      const { content, ...stamp } = readShortRider(unhex(wire), keysOf(to), from, receipt.stream.run);
      expect([stamp, readContent(content, 0, 1)]).toEqual([{ runTag, serial }, [receipt]]);
    }
  });

  test("messages between gateways", () => {
    for (const { message, wire } of vectors.gatewayMessages)
      expect(toJson(readGatewayMessage(unhex(wire)))).toEqual(message);
  });

  test("hails and introductions", () => {
    const { key, frame, wire, introduction } = vectors.hail;
    expect(hex(keysOf(2).hail)).toBe(key);
    expect(toJson(readFrame(readHop(unhex(wire), keysOf(2), "hail").plain))).toEqual(frame.frame);
    expect(hex(readIntroduction(unhex(introduction), keysOf(2)).plain)).toBe(vectors.update.offer.wire);
  });

  test("records", () => {
    for (const { run = 0, recipients = 1, records, wire } of [...contents, vectors.extended.content]) {
      expect(toJson(readContent(unhex(wire), run, recipients))).toEqual(records);
    }
    for (const { name, wire } of vectors.malformed.contents)
      expect(() => readContent(unhex(wire), 0, 1), name).toThrow();
  });
});

/** The records that one station can read in a recording of the channel. */
function recordsFor(keys: Keys, recording: Buffer[]) {
  const items = recording
    .map((wire, at) => {
      const full = recording.slice(0, at + 1).findLast(([first]) => first >= 64)!;
      const frame = readFrame(readHop(full, keys).plain);
      return wire === full ? frame : { ...frame, items: [readContinuation(wire, full, "after", keys)] };
    })
    .flatMap(({ asked, told, items }) => ([...asked, ...told].includes(keys.station) ? items : []));
  const heard = items.flatMap((item) => ("parcel" in item && item.parcel![0] >> 5 !== 0 ? [item.parcel!] : []));
  const sliced = new Map<number, { size: number; slices: Map<number, Slice> }>();
  for (const item of items.filter((item) => item.kind === "slice")) {
    if (!sliced.has(item.id)) sliced.set(item.id, { size: item.size, slices: new Map() });
    sliced.get(item.id)!.slices.set(item.index, item);
  }
  for (const { size, slices } of sliced.values()) heard.push(joinSlices(size, [...slices.values()])!);
  const kept = new Map<string, Buffer>();
  return heard.flatMap((parcel) => {
    const { header, plain } = readParcel(readConsignment(parcel).parcel, keys, kept);
    return readContent(expand(header.codec, plain, dictionary), header.run, header.to.length);
  });
}

test("the same reader follows what real gateways say on a radio", async () => {
  const { hq, alpha, bravo, charlie, air, time } = simulate(["hq", "alpha", "bravo", "charlie"]);
  const recording: Buffer[] = [];
  air.capture(({ bytes }) => recording.push(Buffer.from(bytes)));
  alpha.consume({ decide: ({ text }) => (text === "wrong" ? { fail: "no such grid" } : "pass") });
  for (const station of [bravo, charlie]) station.consume();
  const map = Buffer.from(new SeededRandom("map").bytes(3000));

  await hq.settled(await hq.send("all", "all stations, report your position and status"));
  await hq.settled(await hq.send([alpha, bravo], map));
  const id = await hq.send(alpha, "wrong");
  await hq.settled(id);
  await hq.call("resend", { id, body: { format: "text", bytes: Buffer.from("right") } });
  await time.runFor(5 * MINUTE);

  const [atHq, atAlpha] = [hq, alpha].map((station) =>
    recordsFor(readFill(JSON.parse(formatFill(station.fill))), recording),
  );
  const entries = atAlpha.flatMap((record) => (record.kind === "batch" ? record.entries : []));
  const bodies = ["all stations, report your position and status", map, "wrong", "right"];
  expect(new Set(entries.map(({ bytes }) => hex(bytes)))).toEqual(
    new Set(bodies.map((body) => hex(Buffer.from(body)))),
  );
  const revision = sha256(Buffer.from("text right")).readUIntBE(0, 6);
  const attempt = expect.toSatisfy((value: number) => value >> 16 === 1) as unknown;
  expect(entries).toContainEqual(expect.objectContaining({ attempt, revision }));
  const spans = atHq.flatMap((record) => (record.kind === "receipt" ? record.spans : []));
  expect(spans).toContainEqual({
    finding: "rejected",
    count: 1,
    detail: { attempt: 0, revision: 0, text: "no such grid" },
  });
  expect(spans).toContainEqual({ finding: "pass", count: 1, detail: { attempt: 0, revision } });
});

test("the same reader follows current values, and a message that is flooded to all", async () => {
  const { hq, alpha, bravo, charlie, air, time } = simulate(["hq", "alpha", "bravo", "charlie"]);
  const recording: Buffer[] = [];
  air.capture(({ bytes }) => recording.push(Buffer.from(bytes)));
  air.place(charlie, [bravo]);
  for (const station of [alpha, bravo, charlie]) station.consume();
  for (let round = 0; round < 10; round++) {
    if (round === 6) await hq.send("all", "hold fast");
    for (const station of [hq, alpha, bravo, charlie]) {
      const body = { format: "text", bytes: Buffer.from(`grid ${round}`) } as const;
      await station.call("emit", { source: "gps", type: "fix", replaces: "position", body });
      await time.runFor(4000);
    }
  }
  await time.runFor(5 * MINUTE);

  const keys = readFill(JSON.parse(formatFill(hq.fill)));
  const plains = recording.map((wire) => readHop(wire, keys).plain);
  for (const plain of plains) expect(toJson(readFrame(plain))).toEqual(toJson(decodeFrame(plain)));
  const items = plains.flatMap((plain) => readFrame(plain).items);
  expect(items.map(({ kind }) => kind)).toEqual(expect.arrayContaining(["refresh", "digest", "mention", "passed"]));
  const { bulletin, handles } = items
    .flatMap((item) =>
      item.kind === "cast" && item.bytes[0] >> 5 === 0 ? readBulletin(item.bytes, keys, dictionary) : [],
    )
    .find(({ bulletin }) => bulletin.station === keys.station)!;
  expect(bulletin.values).toMatchObject([
    { keyId: hex(keyIdOf(keys, "gps", "position")), content: { type: "fix", body: { bytes: Buffer.from("grid 0") } } },
  ]);
  const last = items.filter((item) => item.kind === "refresh").findLast(({ handle }) => handle === handles[0])!;
  expect([last.step, String(expand(last.codec, last.bytes, dictionary))]).toEqual([9, "grid 9"]);
});
