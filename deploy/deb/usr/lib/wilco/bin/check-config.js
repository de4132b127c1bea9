// Reads a wilco.yaml as the gateway would, for the image to try one before it puts it in place.
import process from "node:process";
import { readConfig } from "../dist/src/config/config.js";

try {
  readConfig(process.argv[2]);
} catch (error) {
  process.stderr.write(`${error.message}\n`);
  process.exitCode = 1;
}
