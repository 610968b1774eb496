// Runs a WASI program under Node: wasi.mjs PROGRAM.wasm ARGUMENT...
import { readFileSync } from "node:fs";
import { WASI } from "node:wasi";

const args = process.argv.slice(2);
const wasi = new WASI({ version: "preview1", args, returnOnExit: true });

// WASI has no dlsym. With this a program can call one of its own exports by name.
function callExport(name) {
  const bytes = Buffer.from(instance.exports.memory.buffer, name >>> 0);
  return instance.exports[bytes.toString("ascii", 0, bytes.indexOf(0))]();
}

const { instance } = await WebAssembly.instantiate(readFileSync(args[0]), {
  wasi_snapshot_preview1: wasi.wasiImport,
  host: { call_export: callExport },
});
process.exit(wasi.start(instance));
