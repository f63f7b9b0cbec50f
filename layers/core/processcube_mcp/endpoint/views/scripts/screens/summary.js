// Counts and sums of tasks, as a bar chart that is also a table.
import { heading, make, notice, tag } from "../elements.js";
import { incompleteNotice } from "../failures.js";
import { backButton, buttonTo, visitTo } from "../navigation.js";
import { bar, table, tile, tiles } from "../parts/figures.js";
import { argumentMenu, filterBar, selectionOf } from "../parts/filters.js";
import { show } from "../stage.js";
import { amountInWords, inWords, say } from "../words.js";

const title = () => say("Aufgaben in Zahlen", "Tasks in numbers");

export const summaryScreen = {
  tool: "summarize-tasks",
  fits: (facts) => (facts.partial ?? facts).groups,
  title,
  draw,
};

function draw({ facts: answer }, visit) {
  const facts = answer.partial ?? answer;
  const { total, overdue, groupBy = "", moreGroups } = facts;
  const sumOf = "sum" in facts && say(`Summe von ${visit.args.sum}`, `Sum of ${visit.args.sum}`);
  const leftOut = (facts.withoutKey ?? 0) + (facts.notANumber ?? 0);
  const atLeast = answer.incomplete ? "+" : "";
  const names = new Map([
    ["", say("Nichts", "Nothing")],
    ["task", say("Aufgabe", "Task")],
    ["process", say("Prozess", "Process")],
    ["lane", "Lane"],
    ["reservedBy", say("Reserviert für", "Reserved for")],
    ["startedBy", say("Gestartet von", "Started by")],
  ]);
  if (!names.has(groupBy)) names.set(groupBy, groupBy);
  const options = [...names].map(([groupBy, label]) => [label, { groupBy }]);
  const counted =
    visit.args.state === "finished" ? say("von mir erledigt", "finished by me") : say("offen", "open");
  show(
    backButton(),
    heading(title()),
    filterBar(visit, { ofTasks: true }),
    incompleteNotice(answer),
    tiles(
      tile(amountInWords(total) + atLeast, counted),
      tile(amountInWords(overdue) + atLeast, say("überfällig", "overdue"), {
        tone: overdue ? "bad" : "plain",
      }),
      sumOf &&
        tile(amountInWords(facts.sum), answer.incomplete ? `${sumOf} (${say("ein Teil", "a part")})` : sumOf),
    ),
    facts.oncePerCase?.sum !== undefined &&
      notice(
        "plain",
        say(
          `Falls gleiche Beträge in einem Fall dasselbe meinen, sind es nur: ${amountInWords(facts.oncePerCase.sum)}.`,
          `If equal amounts in a case mean the same thing, it is only: ${amountInWords(facts.oncePerCase.sum)}.`,
        ),
      ),
    leftOut > 0 &&
      notice(
        "plain",
        say(
          `Aufgaben, die mangels Zahl nicht in der Summe sind: ${leftOut}.`,
          `Tasks that are not in the sum, for lack of a number: ${leftOut}.`,
        ),
      ),
    make(
      "div.toolbar",
      {},
      buttonTo("link", say("Als Liste", "Show as a list"), visitTo("inbox", selectionOf(visit))),
      argumentMenu(visit, say("Gruppiert nach", "Group by"), options, [...names.keys()].indexOf(groupBy)),
    ),
    facts.groups.length > 0 && chart(facts.groups, names.get(groupBy), sumOf),
    moreGroups &&
      make(
        "p.quiet",
        {},
        say(
          `Kleinere Gruppen, die hier fehlen: ${moreGroups}.`,
          `Smaller groups that are not shown: ${moreGroups}.`,
        ),
      ),
  );
}

/** The bars show the sums if there are any, and else the counts with their overdue part. */
function chart(groups, groupedBy, sumOf) {
  const size = (group) => Math.abs(sumOf ? group.sum : group.count);
  const longest = Math.max(...groups.map(size));
  const hasFraction = groups.some(({ sum }) => !Number.isInteger(sum));
  const rows = groups.map((group) => [
    [
      group.key === null ? say("(ohne)", "(none)") : inWords(group.key),
      bar(size(group) / longest, sumOf ? 0 : group.overdue / group.count),
    ],
    sumOf && amountInWords(group.sum, hasFraction),
    amountInWords(group.count),
    group.overdue ? tag("failed", amountInWords(group.overdue)) : "0",
  ]);
  const titles = [
    groupedBy,
    sumOf && say("Summe", "Sum"),
    say("Anzahl", "Tasks"),
    say("Überfällig", "Overdue"),
  ];
  const element = table(title(), titles, rows);
  element.classList.add("chart");
  return element;
}
