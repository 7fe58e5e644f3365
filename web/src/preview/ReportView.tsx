import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { count, counted, duration, share } from "../format";
import type { MaskReport, Report } from "../types";
import { Radios, Search } from "../ui/controls";
import { Notes } from "../ui/feedback";
import { type ChangeLink, totals } from "./facts";
import { Graph } from "./Graph";
import { Masks, Steps, Tables } from "./lists";
import { Merges } from "./Merges";

type View = "graph" | "tables" | "steps" | "merges" | "masks" | "config" | "notes";

interface Props {
  report: Report;
  first: View;
  /** A newer report is on its way. */
  busy?: boolean;
  /** The rows of the report before this one. */
  rowsBefore?: number;
  changeLink?: ChangeLink;
  addMask?: (mask: MaskReport) => void;
}

export function ReportView({ report, first, busy, rowsBefore, changeLink, addMask }: Props): JSX.Element {
  const [view, setView] = useState(first);
  const [query, setQuery] = useState("");
  const { rows, sourceRows, tables } = totals(report);
  const change = rows - (rowsBefore ?? rows);
  const about = report.tables.every((table) => table.source_rows_exact) ? "" : "about ";
  const views: [View, string][] = [
    ["graph", "Graph"],
    ["tables", "Counts"],
    ["steps", "Steps"],
  ];
  if (report.merges) views.push(["merges", "Merged"]);
  if (report.masks.length + report.unmasked.length > 0) {
    views.push(["masks", report.unmasked.length ? `Masks (${report.unmasked.length} missing)` : "Masks"]);
  }
  if (report.config) views.push(["config", "Rules for the size"]);
  if (report.notes.length > 0) views.push(["notes", `Notes (${report.notes.length})`]);
  return (
    <div class="report" aria-busy={busy}>
      <header>
        <Radios label="Show" value={view} choices={views} onChange={setView} />
        {["tables", "steps", "merges", "masks"].includes(view) && <Search value={query} onInput={setQuery} />}
        <p class="totals" role="status">
          {busy && <span class="spinner" />}
          {rowsBefore === rows && <span class="badge">no change</span>}
          {change !== 0 && (
            <span
              class={`badge ${change < 0 ? "succeeded" : "warn"}`}
            >{`${change < 0 ? "−" : "+"}${count(Math.abs(change))}`}</span>
          )}
          <strong>{counted(rows, "row")}</strong>
          <span class="muted">
            {sourceRows > 0 && `${share(rows, sourceRows)} of ${about}${count(sourceRows)} · `}in {count(tables)} of{" "}
            {counted(report.tables.length, "table")} · {duration(report.seconds)}
          </span>
        </p>
      </header>
      {view === "graph" ? (
        <Graph report={report} changeLink={changeLink} />
      ) : (
        <div class="scroll" tabIndex={0}>
          {view === "tables" && <Tables report={report} query={query} />}
          {view === "steps" && <Steps steps={report.steps} query={query} />}
          {view === "merges" && <Merges merges={report.merges ?? []} query={query} />}
          {view === "masks" && <Masks report={report} query={query} addMask={addMask} />}
          {view === "config" && <pre class="code">{report.config}</pre>}
          {view === "notes" && <Notes notes={report.notes} />}
        </div>
      )}
    </div>
  );
}
