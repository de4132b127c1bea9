import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FakeSisServer, serve } from "../../rigs/drivers/fake-sis-server.js";
import { fakeModem, linkFor, watch } from "../../rigs/drivers/links.js";
import { hex, unhex } from "../../rigs/protocol/hex.js";
import { start } from "../../rigs/system/processes.js";
import { tempDir } from "../../rigs/system/temp-dir.js";
import { until } from "../../rigs/system/waiting.js";

const PAYLOAD = unhex("00 c0 db dc 90 eb 00 ff 68 69");
const WHICH_MODEM = hex(Buffer.from("TNC:"));

async function run(command: string, args: string[], cwd: string) {
  const { code, stdout, stderr } = await start(command, args, { cwd }).exited;
  expect(code, stderr).toBe(0);
  return stdout;
}

/** The fields that Wireshark finds in each packet. It reads a file, and touches no network. */
async function dissect(packets: Uint8Array[], wrapping: string[], fields: Record<string, string>) {
  const dir = tempDir();
  writeFileSync(join(dir, "hex"), packets.map((packet) => `0000 ${hex(packet).replace(/../g, "$& ")}\n`).join(""));
  await run("text2pcap", ["-q", ...wrapping, "hex", "pcap"], dir);
  const columns = Object.entries({ ...fields, malformed: "_ws.malformed" });
  const asked = columns.flatMap(([, field]) => ["-e", field]);
  const lines = (await run("tshark", ["-n", "-r", "pcap", "-T", "fields", ...asked], dir)).split("\n").slice(0, -1);
  return lines.map((line) =>
    Object.fromEntries(line.split("\t").flatMap((value, at) => (value ? [[columns[at]![0], value]] : []))),
  );
}

test("tshark reads the KISS commands and the AX.25 UI frame that the driver wrote", async () => {
  const modem = await fakeModem();
  const settings = { tcp: modem.address, ax25: true, callSign: "n0call-15", destination: "NET-3" };
  const { link, until: reaches } = watch(linkFor("direwolf", settings));
  await reaches(/^up$/);
  link.transmit([PAYLOAD]);
  await until(() => hex(modem.received()).endsWith(`${WHICH_MODEM}c0`));
  // Link type 202 is KISS without its delimiters and escapes.
  const packets = modem
    .received()
    .toString("latin1")
    .split("\xc0")
    .filter(Boolean)
    .map((piece) => Buffer.from(piece.replaceAll("\xdb\xdc", "\xc0").replaceAll("\xdb\xdd", "\xdb"), "latin1"));
  const decoded = await dissect(packets, ["-l", "202"], {
    txDelay: "ax25_kiss.txdelay",
    persistence: "ax25_kiss.persistence",
    slotTime: "ax25_kiss.slottime",
    txTail: "ax25_kiss.txtail",
    hardware: "ax25_kiss.sethardware",
    source: "_ws.col.Source",
    destination: "_ws.col.Destination",
    control: "ax25.ctl",
    protocol: "ax25.pid",
    data: "data.data",
  });
  expect(decoded).toEqual([
    { txDelay: "30" },
    { persistence: "63" },
    { slotTime: "10" },
    { txTail: "10" },
    { source: "N0CALL-15", destination: "NET-3", control: "0x03", protocol: "0xf0", data: hex(PAYLOAD) },
    { hardware: WHICH_MODEM },
  ]);
});

test.each([
  // Wireshark shows the group flag in the address too: 15 + 16.
  { settings: {}, mode: "0x02", group: "0x01", address: "31.255.255.255" },
  { settings: { peer: "1.2.3.4" }, mode: "0x02", group: "0x00", address: "1.2.3.4" },
  { settings: { peer: "10.0.200.7", arq: true }, mode: "0x01", group: "0x00", address: "10.0.200.7" },
])("tshark reads what the STANAG 5066 client wrote with $settings", async ({ settings, mode, group, address }) => {
  const server = new FakeSisServer();
  const { tcp } = await serve(server);
  const { link, until: reaches } = watch(
    linkFor("stanag5066", { tcp, sap: 14, priority: 9, ttlMs: 600_000, ...settings }),
  );
  await reaches(/^up$/);
  link.transmit([PAYLOAD]);
  server.say(17);
  await until(() => server.received.length === 3);
  const decoded = await dissect(server.received, ["-T", "40000,5066"], {
    type: "s5066sis.type",
    sap: "s5066sis.01.sapid",
    rank: "s5066sis.01.rank",
    serviceMode: "s5066sis.st.txmode",
    priority: "s5066sis.20.priority",
    toSap: "s5066sis.20.sapid",
    group: "s5066sis.address.group",
    address: "s5066sis.address.address",
    ttl: "s5066sis.20.ttl",
    size: "s5066sis.20.size",
    data: "data.data",
  });
  const request = { priority: "9", toSap: "14", group, address, ttl: "300", size: "10", data: hex(PAYLOAD) };
  expect(decoded).toEqual([
    { type: "1", sap: "14", rank: "0", serviceMode: mode },
    { type: "20", serviceMode: mode, ...request },
    { type: "17" },
  ]);
});
