// Runs a review, two dependent tasks and a goal with its evidence: node team.js DIRECTORY
import { Host, refusalIn } from "./host.js";
import { load } from "./policy.js";

/** @import { Command } from "docket:policy/commands@0.1.0" */
/** @import { Actor, Content } from "docket:policy/types@0.1.0" */

const host = new Host(await load(process.argv[2]));
const author = host.caller("author", "lead");
const reviewer = host.caller("reviewer", "reviewer");
const worker = host.caller("worker", "worker");

/** Prints what came of a command, and returns its record's id. @param {Actor} caller @param {Command} command @param {string} [id] */
function send(caller, command, id) {
  try {
    const item = host.send(caller, command, id);
    console.log(`${caller.alias} ${command.tag}: ${item.status}`);
    return item.id;
  } catch (error) {
    console.log(`${caller.alias} ${command.tag}: refused, ${refusalIn(error).code}`);
    return "";
  }
}

const patch = host.patch(Buffer.from("--- /dev/null\n+++ b/greeting.txt\n@@ -0,0 +1 @@\n+hello\n"));
const review = send(author, { tag: "propose", val: { intent: "Greet", patch } });
send(author, { tag: "claim-review", val: {} }, review);
send(reviewer, { tag: "claim-review", val: {} }, review);
send(reviewer, { tag: "judge", val: { verdict: "approved", comments: [], fence: {} } }, review);
send(author, { tag: "close-review", val: {} }, review);

console.log();
const first = send(author, { tag: "submit-task", val: { description: "List the languages", dependsOn: [], files: [] } });
const second = send(author, { tag: "submit-task", val: { description: "Greet in each", dependsOn: [first], files: [] } });
send(worker, { tag: "claim-task", val: {} }, second);
send(worker, { tag: "claim-task", val: {} }, first);
send(worker, { tag: "update-task", val: { action: "complete", note: "There are three", fence: {} } }, first);
send(worker, { tag: "claim-task", val: {} }, second);

/** @param {Partial<Content>} content @returns {Command} */
const entry = (content) => ({ tag: "write-entry", val: { criteria: [], links: [], unlink: [], submitted: false, ...content } });

console.log();
const goal = send(author, entry({ kind: "goal", title: "Be polite", criteria: ["It says hello"] }));
send(author, entry({ status: "complete" }), goal);
send(author, entry({ kind: "evidence", title: "The greeting is approved", goal, criteria: ["1"], links: [review] }));
send(author, entry({ status: "complete" }), goal);
