// The JavaScript host gives the decisions that Docket's own gave, from each build of the core.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Host } from "../../examples/hosts/javascript/host.js";
import { load } from "../../examples/hosts/javascript/policy.js";
import { Sandbox } from "./support/sandbox.js";

const ROOT = join(import.meta.dirname, "../..");

const camel = (name) => name.replace(/[_-](\w)/g, (_, letter) => letter.toUpperCase());
const kebab = (name) => name.replace(/(?<!^)[A-Z]/g, "-$&").toLowerCase();

/** A transcript's value as jco spells it. A variant is an object whose one key has a capital. */
function respell(value) {
  if (Array.isArray(value)) return value.map(respell);
  if (value === null || typeof value !== "object") return value;
  const fields = Object.entries(value).filter(([, field]) => field !== null);
  if (/^[A-Z]/.test(fields[0]?.[0] ?? "")) return { tag: kebab(fields[0][0]), val: respell(fields[0][1]) };
  const spell = ([key, field]) => [camel(key), key === "value" && field === "Absent" ? { tag: "absent" } : respell(field)];
  return Object.fromEntries(fields.map(spell));
}

/** Without what JSON lacks: big integers, byte arrays and undefined. */
function plain(result) {
  const replace = (_, value) =>
    typeof value === "bigint" ? Number(value) : value instanceof Uint8Array ? [...value] : value;
  return JSON.parse(JSON.stringify(result, replace));
}

function repeat(policy, call) {
  const args = respell(call.arguments);
  if (call.function === "inspect-diff") args[0] = Uint8Array.from(args[0]);
  try {
    const val = policy[camel(call.function)](...args);
    return ["actions", "classify"].includes(call.function) ? val : { tag: "ok", val };
  } catch (error) {
    if (!error.payload) throw error;
    return { tag: "err", val: error.payload };
  }
}

const REVIEW = readFileSync(join(import.meta.dirname, "support/review.txt"), "utf8");
const TASKS = `author submit-task: pending
author submit-task: pending
worker claim-task: refused, blocked
worker claim-task: running
worker update-task: complete
worker claim-task: running
`;
const GOAL = `author write-entry: open
author write-entry: refused, evidence_required
author write-entry: complete
author write-entry: complete
`;

const CLAIM = { tag: "claim-task", val: {} };
const COMPLETE = { tag: "update-task", val: { action: "complete", fence: {} } };
const task = (fields) => ({ tag: "submit-task", val: { description: "Work", dependsOn: [], files: [], ...fields } });
const entry = (fields) => ({ tag: "write-entry", val: { criteria: [], links: [], unlink: [], submitted: false, ...fields } });
const refusal = (code) => (error) => error.payload?.code === code;

function team(policy, clock) {
  const host = new Host(policy, [], clock);
  return { host, lead: host.caller("lead", "lead"), one: host.caller("one", "worker"), two: host.caller("two", "worker") };
}

/** What the example's script does not show. */
const DUTIES = {
  "it takes tasks by rank, and refreshes one when what it waits for completes"(policy) {
    const { host, lead, one, two } = team(policy);
    const [plain, urgent] = [task(), task({ priority: "critical" })].map((command) => host.send(lead, command).id);
    const last = host.send(lead, task({ dependsOn: [urgent] })).id;
    const next = (caller) => host.takeNext(caller, CLAIM, "task")?.id;
    assert.deepEqual([next(one), next(two), next(lead)], [urgent, plain, undefined]);
    host.send(one, COMPLETE, urgent);
    assert.equal(next(one), last);
  },

  "it finds a task for the same issue, and one that holds the same files"(policy) {
    const { host, lead, one, two } = team(policy);
    host.send(one, CLAIM, host.send(lead, task({ issueNumber: 7, files: ["src"] })).id);
    assert.throws(() => host.send(lead, task({ issueNumber: 7 })), refusal("duplicate_task"));
    const [, beside] = ["src/main.js", "src.txt"].map((file) => host.send(lead, task({ files: [file] })).id);
    assert.equal(host.takeNext(two, CLAIM, "task").id, beside);
  },

  "it renews the claim of a holder that calls, and ends that of one that does not"(policy) {
    let now = 0;
    const { host, lead, one, two } = team(policy, () => now);
    const [, lost] = [one, two].map((worker) => host.send(worker, CLAIM, host.send(lead, task()).id));
    now = Number(lost.claim.expiresAt) - 1;
    assert.equal(host.takeNext(one, CLAIM, "task"), undefined);
    now += 2;
    assert.deepEqual([host.takeNext(lead, CLAIM, "task").id, host.takeNext(lead, CLAIM, "task")], [lost.id, undefined]);
  },

  "it counts ledger ids for each prefix"(policy) {
    const { host, lead } = team(policy);
    const goal = entry({ kind: "goal", title: "Be polite", criteria: ["It says hello"] });
    const decision = entry({ kind: "decision", title: "Say hello", description: "It is polite" });
    const ids = [goal, decision, goal].map((command) => host.send(lead, command).id);
    assert.deepEqual(ids, ["TRK-001", "DEC-001", "TRK-002"]);
  },

  "it gives an agent only a role that has actions, and never the human's or its own"(policy) {
    for (const role of ["human", "host", "pilot"]) assert.throws(() => new Host(policy).caller("agent", role), /No agent has/);
  },

  "it writes nothing of a decision that has a record that it did not offer"(policy) {
    const decide = (...args) => {
      const decision = policy().decide(...args);
      return { ...decision, items: [...decision.items, { ...decision.items[0], id: "stray" }] };
    };
    const { host, lead } = team(() => ({ ...policy(), decide }));
    assert.throws(() => host.send(lead, task()), /may not write stray/);
    assert.equal(host.records.size, 0);
  },
};

const BUILDS = {
  "the exported policy": (sandbox) => join(sandbox.root, "exported/policy.wasm"),
  "cargo-component's build": () => join(ROOT, "target/docket-core.wasm"),
};

for (const [name, fileIn] of Object.entries(BUILDS)) {
  test(`the JavaScript host runs ${name}`, async (t) => {
    const sandbox = new Sandbox(t);
    const run = (command, ...args) => execFileSync(command, args, { cwd: sandbox.root, env: sandbox.env, encoding: "utf8" });
    run(process.env.DOCKET_BIN, "policy", "export", "exported");
    run(process.env.DOCKET_BIN, "policy", "test", join(ROOT, "tests/scenarios"), "--transcript", "transcript.json");
    run("jco", "transpile", fileIn(sandbox), "--instantiation", "sync", "--name", "policy", "--out-dir", "unpacked");

    assert.equal(run("node", join(ROOT, "examples/hosts/javascript/team.js"), "unpacked"), [REVIEW, TASKS, GOAL].join("\n"));

    const policy = await load(join(sandbox.root, "unpacked"));
    for (const [duty, check] of Object.entries(DUTIES)) await t.test(duty, () => check(policy));

    const scenarios = JSON.parse(readFileSync(join(sandbox.root, "transcript.json"), "utf8"));
    const calls = scenarios.flatMap(({ calls }) => calls);
    assert.ok(calls.length > 100, `only ${calls.length} calls`);
    for (const call of calls) assert.deepEqual(plain(repeat(policy(), call)), respell(call.result));
  });
}
