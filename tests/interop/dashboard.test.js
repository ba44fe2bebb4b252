// The human at the dashboard in real Chromium, with agents waiting on the other side.
import assert from "node:assert/strict";
import { after, test } from "node:test";

import { human, launch, newFile, signedIn } from "./support/browser.js";
import { call } from "./support/clients.js";

const browser = await launch();
after(() => browser.close());

const greeting = (word) => `--- a/greeting.txt\n+++ b/greeting.txt\n@@ -1 +1,2 @@\n-hello\n+hello ${word}\n+goodbye\n`;
const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();
const nextStatus = (client, { review_id, version }) =>
  call(client, "get_review_status", { review_id, wait: true, since: version });

/** What a writer would notice: the text, the caret, and whether the field has the keyboard. */
const stateOf = (field) => field.evaluate((it) => [it.value, it.selectionStart, it.matches(":focus")]);

async function halfType(field, text) {
  await field.pressSequentially(text);
  await field.press("ArrowLeft");
  return [text, text.length - 1, true];
}

async function ask(lead, worker, more) {
  const { task_id } = await call(lead, "submit_task", { description: "Paint the shed" });
  await call(worker, "claim_task", { task_id });
  return call(worker, "ask_human", { task_id, question: "Which colour?", ...more });
}

test("a comment on a removed line stays with that line, in both layouts", async (t) => {
  const { page, agent } = await signedIn(t, browser);
  const author = await agent();
  for (const view of ["", "split"]) {
    const created = await call(author, "create_review", { intent: "Greet", diff: greeting("world") });
    await page.goto(`/reviews/${created.review_id}?view=${view}`);
    await page.locator('.lines > [data-old-line="1"] > i').first().click();
    assert.equal(await page.getByLabel("Removed line").inputValue(), "1");
    await page.getByLabel("Your comment on this line").fill("Keep it");
    await press(page, "Add comment");
    const { comments } = await nextStatus(author, created);
    assert.deepEqual(comments, [{ path: "greeting.txt", line: null, old_line: 1, body: "Keep it" }]);
    await page.locator('.lines > [data-old-line="1"] + .message').getByText("Keep it").waitFor();
  }
});

test("a new review appears, and its author gets the comment and the approval", async (t) => {
  const { page, agent, faults } = await signedIn(t, browser);
  await page.getByText("Nothing needs you").waitFor();
  const author = await agent();
  const created = await call(author, "create_review", { intent: "Greet the world", diff: greeting("world") });
  await page.getByRole("link", { name: "Greet the world" }).click();

  const commented = nextStatus(author, created);
  await page.locator(".lines > div", { hasText: "goodbye" }).locator("i").last().click();
  await page.getByLabel("Your comment on this line").fill("Too **soon**?");
  await press(page, "Add comment");
  const status = await commented;
  assert.ok(status.version > created.version);
  const { messages } = await call(author, "get_discussion", { review_id: created.review_id });
  assert.deepEqual(
    messages.map(({ path, line, body }) => [path, line, body]),
    [["greeting.txt", 2, "Too **soon**?"]],
  );
  assert.equal(await page.locator('.lines > [data-line="2"] + .message .prose strong').textContent(), "soon");

  const approved = nextStatus(author, { ...created, version: status.version });
  await press(page, "Approve revision 1");
  assert.equal((await approved).status, "approved");
  await page.locator('#heading [data-status="approved"]').waitFor();
  assert.deepEqual(faults, []);
});

test("a waiting agent gets a typed answer, and a chosen option", async (t) => {
  const { page, agent, faults } = await signedIn(t, browser);
  const [lead, worker] = [await agent(), await agent("--role", "worker")];
  const options = ["Red", "Sky blue"];

  const typed = ask(lead, worker, { options, wait: true });
  await page.getByLabel("Your answer").fill("Green");
  await page.keyboard.press("Control+Enter");
  assert.match(JSON.stringify(await typed), /"Green"/);
  await page.getByText("Nothing needs you").waitFor();

  const chosen = ask(lead, await agent("--role", "worker"), { options, wait: true });
  await press(page, "Sky blue");
  const reply = JSON.stringify(await chosen);
  assert.match(reply, /"(resolution|response|answer)":"Sky blue"/);
  assert.deepEqual(faults, []);
});

test("half-typed text, its caret and its focus survive live updates", async (t) => {
  const { page, agent, faults } = await signedIn(t, browser);
  const [author, worker, reviewer] = [await agent(), await agent("--role", "worker"), await agent("--role", "reviewer")];
  await ask(author, worker);
  const answer = page.getByLabel("Your answer");
  const typed = await halfType(answer, "Perhaps gr");
  await ask(author, await agent("--role", "worker"), { question: "Which brush?" });
  await page.getByText("Which brush?").waitFor();
  assert.deepEqual(await stateOf(answer.first()), typed);

  const { review_id } = await call(author, "create_review", { intent: "Greet", diff: greeting("world") });
  await page.goto(`/reviews/${review_id}`);
  await page.locator('.lines > [data-line="2"] > i').last().click();
  const onLine = page.getByLabel("Your comment on this line");
  const lineText = await halfType(onLine, "Is this");
  await call(author, "add_message", { review_id, sender_role: "proposer", body: "Any news?" });
  await page.getByText("Any news?").waitFor();
  assert.deepEqual(await stateOf(onLine), lineText);

  const reason = page.getByLabel("Your comment or reason");
  const reasonText = await halfType(reason, "On the whole");
  await call(reviewer, "claim_review", { review_id });
  await call(reviewer, "submit_verdict", { review_id, verdict: "approved", reason: "Fine by me" });
  await page.locator("#verdict").getByText("Fine by me").waitFor();
  assert.deepEqual(await stateOf(reason), reasonText);
  assert.equal(await onLine.inputValue(), "Is this");
  assert.deepEqual(faults, []);
});

test("an approval of a replaced revision is refused", async (t) => {
  const { page, agent } = await signedIn(t, browser);
  const author = await agent();
  const { review_id } = await call(author, "create_review", { intent: "Greet", diff: greeting("world") });
  await page.goto(`/reviews/${review_id}`);
  await call(author, "create_review", { review_id, diff: greeting("swapped") });
  await page.getByText("the latest is 2").waitFor();
  await press(page, "Approve revision 1");
  await page.getByRole("alert").getByText("revision 2").waitFor();
  assert.equal((await call(author, "get_review_status", { review_id })).status, "pending");

  await page.getByRole("link", { name: "See what changed" }).click();
  await page.locator("#comparison").waitFor();
  assert.deepEqual(await page.locator("#comparison :is(.del, .add) > code").allTextContents(), ["hello world", "hello swapped"]);
  const approved = nextStatus(author, { review_id, ...(await call(author, "get_review_status", { review_id })) });
  await press(page, "Approve revision 2");
  assert.equal((await approved).status, "approved");
});

test("a diff that is open in place closes when it is revised, and keeps what was typed", async (t) => {
  const { sandbox, page, agent } = await signedIn(t, browser);
  human(sandbox, "policy", "set", "review.human_paths", "greeting.txt");
  const author = await agent();
  const { review_id } = await call(author, "create_review", { intent: "Greet", diff: greeting("world") });
  await page.getByLabel("Your comment or reason").fill("Nearly");
  await call(author, "create_review", { review_id, diff: greeting("swapped") });
  await page.getByText("It has been revised").waitFor();
  assert.equal(await page.getByRole("button", { name: "Approve" }).count(), 0);
  await page.getByText("It has been revised").click();
  assert.equal(await page.getByLabel("Your comment or reason").inputValue(), "Nearly");
});

test("a comparison shows lines of the file, also when it has moved on beneath them", async (t) => {
  const { sandbox, page, agent } = await signedIn(t, browser);
  const lines = Array.from({ length: 40 }, (_, index) => `line ${index + 1}`);
  const write = (edits) => sandbox.write("greeting.txt", lines.map((line, index) => `${edits[index + 1] ?? line}\n`).join(""));
  const commit = () => sandbox.git("-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "-qam", "More");
  const changed = () => page.locator("#comparison .lines > :is(.del, .add)").allInnerTexts();
  write({});
  commit();
  const author = await agent();
  write({ 2: "kept\nin both", 20: "undone" });
  const { review_id } = await call(author, "create_review", { intent: "Edit", from_git: "worktree" });
  write({ 2: "kept\nin both", 35: "late" });
  await call(author, "create_review", { review_id, from_git: "worktree" });
  await page.goto(`/reviews/${review_id}?since=1`);
  assert.deepEqual(await changed(), ["21\nundone", "21\nline 20", "36\nline 35", "36\nlate"]);

  write({ 34: "upstream" });
  commit();
  write({ 34: "upstream", 35: "late" });
  await call(author, "create_review", { review_id, from_git: "worktree" });
  await page.goto(`/reviews/${review_id}?since=2`);
  assert.deepEqual(await changed(), ["2\nkept", "3\nin both", "2\nline 2", "35\nline 34", "34\nupstream"]);
});

test("code is coloured, changed words are marked, and a viewed file folds", async (t) => {
  const { page, agent, faults } = await signedIn(t, browser);
  const diff = greeting("world") + newFile("greet.py", ["def greet():", "    return 1"]);
  const { review_id } = await call(await agent(), "create_review", { intent: "Greet", diff });
  for (const view of ["", "split"]) {
    await page.goto(`/reviews/${review_id}?view=${view}`);
    await page.locator(".is-keyword", { hasText: "return" }).waitFor();
    assert.equal(await page.locator("mark").textContent(), " world");
  }
  await page.getByLabel("Viewed").first().check();
  assert.deepEqual([await page.getByText("goodbye").isVisible(), await page.getByText("return").isVisible()], [false, true]);
  assert.deepEqual(faults, []);
});

test("the keyboard moves about, and the theme is remembered", async (t) => {
  const { page, agent } = await signedIn(t, browser);
  const { review_id } = await call(await agent(), "create_review", { intent: "Greet", diff: greeting("world") });
  await press(page, "Switch between light and dark");
  for (const key of ["g", "r"]) await page.keyboard.press(key);
  await page.waitForURL("/reviews");
  for (const key of ["j", "Enter"]) await page.keyboard.press(key);
  await page.waitForURL(`/reviews/${review_id}`);
  assert.equal(await page.locator("html").getAttribute("data-theme"), "dark");
  await page.keyboard.press("?");
  await page.getByRole("dialog").waitFor();
});
