import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { decodeCobsFrame, encodeCobsFrame } from "../../../firmware-bridge/transparent/cobs-framing.js";
import { packAudience, unpackAudience } from "../../../protocol/audience.js";
import { unwrapRefresh, wrapRefresh } from "../../../protocol/broadcast-items.js";
import { keyIdOf, openBulletin, signBulletin } from "../../../protocol/bulletin.js";
import { asUint, decode, encode, Malformed, wide } from "../../../protocol/cbor.js";
import { decompress } from "../../../protocol/compression.js";
import { decodeConsignment, encodeConsignment } from "../../../protocol/consignment.js";
import { decodeContent, encodeContent } from "../../../protocol/content.js";
import { decodeCarried, encodeCarried } from "../../../protocol/courier.js";
import { GENERAL_DICTIONARY } from "../../../protocol/dictionary.js";
import { formatFill, parseFill } from "../../../protocol/fill.js";
import { cutFragments, readHeaderOrFragment } from "../../../protocol/fragment.js";
import { decodeFrame, encodeFrame, parcelId } from "../../../protocol/frame.js";
import { encodeGatewayMessage, readGatewayMessage } from "../../../protocol/hand-off.js";
import { openHop, readHopHeader, sealHop } from "../../../protocol/hop-seal.js";
import { decodeIntroduction } from "../../../protocol/introduction.js";
import { deriveKey } from "../../../protocol/keys.js";
import { openParcel, sealParcel } from "../../../protocol/parcel-seal.js";
import { readParcelHeader } from "../../../protocol/parcel.js";
import { completeRoster, signRoster } from "../../../protocol/roster.js";
import { encodeShortRider, openShortRider, passTag } from "../../../protocol/short-receipt.js";
import { cutSlice, slicing } from "../../../protocol/slicing.js";
import { applyUpdate } from "../../../protocol/update.js";
import { Assembly } from "../../../src/engine/link/assembly.js";
import { Keyring } from "../../../src/engine/membership/keyring.js";
import { fromJson, hex, toJson, unhex } from "../../rigs/protocol/hex.js";
import { hopKeyOf } from "../../rigs/protocol/net.js";
import { contents, frames, hops, parcels, shortRiders, vectors } from "../../rigs/protocol/vectors.js";

const fillOf = (station: number) => parseFill(JSON.stringify(vectors.fills[station - 1]));
const keysOf = (station: number) => new Keyring(fillOf(station));
const each = (section: string) => test.each([...vectors[section]]);

each("integers")("the integer $value", ({ value, wire }) => {
  expect(hex(encode(wide(value)))).toBe(wire);
  expect(asUint(decode(unhex(wire)))).toBe(value);
});

each("fills")("the fill of station $station", (file) => {
  const fill = fillOf(file.station);
  expect(toJson(fill.roster)).toEqual(vectors.roster.roster);
  expect(JSON.parse(formatFill(fill))).toEqual(file);
});

test("the signed roster", () => {
  const { authoritySecret, wire, signature } = vectors.roster;
  expect(toJson(signRoster(fillOf(1).roster, unhex(authoritySecret)))).toEqual({ bytes: wire, signature });
});

test.each([1, 2])("the keys, as station %i derives them", (station) => {
  const keys = keysOf(station);
  const { hop, everyone, pairs, content } = vectors.keys;
  expect([hex(hopKeyOf(fillOf(station)).export()), hex(keys.everyone(0)!)]).toEqual([hop, everyone]);
  for (const { from, to, key } of pairs) expect(hex(keys.pair(from, to)!)).toBe(key);
  expect(hex(deriveKey("content", unhex(content.secret), keys.net))).toBe(content.key);
});

test.each(hops)("hop seal %#", ({ header: shown, plain, wire }) => {
  const header = { ...shown, counter: BigInt(`0x${shown.counter}`) };
  expect(hex(sealHop(hopKeyOf(fillOf(1)), header, unhex(plain)))).toBe(wire);
  expect(readHopHeader(unhex(wire))).toEqual(header);
  expect(hex(openHop(hopKeyOf(fillOf(2)), unhex(wire))!)).toBe(plain);
});

each("audiences")("the audience $stations", ({ stations, wire }) => {
  expect(hex(encode(packAudience(stations)))).toBe(wire);
  expect(unpackAudience(decode(unhex(wire)))).toEqual(stations);
});

test.each(frames)("frame %#", ({ frame, wire }) => {
  expect(hex(encodeFrame(fromJson(frame)))).toBe(wire);
  expect(toJson(decodeFrame(unhex(wire)))).toEqual(frame);
});

each("slicings")("slicing %#", ({ parcel, slices, ...cut }) => {
  expect(slicing(cut.size, cut.sliceBytes)).toEqual(cut);
  const assembly = new Assembly(cut.size);
  for (const { index, bytes } of slices) {
    expect(hex(cutSlice(unhex(parcel), cut, index))).toBe(bytes);
    assembly.add(index, unhex(bytes));
  }
  expect([assembly.isComplete, hex(assembly.bytes)]).toEqual([true, parcel]);
});

test.each(parcels)("parcel %#", ({ header, secret, plain, id, wire }) => {
  expect(hex(sealParcel(header, unhex(plain), keysOf(header.from), secret && unhex(secret)))).toBe(wire);
  expect([parcelId(unhex(wire)), readParcelHeader(unhex(wire))]).toEqual([id, header]);
  for (const station of header.to) {
    const kept = header.audienceKey?.given.includes(station) === false ? unhex(secret) : undefined;
    expect(hex(openParcel(unhex(wire), header, keysOf(station), kept).content!)).toBe(plain);
  }
});

each("consignments")("consignment %#", ({ via, onward, parcel, wire }) => {
  const consignment = { via, onward: new Map<number, number[]>(onward), parcel: unhex(parcel) };
  expect(hex(encodeConsignment(consignment))).toBe(wire);
  expect(decodeConsignment(unhex(wire))).toEqual(consignment);
});

each("fragments")("fragments %#", ({ parcel, pieces }) => {
  const cut = cutFragments(unhex(parcel), pieces.length);
  expect(toJson(cut.map((wire) => ({ fragment: readHeaderOrFragment(wire), wire })))).toEqual(pieces);
});

each("bulletins")("bulletin %#", ({ bulletin, wire }) => {
  expect(hex(signBulletin(fromJson(bulletin), keysOf(bulletin.station), "none"))).toBe(wire);
  expect(toJson(openBulletin(unhex(wire), keysOf(2)))).toEqual(bulletin);
});

test("a key id, a wrapped refresh and a short receipt's tag", () => {
  const { keyId, wrappedRefresh, shortReceipt } = vectors;
  expect(keyIdOf(keysOf(keyId.station).keyIdSecret, keyId.source, keyId.replaces)).toBe(keyId.id);
  expect(hex(wrapRefresh(fromJson(wrappedRefresh.refresh)))).toBe(wrappedRefresh.wire);
  expect(toJson(unwrapRefresh(unhex(wrappedRefresh.wire)))).toEqual(wrappedRefresh.refresh);
  const { from, to, places, tag } = shortReceipt;
  expect(hex(passTag(keysOf(to).pair(from, to)!, keysOf(to).net, shortReceipt, places))).toBe(tag);
});

test("an update file and an offer bring the same roster", () => {
  const { file, fill, offer } = vectors.update;
  const updated = applyUpdate(fillOf(2), JSON.stringify(file));
  expect(JSON.parse(formatFill(updated))).toEqual(fill);
  const completed = completeRoster(unhex(offer.records[0].roster), fillOf(2).roster);
  expect(hex(completed)).toBe(hex(updated.signedRoster.bytes));
});

test("a station opens a hail and an introduction from one that its roster lacks", () => {
  const { frame, wire, introduction } = vectors.hail;
  const keys = keysOf(2);
  expect(keys.openHop(unhex(wire))).toMatchObject({ generation: "hail", plain: unhex(frame.wire) });
  const { parcel, header, sealKey } = decodeIntroduction(unhex(introduction));
  expect(hex(openParcel(parcel, header, keys.withStranger(sealKey)).content!)).toBe(vectors.update.offer.wire);
});

test("what a courier's record holds", () => {
  const { carried, wire } = vectors.courier;
  expect(hex(encodeCarried(fromJson(carried)))).toBe(wire);
  expect(toJson(decodeCarried(unhex(wire)))).toEqual(carried);
});

test("the dictionary, and a vector for each codec", () => {
  expect(hex(GENERAL_DICTIONARY)).toBe(vectors.dictionary);
  expect(vectors.compressed).toMatchObject([{ codec: 0 }, { codec: 1 }, { codec: 2 }]);
});

each("compressed")("codec $codec", ({ codec, plain, wire }) => {
  expect(hex(decompress({ codec, bytes: unhex(wire) }))).toBe(plain);
});

test.each(contents)("content %#", ({ run, recipients, records, wire }) => {
  expect(hex(encodeContent(run, fromJson(records)))).toBe(wire);
  expect(toJson(decodeContent(unhex(wire), run, recipients))).toEqual(records);
});

test.each(shortRiders)("short rider %#", ({ from, to, runTag, serial, receipt, wire }) => {
  const [key, { net }] = [keysOf(to).pair(from, to)!, keysOf(to)];
  expect(hex(encodeShortRider(key, net, { runTag, serial }, receipt))).toBe(wire);
  expect(openShortRider(unhex(wire), key, net, [1, receipt.stream.run])).toEqual({
    runTag,
    serial,
    records: [receipt],
  });
});

/** Unlike `fromJson` it keeps a null, which has a meaning of its own here. */
const withBytes = (message: unknown) =>
  JSON.parse(JSON.stringify(message), (key, value) => (key === "signature" ? unhex(value) : value));

each("gatewayMessages")("the gateway message $message.kind", ({ message, wire }) => {
  expect(hex(encodeGatewayMessage(withBytes(message)).bytes)).toBe(wire);
  expect(toJson(readGatewayMessage({ format: "bytes", bytes: unhex(wire) }))).toStrictEqual(message);
});

each("transparent")("transparent framing %#", ({ frame, wire }) => {
  expect(hex(encodeCobsFrame(unhex(frame)))).toBe(wire);
  expect(hex(decodeCobsFrame(unhex(wire).subarray(1, -1))!)).toBe(frame);
});

test("unknown items, records and trailing fields are skipped", () => {
  const { frame, content } = vectors.extended;
  expect(toJson(decodeFrame(unhex(frame.wire)))).toEqual(frame.frame);
  expect(decodeContent(unhex(content.wire), 1, 1)).toEqual(content.records);
});

test.each([...vectors.malformed.frames])("a frame with $name is refused", ({ wire }) => {
  expect(() => decodeFrame(unhex(wire))).toThrow(Malformed);
});

test.each([...vectors.malformed.contents])("content with $name is refused", ({ wire }) => {
  expect(() => decodeContent(unhex(wire), 1, 1)).toThrow(Malformed);
});

test("the bytes in wire.md's worked example are those of the vectors", () => {
  const specification = readFileSync(new URL("../../../protocol/wire.md", import.meta.url), "utf8");
  const example = specification.split("\n## ").find((section) => section.startsWith("A message and its pass"))!;
  const listings = example.split("```").filter((_, at) => at % 2 === 1);
  const shown = listings.map((listing) => listing.replace(/ {3}.*/g, "").replace(/\s/g, ""));
  const { message, pass } = vectors.example;
  const wires = [message.content, message.frame, pass.frame].map(({ wire }) => wire);
  expect(wires).toEqual(shown.map((bytes) => expect.stringMatching(`^${bytes.replace("...", ".+")}$`)));
});
