// Comments on the lines of a diff.

/**
 * The row that a comment is on, or else the file's title.
 * @param {Element} file
 * @param {Element} comment
 */
function anchor(file, comment) {
  const side = comment.hasAttribute("data-old-line") ? "data-old-line" : "data-line";
  return file.querySelector(`.lines > div[${side}="${Number(comment.getAttribute(side))}"]`) ?? file.querySelector("header");
}

/** Shows each comment on the revision on screen under its line, as well as in the discussion. */
export function placeComments() {
  const revision = document.querySelector("[data-revision]")?.getAttribute("data-revision");
  const files = new Map([...document.querySelectorAll(".file[data-path]")].map((file) => [file.getAttribute("data-path"), file]));
  document.querySelectorAll(".file .message").forEach((copy) => copy.remove());
  const comments = document.querySelectorAll(`#discussion .message[data-path][data-round="${Number(revision)}"]`);
  for (const comment of [...comments].reverse()) {
    const file = files.get(comment.getAttribute("data-path"));
    if (file) anchor(file, comment)?.after(comment.cloneNode(true));
  }
}

/**
 * @param {Element} file
 * @param {Element} after
 * @param {boolean} isRemoved
 */
function openForm(file, after, isRemoved) {
  const template = document.getElementById("line-comment");
  const form = template instanceof HTMLTemplateElement && template.content.firstElementChild?.cloneNode(true);
  if (!(form instanceof HTMLFormElement)) return;
  form.removeAttribute("id");
  form.querySelector("[name=path]")?.setAttribute("value", file.getAttribute("data-path") ?? "");
  const line = form.querySelector("[name=line]");
  line?.setAttribute("value", after.getAttribute(isRemoved ? "data-old-line" : "data-line") ?? "");
  if (isRemoved) {
    line?.setAttribute("name", "old_line");
    line?.previousSibling?.replaceWith("Removed line ");
  }
  Object.assign(file.querySelector("header input") ?? {}, { checked: false });
  after.after(form);
  form.querySelector("textarea")?.focus();
}

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof Element)) return;
  const file = document.getElementById("line-comment") && target.closest(".file[data-path]");
  const row = target.matches("i, [data-comment]") && target.closest("div[data-line], div[data-old-line], header");
  if (target.matches("[data-dismiss]")) target.closest("form")?.remove();
  else if (file && row) openForm(file, row, row.hasAttribute("data-old-line") && (target.matches(".del") || !row.hasAttribute("data-line")));
});
