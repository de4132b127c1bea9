import "./reuse-keys.js";
import { soak } from "./soak.js";

process.on("message", async (seed: number) => process.send!(await soak(seed)));
