import { expect, test } from "vitest";
import { formatParams } from "../../../src/client/core/json.js";

test.for([{ trace: "7f" }, new Map([["trace", "7f"]]), new Headers({ trace: "7f" })])(
  "headers are sent whole, from an object, a Map or the Headers of fetch (%#)",
  (headers) => {
    expect(JSON.parse(formatParams({ body: 1, headers }))).toEqual({ body: 1, headers: { trace: "7f" } });
  },
);
