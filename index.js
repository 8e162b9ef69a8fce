// An ES module bundle has no `require` for Node's own modules, and would fail without naming retread.
if (typeof __dirname !== "string" && typeof require.resolve !== "function")
  throw new Error('retread has a native addon and cannot be bundled this way. Mark "retread" as external');
module.exports = require("./dist/index.js");
