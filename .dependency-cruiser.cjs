const forbid = (name, from, to) => ({ name, severity: "error", from: { path: from }, to: { path: to } });

module.exports = {
  forbidden: [
    { name: "no-cycles", severity: "error", from: {}, to: { circular: true } },
    forbid("protocol-stands-alone", "^protocol/", "^(src|firmware-bridge)/"),
    forbid("drivers-know-no-engine", "^firmware-bridge/", "^src/"),
    forbid("engine-uses-only-protocol", "^src/engine/", "^(firmware-bridge/|src/(?!engine/))"),
    forbid("no-io-in-the-core", "^(protocol|src/engine)/", "^(node:)?(fs|net|dgram|timers|child_process|os)(/|$)"),
    forbid("store-serves-the-engine", "^src/store/", "^(firmware-bridge/|src/(?!engine/|store/))"),
    forbid("gateway-knows-no-users", "^src/(gateway|api)/", "^src/(cli|client|sim)/"),
    forbid("client-uses-only-the-socket", "^src/client/", "^(firmware-bridge/|src/(?!client/)|protocol/(?!api/))"),
    forbid(
      "adapters-use-only-the-client",
      "^src/adapters/",
      "^(firmware-bridge/|protocol/|src/(?!adapters/|common/|client/index))",
    ),
    forbid(
      "console-uses-only-the-client",
      "^src/console/",
      "^(firmware-bridge/|protocol/|src/(?!console/|common/|client/index))",
    ),
    forbid("common-uses-only-the-client", "^src/common/", "^(firmware-bridge/|protocol/|src/(?!common/|client/index))"),
    forbid("page-runs-in-a-browser", "^src/console/page/", "^(?!src/console/(page/|api\\.ts)|src/client/index)"),
    forbid("sim-knows-no-commands", "^src/sim/", "^src/cli/"),
    forbid(
      "channel-calls-nothing-above",
      "^src/engine/(channel|routing|net)/",
      "^src/engine/(transfer|custody|delivery)/",
    ),
    forbid("transfer-calls-nothing-above", "^src/engine/transfer/", "^src/engine/(custody|delivery)/"),
    forbid("custody-calls-nothing-above", "^src/engine/custody/", "^src/engine/delivery/"),
  ],
  options: {
    doNotFollow: { path: "node_modules" },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: "tsconfig.json" },
  },
};
