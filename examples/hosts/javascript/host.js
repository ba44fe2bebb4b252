// A host for one project, in memory. It does the duties that wit/policy.wit lists, and knows no workflow.
// Its callers are objects in this process, so none can end, and its settings are fixed.
import { createHash, randomUUID } from "node:crypto";

/** @import { Command } from "docket:policy/commands@0.1.0" */
/** @import { Actor, Attribute, Item, Refusal, Summary } from "docket:policy/types@0.1.0" */
/** @import { Policy } from "./policy.js" */
/** @typedef {Map<string, Item>} Records By id, oldest first. */

/** @param {unknown} error @returns {Refusal} Any other error is thrown again. */
export function refusalIn(error) {
  const { payload } = /** @type {{payload?: Refusal}} */ (error);
  if (!payload) throw error;
  return payload;
}

/** @param {string} name @param {string} role @param {string} knownBy @returns {Actor} */
function actor(name, role, knownBy) {
  return { party: { id: `${knownBy}:${name}`, name, knownBy }, alias: name, role, predecessors: [], since: 0n };
}

const ITSELF = actor("host", "host", "host");

/** @param {Item} item @returns {Summary} */
function summary({ id, body, status, createdAt, claim, standing: { closed, fulfilled, shown } }) {
  return { id, kind: body.tag, status, createdAt, closed, fulfilled, holder: claim?.holder.id, shown };
}

/** @param {Item} watcher @param {Item} other */
const watches = (watcher, other) => watcher.standing.watches.includes(other.id) || other.standing.informs.includes(watcher.id);

/** What its watchers must hear of. @param {Item} item */
const news = ({ standing }) => JSON.stringify([standing.closed, standing.fulfilled, standing.shown, standing.informs]);

/** @param {string} path @param {string} other */
const contains = (path, other) => path === "" || `${other}/`.startsWith(`${path}/`);

/** @param {Item} one @param {Item} other */
const overlap = (one, other) => one.standing.locks.some((a) => other.standing.locks.some((b) => contains(a, b) || contains(b, a)));

/** @param {Item[]} items @param {string} prefix */
function nextId(items, prefix) {
  const numbers = items.filter(({ id }) => id.startsWith(`${prefix}-`)).map(({ id }) => Number(id.slice(prefix.length + 1)) || 0);
  return `${prefix}-${String(Math.max(0, ...numbers) + 1).padStart(3, "0")}`;
}

export class Host {
  /** @type {Records} */
  records = new Map();
  /** @type {Map<string, Uint8Array>} By hash. */
  diffs = new Map();

  /** @param {() => Policy} policy @param {Attribute[]} settings */
  constructor(policy, settings = [], clock = Date.now) {
    policy().checkSettings(settings);
    this.policy = policy;
    this.settings = settings;
    this.clock = clock;
  }

  /** An agent. @param {string} name @param {string} role */
  caller(name, role) {
    const isReserved = role === "human" || role === ITSELF.role;
    if (isReserved || !this.policy().actions(this.settings, role).length) throw new Error(`No agent has the role ${role}.`);
    return actor(name, role, "connection");
  }

  /** Stores a diff, and returns what a command says of it. @param {Uint8Array} typed */
  patch(typed) {
    const { repaired: diff = typed, files } = this.policy().inspectDiff(typed, false);
    const hash = createHash("sha256").update(diff).digest("hex");
    this.diffs.set(hash, diff);
    return { hash, size: diff.length, files };
  }

  /**
   * Returns the subject or the new record, or throws the policy's refusal.
   * @param {Actor} caller @param {Command} command @param {string} [id] The subject.
   */
  send(caller, command, id) {
    this.#keepUp(caller);
    return this.#commit(caller, command, id);
  }

  /**
   * Sends a claim to the first record of a kind that is ready and accepts it, if any.
   * @param {Actor} caller @param {Command} command @param {string} kind
   */
  takeNext(caller, command, kind) {
    this.#keepUp(caller);
    const ready = [...this.records.values()].filter(({ body, standing }) => body.tag === kind && standing.ready);
    for (const { id } of ready.sort((a, b) => a.standing.rank - b.standing.rank)) {
      const taken = this.#attempt(caller, command, id);
      if (taken) return taken;
    }
    return undefined;
  }

  /** With no timer, what has come due is done before each call. @param {Actor} caller */
  #keepUp(caller) {
    for (const { id, standing } of this.records.values()) {
      if (standing.dueAt !== undefined && standing.dueAt <= this.clock()) this.#attempt(ITSELF, { tag: "refresh", val: {} }, id);
    }
    for (const { id, claim } of this.records.values()) {
      if (claim?.holder.id === caller.party.id) this.#attempt(caller, { tag: "renew", val: {} }, id);
    }
  }

  /** Returns nothing if it is refused. @param {Actor} caller @param {Command} command @param {string} id */
  #attempt(caller, command, id) {
    try {
      return this.#commit(caller, command, id);
    } catch (error) {
      refusalIn(error);
      return undefined;
    }
  }

  /** Works on a copy, so that all is written or nothing. @param {Actor} caller @param {Command} command @param {string} [id] */
  #commit(caller, command, id) {
    const records = new Map(this.records);
    const [first] = this.#write(records, caller, command, id);
    this.records = records;
    return /** @type {Item} */ (records.get(id ?? first.id));
  }

  /** @param {Records} records @param {Actor} caller @param {Command} command @param {string} [id] */
  #write(records, caller, command, id) {
    const subject = id === undefined ? undefined : records.get(id);
    if (id !== undefined && !subject) throw new Error(`No record has the id ${id}.`);
    const { newIds, snapshot } = this.#gather([...records.values()], caller, command, subject);
    const now = BigInt(this.clock());
    const context = { now, actor: caller, newIds, settings: this.settings, attributes: [] };
    const { items, events } = this.policy().decide(context, snapshot, command);

    const changed = [];
    for (const item of items) {
      const before = item.id === id ? subject : undefined;
      const isAllowed = before ? before.body.tag === item.body.tag : newIds.includes(item.id) && !records.has(item.id);
      if (!isAllowed) throw new Error(`The policy may not write ${item.id} that way.`);
      const { version = 0, createdAt = now, updatedAt = now } = before ?? {};
      const rises = !before || events.some((event) => event.item === item.id);
      records.set(item.id, { ...item, createdAt, ...(rises ? { version: version + 1, updatedAt: now } : { version, updatedAt }) });
      if (!before || news(before) !== news(item)) changed.push(item, before ?? item);
    }
    for (const watcher of [...records.values()]) {
      if (changed.some((item) => watches(watcher, item))) this.#write(records, ITSELF, { tag: "refresh", val: {} }, watcher.id);
    }
    return items;
  }

  /** Looks up what `needs` asks for. @param {Item[]} items @param {Actor} caller @param {Command} command @param {Item} [subject] */
  #gather(items, caller, command, subject) {
    const { creates, prefixes, ids, named, heldTasks, sameIssue, sameLocks } = this.policy().needs.of(this.settings, command, !!subject);
    const newIds = [...(creates ? [randomUUID()] : []), ...prefixes.map((prefix) => nextId(items, prefix)), ...ids];
    const held = items.filter(({ body, claim }) => body.tag === "task" && claim?.holder.id === caller.party.id).slice(0, heldTasks);
    const wanted = new Set([...named, ...held.map(({ id }) => id), ...(subject?.standing.informs ?? [])]);
    const related = items.filter((item) => wanted.has(item.id) || (subject && watches(subject, item)));

    const open = items.filter((item) => item !== subject && !item.standing.closed);
    const forIssue = sameIssue && open.find(({ body, category }) =>
      body.tag === "task" && body.val.issueNumber === sameIssue.number && category === sameIssue.repo);
    const forLocks = sameLocks && subject && open.find((item) => item.claim && overlap(item, subject));
    const contenders = [forIssue, forLocks].filter((item) => !!item);
    return { newIds, snapshot: { subject, related: related.map(summary), contenders: contenders.map(summary) } };
  }
}
