import js from "@eslint/js";
import tseslint from "typescript-eslint";

export default tseslint.config(
  { ignores: ["dist"] },
  js.configs.recommended,
  tseslint.configs.recommended,
  { files: ["**/*.cjs"], languageOptions: { sourceType: "commonjs" } },
  {
    files: ["protocol/**/*.ts", "firmware-bridge/**/*.ts", "src/**/*.ts"],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/switch-exhaustiveness-check": ["error", { considerDefaultExhaustiveForUnions: true }],
      "no-restricted-imports": [
        "error",
        { name: "cbor-x", message: "Use cbor-x/index-no-eval, which compiles no code and loads no addon." },
      ],
      "no-restricted-properties": [
        "error",
        { property: "transaction", message: "A throw inside LMDB's transaction() does not roll back." },
      ],
    },
  },
  {
    // The simulator can replay a seed only if time and chance come from outside.
    files: ["protocol/**/*.ts", "src/engine/**/*.ts"],
    rules: {
      "no-restricted-globals": ["error", "setTimeout", "setInterval", "setImmediate", "performance", "process"],
      "no-restricted-properties": [
        "error",
        { object: "Date", property: "now" },
        { object: "Math", property: "random" },
      ],
    },
  },
);
