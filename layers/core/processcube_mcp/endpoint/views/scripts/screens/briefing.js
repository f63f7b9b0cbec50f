// The start of a working day: counts, the most urgent tasks, follow-ups, and own cases that moved.
import { actions, heading, make, notice, section } from "../elements.js";
import { incompleteNotice } from "../failures.js";
import { whoAmI } from "../host.js";
import { buttonTo, visitTo } from "../navigation.js";
import { tile, tiles } from "../parts/figures.js";
import { hasTeam } from "../parts/filters.js";
import { caseRow } from "../parts/progress.js";
import { taskRow } from "../parts/tasks.js";
import { show } from "../stage.js";
import { amountInWords, say } from "../words.js";

const title = () => say("Überblick", "Briefing");

export const briefingScreen = { tool: "get-briefing", fits: (facts) => facts.urgent, title, draw };

const rows = (title, items, rowOf, more) =>
  items.length > 0 && section(title, make("ul.rows", {}, items.map(rowOf)), more && actions(more));

function draw({ facts }, { args }) {
  const { total, overdue, dueToday, newTasks } = facts.partial ?? facts;
  const hours = Number(args.sinceHours) || 24;
  const count = (number) => amountInWords(number) + (facts.incomplete ? "+" : "");
  const byDue = () => visitTo("inbox", { sortBy: "due" });
  const forLeads = actions();
  show(
    heading(title()),
    incompleteNotice(facts),
    tiles(
      tile(count(total), say("offen", "open"), { visit: visitTo("inbox") }),
      tile(count(overdue), say("überfällig", "overdue"), { tone: overdue ? "bad" : "plain", visit: byDue() }),
      tile(count(dueToday), say("heute fällig", "due today"), {
        tone: dueToday ? "warning" : "plain",
        visit: byDue(),
      }),
      tile(count(newTasks), say(`neu in ${hours} Std.`, `new in ${hours} h`), {
        visit: visitTo("inbox", { newerThanHours: hours }),
      }),
      facts.failedCases &&
        tile(
          amountInWords(facts.failedCases) + (facts.moreFailedCases ? "+" : ""),
          say("fehlgeschlagen", "failed"),
          { tone: "bad", visit: visitTo("cases", { state: "error", withinHours: hours }) },
        ),
    ),
    !total &&
      !facts.incomplete &&
      notice("plain", say("Keine Aufgabe wartet auf Sie.", "No task is waiting for you.")),
    rows(
      say("Am dringendsten", "Most urgent"),
      facts.urgent,
      taskRow,
      total > facts.urgent.length &&
        buttonTo("link", say("Alle offenen Aufgaben", "All open tasks"), byDue()),
    ),
    rows(
      say("Wiedervorlagen", "Follow-ups"),
      facts.followUps,
      taskRow,
      facts.moreFollowUps &&
        buttonTo(
          "link",
          say("Alle Wiedervorlagen", "All follow-ups"),
          visitTo("inbox", { where: ["followUpAt <= today"] }),
        ),
    ),
    rows(
      say("Neues in meinen Vorgängen", "News in my cases"),
      facts.myCases,
      caseRow,
      facts.moreCases &&
        buttonTo("link", say("Alle meine Vorgänge", "All my cases"), visitTo("cases", { startedByMe: true })),
    ),
    forLeads,
  );
  whoAmI().then((me) => {
    if (!hasTeam(me)) return;
    forLeads.append(
      buttonTo(
        "secondary",
        say("Aufgaben des Teams", "The team's tasks"),
        visitTo("inbox", { whose: "team" }),
      ),
      buttonTo("secondary", say("Wo es stockt", "Where cases get stuck"), visitTo("statistics")),
    );
  });
}
