// Signing in, forms that call tools, and the controls in the header.
import { paintWhenSeen } from "./code.js";
import { placeComments } from "./diff.js";
import "./keys.js";
import { refresh, watch } from "./live.js";

const key = document.querySelector("[data-key]")?.getAttribute("data-key");
if (key) {
  localStorage.setItem("key", key);
  location.replace("/");
}

/**
 * A button's own value wins over a field of the same name.
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 * @returns {Record<string, unknown>}
 */
function argumentsOf(form, button) {
  const { path, line, old_line, body, ...rest } = Object.fromEntries(new FormData(form, button));
  return path ? { ...rest, comments: [{ path, line, old_line, body }] } : rest;
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function send(form, button) {
  const refusal = form.querySelector(".refusal");
  if (!refusal || form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  try {
    const response = await fetch(`/act/${form.dataset.tool}`, {
      method: "POST",
      headers: { "content-type": "application/json", "x-docket-key": localStorage.getItem("key") ?? "" },
      body: JSON.stringify(argumentsOf(form, button)),
    });
    const reply = await response.json();
    refusal.textContent = response.ok ? "" : `${reply.error} ${reply.hint}`;
    if (!response.ok) return;
    form.reset();
    if (form.closest(".file")) form.remove();
  } catch {
    refusal.textContent = "The server did not answer. What you typed is still here.";
  } finally {
    form.ariaBusy = "false";
  }
  await refresh();
}

document.addEventListener("submit", (event) => {
  if (!(event.target instanceof HTMLFormElement) || !event.target.dataset.tool) return;
  event.preventDefault();
  void send(event.target, event.submitter);
});

document.addEventListener("change", ({ target }) => {
  if (target instanceof HTMLSelectElement && target.form?.id === "switcher") target.form.submit();
});

document.getElementById("theme")?.addEventListener("click", () => {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (dataset.theme = isDark ? "light" : "dark"));
});

watch(() => {
  placeComments();
  paintWhenSeen();
});
