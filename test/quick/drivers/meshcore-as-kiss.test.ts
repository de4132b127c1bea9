import { expect, test } from "vitest";
import { FakeMeshCore } from "../../rigs/drivers/fake-meshcore.js";
import { pass, useVirtualTime } from "../../rigs/drivers/virtual-time.js";
import { wired } from "../../rigs/drivers/wired.js";

useVirtualTime();

test.each(["sends", "hears"])("a MeshCore modem behind a kiss link is named once, when it %s", async (what) => {
  const radio = new FakeMeshCore();
  const { link, warnings } = await wired("kiss", {}, (toHost) => {
    radio.toHost = toHost;
    return (data) => radio.fromHost(data);
  });
  radio.say(6, ...Buffer.from("TXBUF:0"));
  await pass(0);
  expect(link.device().needsProfile).toBeUndefined();
  for (let count = 0; count < 2; count++) {
    if (what === "sends") link.transmit([Buffer.alloc(30)]);
    else radio.hear(Buffer.alloc(30));
    await pass(5000);
  }
  expect([link.device().needsProfile, warnings]).toEqual(["meshcore", [expect.stringContaining("a meshcore profile")]]);
});
