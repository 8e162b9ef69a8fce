import { buildSync } from "esbuild";

/** Builds the viewer's page into dist/page. The current folder is the package's root. */
export function buildPage() {
  buildSync({
    entryPoints: ["web/index.html", "web/icon.svg", "web/main.tsx"],
    loader: { ".html": "copy", ".svg": "copy" },
    outdir: "dist/page",
    bundle: true,
    minify: true,
    target: "es2022",
    logLevel: "warning",
  });
}
