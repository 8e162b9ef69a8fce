import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { extractStructuredResult, renderOutputSchemaBlock, ResultExtractor } from "retread";
import { Type } from "typebox";
import { scratchProject } from "./support/scratch.mjs";

function assertDivides(schema, accepted, refused) {
  const extractor = new ResultExtractor(schema);
  const passes = (value) => extractor.extract(JSON.stringify(value)).structured;
  assert.deepEqual([...accepted, ...refused].filter(passes), accepted, JSON.stringify(schema));
}

test("the block asks for the format, the schema and the example", () => {
  const block = renderOutputSchemaBlock({
    format: "json",
    description: "A verdict.",
    schema: { enum: ["ok"] },
    example: '"ok"',
  });
  const lines = [
    ["## Expected Output Format", "Your final output must be json.", "A verdict."],
    ["The output must match this schema:", "```json", "{", '  "enum": [', '    "ok"', "  ]", "}", "```"],
    ["Example output:", "```", '"ok"', "```"],
  ];
  assert.equal(block, lines.flat().join("\n"));
});

test("the block takes `type` for `format`, shows a schema only for json, and holds a fenced example", () => {
  assert.equal(
    renderOutputSchemaBlock({ type: "markdown", schema: { type: "object" }, example: "```sh\nls\n```" }),
    "## Expected Output Format\nYour final output must be markdown.\nExample output:\n````\n```sh\nls\n```\n````",
  );
  assert.throws(() => renderOutputSchemaBlock({ format: "yaml" }), { code: "INVALID_SCHEMA", message: /"yaml"/ });
});

test("a mismatch names the failing path, and nothing is coerced", () => {
  const schema = {
    type: "object",
    properties: { rows: { type: "array", items: { properties: { n: { type: "integer" } } } } },
  };
  const { structured, data, error } = extractStructuredResult('{"rows": [{"n": 1}, {"n": "2"}]}', schema);
  assert.deepEqual([structured, data], [false, null]);
  assert.equal(error, 'The output does not match schema: at /rows/1/n, "2" is not of type "integer"');
});

test("JSON Schema, in its drafts", () => {
  assertDivides({ type: "array", prefixItems: [{ const: 1 }], items: false }, [[1]], [[2], [1, 1]]);
  assertDivides({ type: "array", items: [{ const: 1 }], additionalItems: false }, [[1]], [[2], [1, 1]]);
  assertDivides(
    { $schema: "http://json-schema.org/draft-04/schema#", type: "number", minimum: 1, exclusiveMinimum: true },
    [2],
    [1],
  );
  assertDivides({ $ref: "#/$defs/id", $defs: { id: { type: "string", pattern: "^(?!x)\\w+$" } } }, ["a"], ["x", 1]);
  assertDivides({ type: "string", format: "date" }, ["2026-02-28"], ["2026-02-30"]);
  assertDivides({ type: "string", format: "json" }, ["anything"], [{}]);
  assertDivides({ type: "array", items: { const: "\ud83d" } }, [["\ud83d"]], [["a"]]);
  assertDivides({}, [{}, [1]], [1, "a"]);
  assertDivides(false, [], [{}]);
});

test("TypeBox objects, old and new", () => {
  const schema = Type.Object({ pair: Type.Tuple([Type.String(), Type.Integer()]), note: Type.Optional(Type.String()) });
  assertDivides(schema, [{ pair: ["a", 1] }], [{ pair: [1, "a"] }, { pair: ["a", 1], note: 1 }]);

  const kind = Symbol.for("TypeBox.Kind");
  const tree = { [kind]: "Object", $id: "T0", type: "object", properties: { next: { [kind]: "This", $ref: "T0" } } };
  assertDivides(tree, [{ next: { next: {} } }], [{ next: { next: 1 } }]);

  const id = { [kind]: "RegExp", type: "RegExp", source: "^t-\\d+$", flags: "gi" };
  const own = Type.Object({ id, note: Type.Optional(Type.Union([Type.String(), Type.Undefined()])) });
  assertDivides(own, [{ id: "T-1" }, { id: "t-2", note: "" }], [{ id: "t" }, { id: 1 }, { id: "t-3", note: null }]);
});

test("JTD, in each of its forms", () => {
  const [string, empty] = [{ type: "string" }, { properties: {} }];
  assertDivides({ type: "int8" }, [-128, 127], [128, 1.5, "1"]);
  assertDivides({ type: "timestamp" }, ["2026-01-01T10:00:00+07:00"], ["2026-01-01"]);
  assertDivides({ enum: ["a"], nullable: true }, ["a", null], ["b"]);
  assertDivides({ elements: string, metadata: { note: "x" } }, [[], ["a"]], [[1], {}]);
  assertDivides({ values: string }, [{}, { k: "a" }], [{ k: 1 }, []]);
  assertDivides(
    { properties: { a: string }, optionalProperties: { b: {} } },
    [{ a: "", b: 1 }],
    [{}, { a: "", c: 1 }, []],
  );
  assertDivides({ ...empty, additionalProperties: true }, [{ c: 1 }], [[]]);
  assertDivides(
    { discriminator: "k", mapping: { a: empty, b: { properties: { s: string } } } },
    [{ k: "a" }, { k: "b", s: "" }],
    [{}, { k: "c" }, { k: "a", s: "" }, { k: "b" }],
  );
  assertDivides({ definitions: { "a/b c": { elements: { ref: "a/b c" } } }, ref: "a/b c" }, [[[], [[]]]], [[[1]]]);
});

test("a packet gives its schema only for json", () => {
  const schema = { type: "array" };
  for (const packet of [{ type: "json", schema }, { format: "json", schema }, { schema }])
    assertDivides(packet, [[]], [{}]);
  assertDivides({ format: "text", schema }, [[], {}], []);
});

test("a schema that refers only to itself comes to an end", () => {
  assert.equal(extractStructuredResult("[1]", { $ref: "#" }).rawText, "[1]");
  assert.equal(extractStructuredResult("[1]", { definitions: { a: { ref: "a" } }, ref: "a" }).rawText, "[1]");
});

test("an invalid schema throws, naming the problem", () => {
  const cyclic = {};
  cyclic.items = cyclic;
  const deep = Array.from({ length: 200 }).reduce((items) => ({ items }), {});
  for (const [schema, message] of [
    [{ type: "object", properties: { n: { type: "integr" } } }, /\/properties\/n\/type.*"integr"/],
    [{ type: "object", required: "name" }, /\/required/],
    [{ type: "string", pattern: "(" }, /\(/],
    [{ $ref: "#/$defs/absent" }, /absent/],
    [{ elements: { type: "strng" } }, /"strng" is not a type/],
    [{ properties: { tags: { elements: { ref: "tag" } } } }, /in tags, ref "tag" has no definition/],
    [{ format: "yaml", schema: {} }, /"yaml"/],
    [{ type: "json", schema: "an object" }, /must be an object/],
    [[], /must be an object/],
    [{ safeParse() {} }, /safeParse is a function/],
    [cyclic, /circular/],
    [deep, /deeper than 100/],
  ]) {
    assert.throws(() => new ResultExtractor(schema), { code: "INVALID_SCHEMA", message });
    assert.throws(() => extractStructuredResult("{}", schema), { code: "INVALID_SCHEMA", message });
  }
});

test("a reference to a file is refused, not read", () => {
  const { href } = pathToFileURL(join(scratchProject({ "other.json": '{"type": "object"}' }), "other.json"));
  assert.throws(() => new ResultExtractor({ $ref: href }), { code: "INVALID_SCHEMA", message: /other\.json/ });
});
