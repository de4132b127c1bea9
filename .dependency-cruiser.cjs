const forbid = (name, from, to) => ({ name, severity: "error", from: { path: from }, to: { path: to } });

/** Matches every file of the project that is in none of these places. */
const outside = (...places) => `^(?!${places.join("|")})(src|protocol|firmware-bridge)/`;
const src = (...folders) => folders.map((folder) => `src/${folder}/`);
const CORE = ["protocol/", "firmware-bridge/", "src/common/"];
const CLIENT = "src/client/index";

/** What each folder of src/ may use besides itself. src/cli may use any, and none may use it. */
const USES = {
  common: ["protocol/api/"],
  terminal: ["protocol/api/", "src/common/"],
  client: ["protocol/api/", "src/common/"],
  api: ["protocol/api/", "src/common/"],
  tls: [],
  adapters: [CLIENT, ...src("common", "tls")],
  console: [CLIENT, "src/common/"],
  store: ["protocol/", ...src("common", "engine")],
  home: [...CORE, "src/tls/"],
  config: [...CORE, "src/home/"],
  gateway: [...CORE, ...src("engine", "store", "api", "home", "config")],
  doctor: [...CORE, ...src("terminal", "client", "engine", "store", "home", "config", "gateway")],
  planner: [...CORE, ...src("terminal", "sim")],
  demo: [...CORE, CLIENT, ...src("terminal", "home", "gateway", "sim", "console", "planner")],
};

/** What each folder of src/engine/ may use besides itself. A folder uses only those above it here. */
const ENGINE_USES = {
  base: [],
  storage: ["base"],
  membership: ["base", "storage"],
  streams: ["base", "storage", "membership"],
  neighbours: ["base"],
  routing: ["base", "storage", "membership", "neighbours"],
  custody: ["base", "storage", "membership", "routing"],
  link: ["base", "storage", "membership", "neighbours", "routing", "custody"],
  multicast: ["base", "storage", "membership", "streams", "neighbours", "routing", "link"],
  picture: ["base", "storage", "membership", "streams", "neighbours", "routing", "link", "multicast"],
  peers: ["base", "membership", "custody", "link"],
  journal: ["base", "storage", "membership", "streams"],
  outbox: ["base", "storage", "membership", "streams", "custody", "link", "journal"],
  inbox: ["base", "storage", "membership", "streams", "custody", "journal", "outbox"],
  requests: ["base", "membership", "streams", "outbox", "inbox"],
  listeners: [
    "base",
    "storage",
    "membership",
    "streams",
    "custody",
    "link",
    "multicast",
    "picture",
    "peers",
    "outbox",
    "inbox",
  ],
  guard: ["base", "multicast", "picture", "outbox", "inbox", "requests", "listeners"],
  recovery: ["base", "storage", "membership", "custody", "link", "journal", "outbox", "inbox", "listeners"],
};
const MODULES = Object.keys(ENGINE_USES);
ENGINE_USES.step = MODULES;
const entries = (modules) => modules.map((module) => `${module}/index`);
const PAGE_USES = ["src/console/page/", "src/console/(api|calls)", "./units.js", "./not-silent.js", CLIENT];

module.exports = {
  forbidden: [
    { name: "no-cycles", severity: "error", from: {}, to: { circular: true } },
    {
      name: "no-folder-cycles",
      severity: "error",
      scope: "folder",
      from: {},
      to: { circular: true },
    },
    forbid("protocol-stands-alone", "^protocol/", "^(src|firmware-bridge)/"),
    forbid("drivers-know-no-engine", "^firmware-bridge/", "^src/"),
    forbid("engine-uses-only-protocol", "^src/engine/", "^(firmware-bridge/|src/(?!engine/|common/bounded-map))"),
    forbid("no-io-in-the-core", "^(protocol|src/engine)/", "^(node:)?(fs|net|dgram|timers|child_process|os)(/|$)"),
    ...Object.entries(USES).map(([folder, others]) =>
      forbid(`${folder}-uses-only-its-list`, `^src/${folder}/`, outside(`src/${folder}/`, ...others)),
    ),
    // The package wilco-client has no dependencies, so neither its code nor its public types may need one.
    {
      name: "client-loads-no-package",
      severity: "error",
      from: { path: "^src/client/" },
      to: { path: "node_modules/|^protocol/api/(methods|fields|params|request)", dependencyTypesNot: ["type-only"] },
    },
    {
      name: "client-shares-nothing-that-needs-a-package",
      severity: "error",
      from: {
        path: "^(src/client/core/types|src/client/agents/|src/common/|protocol/api/(?!methods|fields|params|request|replies))",
      },
      to: { path: "node_modules/", reachable: true },
    },
    forbid("page-runs-in-a-browser", "^src/console/page/", `^(?!${PAGE_USES.join("|")})`),
    forbid("sim-knows-no-commands", "^src/sim/", "^src/(cli|doctor|planner|demo)/"),
    ...Object.entries(ENGINE_USES).map(([folder, others]) =>
      forbid(
        `engine-${folder}-uses-only-its-list`,
        `^src/engine/${folder}/`,
        `^src/engine/(?!${[`${folder}/`, ...entries(others)].join("|")})`,
      ),
    ),
    forbid("every-engine-folder-is-listed", `^src/engine/(?!engine.ts|(${Object.keys(ENGINE_USES).join("|")})/)`, "."),
    forbid("modules-have-one-entry", "^src/(?!engine/[^/]+/)", `^src/engine/(${MODULES.join("|")})/(?!index)`),
    forbid("the-step-is-private", "^src/(?!engine/)", "^src/engine/step/"),
  ],
  options: {
    doNotFollow: { path: "node_modules" },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: "tsconfig.json" },
  },
};
