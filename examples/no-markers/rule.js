// Refuses a change that adds a line with a marker in it.
import { addedLine } from "docket:policy/diff@0.1.0";

/** @import { Change, Refusal } from "docket:policy/rule@0.1.0" */

/**
 * @param {Change} change
 * @returns {Refusal | undefined}
 */
export function check({ action, settings }) {
  // Only these bring a new diff. Refusing others could keep an author from withdrawing it.
  if (!["propose", "accept-counter-patch"].includes(action)) return undefined;
  const marker = settings.find((setting) => setting.key === "marker")?.value ?? "DO NOT COMMIT";
  for (let index = 0, line; (line = addedLine(index)); index++) {
    if (line.text.includes(marker)) {
      return {
        code: "marker_found",
        message: `${line.path}:${line.number} says ${marker}.`,
        hint: "Finish or remove that line, then propose again.",
      };
    }
  }
  return undefined;
}
