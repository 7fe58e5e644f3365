import type { ComponentChildren, JSX } from "preact";
import { useRef } from "preact/hooks";
import { api } from "../api";
import { useLoad } from "../hooks";
import { type ChangeLink, totals } from "../preview/facts";
import { ReportView } from "../preview/ReportView";
import type { MaskReport, Report, Table } from "../types";
import { Button } from "../ui/controls";
import { Failure, Pending } from "../ui/feedback";
import type { Rules } from "./Rules";
import { finder, setLink, TableRules } from "./tableRules";

interface Props {
  id: number;
  source: number;
  config: string;
  tables: Table[] | undefined;
  edit: ((work: (rules: Rules) => void) => void) | undefined;
  onRestore: (config: string) => void;
  toYaml: ComponentChildren;
}

export function Preview({ id, source, config, tables, edit, onRestore, toYaml }: Props): JSX.Element {
  const lastRows = useRef<number>(undefined);
  const preview = useLoad([config], async (signal) => {
    const report = await api.post<Report>("/preview", { source, ruleset: id, config }, signal);
    const before = lastRows.current;
    lastRows.current = totals(report).rows;
    return { report, before, config };
  });
  const shown = preview.value;
  if (!shown) {
    if (preview.busy || !preview.problem?.location)
      return <Pending of={[preview]} text="Choosing and counting rows. Nothing is written." action={toYaml} />;
    return (
      <div class="pending">
        <Failure problem={preview.problem} action={toYaml} />
      </div>
    );
  }
  const changeLink: ChangeLink | undefined =
    edit &&
    tables &&
    ((link, changes) => edit((rules) => setLink(rules, finder(tables), link, shown.report.links, changes)));
  const addMask =
    edit &&
    tables &&
    ((mask: MaskReport) =>
      edit((rules) => {
        const find = finder(tables);
        const table = find(mask.table);
        if (table) new TableRules(rules, find, table).setMask(mask.column, { with: mask.with });
      }));
  return (
    <>
      {preview.problem && !preview.busy && (
        <Failure problem={preview.problem} action={<Button onClick={() => onRestore(shown.config)}>Undo</Button>} />
      )}
      <ReportView
        report={shown.report}
        first="graph"
        busy={preview.busy}
        rowsBefore={shown.before}
        changeLink={changeLink}
        addMask={addMask}
      />
    </>
  );
}
