// Loads a Docket policy that `jco transpile --instantiation sync --name policy` has unpacked.
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

/** @typedef {typeof import("docket:policy/whole-policy@0.1.0")} Policy A refusal is thrown, as the error's `payload`. */

/** @returns {never} */
function trap() {
  throw new Error("The policy called an import, and it has no capability.");
}

// Rust's standard library imports some of WASI, but a policy that behaves never calls it.
const noCapability = new Proxy({}, { get: () => new Proxy({}, { get: () => trap }) });

/**
 * @param {string} directory What jco wrote.
 * @returns {Promise<() => Policy>} Makes a fresh instance. Use one for each call, so that nothing carries over.
 */
export async function load(directory) {
  const { instantiate } = await import(pathToFileURL(resolve(directory, "policy.js")).href);
  /** @type {Record<string, WebAssembly.Module>} */
  const modules = {};
  /** @param {string} name */
  const compile = (name) => (modules[name] ??= new WebAssembly.Module(readFileSync(resolve(directory, name))));
  return () => instantiate(compile, noCapability);
}
