// A task's notes, and adding one.
import { joined, make, section } from "../elements.js";
import { callTool, tellModel } from "../host.js";
import { bringIntoSight } from "../stage.js";
import { say, when } from "../words.js";
import { drawAgain, wasDone } from "./side-actions.js";

export function noteList({ notes }) {
  const item = ({ by, at, text }) =>
    make(
      "li",
      { tabIndex: -1 },
      make("p.prose", {}, text || say("Wiedervorlage gesetzt.", "Set a follow-up date.")),
      make("p.quiet", {}, joined(by, when(at))),
    );
  return notes?.length > 0 && section(say("Notizen", "Notes"), make("ol.notes", {}, notes.map(item)));
}

export function newNote({ taskId }, visit) {
  const fields = [
    {
      key: "text",
      type: "textarea",
      kind: "text",
      label: say("Notiz", "Note"),
      hint: say("Wer diese Aufgabe lesen darf, sieht sie.", "Everyone who may read this task sees it."),
    },
    {
      key: "followUpAt",
      type: "date",
      kind: "date",
      label: say("Wiedervorlage am", "Follow up on"),
      hint: say("Ab dann erinnert der Überblick daran.", "From then on, the briefing lists the task."),
    },
  ];

  async function send(values) {
    if (!values.text?.trim() && !values.followUpAt)
      return { facts: { faults: [{ field: "text", rules: [{ name: "required", arguments: [] }] }] } };
    const result = await callTool("add-note", { taskId, ...values });
    if (!wasDone(result)) return result;
    tellModel(`The user added a note in the chat.\n${JSON.stringify({ taskId, ...values })}`);
    const saved = result.facts.duplicate
      ? say(
          "Diese Notiz gab es schon. Nichts wurde geändert.",
          "This note was there already. Nothing changed.",
        )
      : say("Die Notiz wurde gespeichert.", "The note was saved.");
    await drawAgain(visit, saved);
    bringIntoSight(document.querySelector(".notes li:last-child"));
  }

  const [title, label] = [say("Notiz hinzufügen", "Add a note"), say("Notiz speichern", "Save the note")];
  return { key: `note ${taskId}`, title, label, fields, send };
}
