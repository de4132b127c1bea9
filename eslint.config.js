import js from "@eslint/js";
import tseslint from "typescript-eslint";

/** A getter, or a method whose name asks something. */
const QUESTION =
  "MethodDefinition:matches([kind=get], [key.name=/^((is|has|may|can|needs|owns|covers|allows|of|about|find|at)([A-Z]|$)|.*(AtMs|For)$)/])";
const OWN = (path) => `:matches([${path}.object.type=ThisExpression], [${path}.object.object.type=ThisExpression])`;
const CHANGES = [
  `AssignmentExpression${OWN("left")}`,
  `UpdateExpression${OWN("argument")}`,
  `CallExpression[callee.property.name=/^(set|add|delete|clear|push|pop|shift|splice|put|wake.*)$/]${OWN("callee")}`,
];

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
      "no-restricted-syntax": [
        "error",
        ...CHANGES.map((change) => ({
          selector: `${QUESTION} ${change}`,
          message: "A question must not change state.",
        })),
      ],
      "no-restricted-globals": ["error", "setTimeout", "setInterval", "setImmediate", "performance", "process"],
      "no-restricted-properties": [
        "error",
        { object: "Date", property: "now" },
        { object: "Math", property: "random" },
      ],
    },
  },
);
