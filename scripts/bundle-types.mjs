// Joins the declarations that js/index.ts reaches into the one index.d.ts that the package ships.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { root, run } from "./run.mjs";

const FROM_CLAUSE = /^(import|export) (type )?(\*|\{[^}]*\}) from "([^"]+)";\n/gm;

export function bundleTypes() {
  const folder = mkdtempSync(join(tmpdir(), "retread-types-"));
  try {
    const flags = ["--noEmit", "false", "--declaration", "--emitDeclarationOnly", "--outDir", folder];
    run(process.execPath, [join(root, "node_modules/typescript/bin/tsc"), "-p", root, ...flags]);
    return concatenate(join(folder, "index.d.ts"));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function concatenate(entry) {
  const [outsideImports, publicPaths, exported, bodies] = [new Set(), new Set(), [], new Map()];
  const include = (path, isPublic) => {
    if (bodies.has(path) && !isPublic) return;
    bodies.set(path, "");
    const body = readFileSync(path, "utf8").replace(FROM_CLAUSE, (clause, keyword, type = "", names, from) => {
      if (!from.startsWith(".")) outsideImports.add(clause);
      else include(join(dirname(path), from.replace(/\.ts$/, ".d.ts")), isPublic && names === "*");
      if (keyword === "export" && isPublic && names !== "*") exported.push(`export ${type}${names};\n`);
      return "";
    });
    if (isPublic) publicPaths.add(path);
    bodies.set(path, body.replace(/^export \{\};\n/m, ""));
  };
  include(entry, true);
  const declarations = [...bodies].map(([path, body]) =>
    publicPaths.has(path) ? body : body.replace(/^export /gm, ""),
  );
  return [
    "// Generated from js/ by `npm run build`.\n",
    ...outsideImports,
    ...declarations,
    ...exported,
    "export {};\n",
  ].join("");
}
