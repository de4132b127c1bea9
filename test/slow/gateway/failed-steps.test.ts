import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { doctor } from "../../rigs/gateways/doctor.js";
import { createStations } from "../../rigs/gateways/gateways.js";
import { ROOT } from "../../rigs/system/paths.js";
import { tempDir } from "../../rigs/system/temp-dir.js";
import { until } from "../../rigs/system/waiting.js";

test("doctor names a fault in the program, while it lasts and afterwards", async () => {
  const { hq } = await createStations(["hq"]);
  const [switchFile, plant] = ["switch", "plant.mjs"].map((name) => join(tempDir(), name));
  writeFileSync(switchFile, "");
  writeFileSync(
    plant,
    `import { readFileSync } from "node:fs";
    import { Engine } from "${ROOT}dist/src/engine/engine.js";
    const { step } = Engine.prototype;
    Engine.prototype.step = function (...inputs) {
      if (readFileSync("${switchFile}").length > 0) throw new Error("planted");
      return step.apply(this, inputs);
    };`,
  );
  const { output } = hq.spawn(["run"], { env: { NODE_OPTIONS: `--import ${plant}` } });
  await until(() => output.stderr.includes("gateway is ready"));
  for (const setting of ["on", ""]) {
    writeFileSync(switchFile, setting);
    const { faults, words } = await doctor(hq);
    expect(faults).toEqual(["no_links", "program"]);
    expect(words).toMatch(/fault in the Wilco program.*planted/);
    expect(words).not.toContain("Check the disk");
  }
});
