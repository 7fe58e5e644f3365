import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { api } from "../api";
import { counted } from "../format";
import { useLoad } from "../hooks";
import { nameOf, useConnections, useRulesets } from "../lists";
import { totals } from "../preview/facts";
import { ReportView } from "../preview/ReportView";
import { navigate } from "../router";
import type { Connection, Order, Report, Ruleset, Run } from "../types";
import { Button } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { Failure, Heading, Notice, Pending } from "../ui/feedback";
import { ConfirmField, firstOrder, hasSomewhereToWrite, IF_EXISTS, NothingToRun, OrderFields } from "./OrderFields";
import { Route } from "./Route";

export function NewRun(): JSX.Element {
  const [rulesets, connections] = [useRulesets(), useConnections()];
  if (!rulesets.value || !connections.value) return <Pending of={[rulesets, connections]} />;
  const first = firstOrder(rulesets.value, connections.value, new URLSearchParams(location.search));
  return (
    <div class="page full">
      <Heading title="New run" />
      {first ? (
        <Form first={first} rulesets={rulesets.value} connections={connections.value} />
      ) : (
        <div class="card">
          <NothingToRun connections={connections.value} />
        </div>
      )}
    </div>
  );
}

function Form({
  first,
  rulesets,
  connections,
}: {
  first: Order;
  rulesets: Ruleset[];
  connections: Connection[];
}): JSX.Element {
  const [order, setOrder] = useState(first);
  const [confirming, setConfirming] = useState(false);
  const { source, ruleset, in_place } = order;
  const preview = useLoad([source, ruleset, in_place], (signal) =>
    api.post<Report>("/preview", { source, ruleset, in_place }, signal),
  );
  const report = preview.busy || preview.problem ? undefined : preview.value;
  const name = nameOf(connections, source);
  async function start(): Promise<void> {
    const revision = rulesets.find(({ id }) => id === ruleset)?.revision;
    navigate(`/runs/${(await api.post<Run>("/runs", { ...order, revision })).id}`);
  }
  const edit = (
    <a class="button" href={`/rulesets/${ruleset}/yaml`}>
      Edit the ruleset
    </a>
  );
  const [, mode, consequence] = IF_EXISTS.find(([value]) => value === order.if_exists) ?? [];
  return (
    <div class="split">
      <aside class="card stack form">
        <OrderFields order={order} onChange={setOrder} rulesets={rulesets} connections={connections} />
        <Button kind="primary" icon="play" disabled={!hasSomewhereToWrite(order)} onClick={() => setConfirming(true)}>
          Start…
        </Button>
        {!hasSomewhereToWrite(order) && <small>First choose where to write.</small>}
      </aside>
      <section class="card fill" aria-label="Preview">
        {report ? (
          <ReportView report={report} first="tables" />
        ) : !preview.busy && preview.problem?.location ? (
          <div class="pending">
            <Failure problem={preview.problem} action={edit} />
          </div>
        ) : (
          <Pending of={[preview]} text="Choosing and counting rows. Nothing is written." action={edit} />
        )}
      </section>
      {confirming && (
        <Dialog
          title={in_place ? `Shrink ${name} in place?` : "Start this run?"}
          verb={in_place ? "Delete rows" : "Start run"}
          danger={in_place}
          disabled={in_place && order.confirm?.trim() !== name}
          onSubmit={start}
          onClose={() => setConfirming(false)}
        >
          <dl class="facts">
            <dt>Ruleset</dt>
            <dd>{nameOf(rulesets, ruleset)}</dd>
            <dt>{in_place ? "Shrinks" : "From and to"}</dt>
            <dd>
              <Route {...order} source={name} destinations={order.destinations.map((id) => nameOf(connections, id))} />
            </dd>
            <dt>Keeps</dt>
            <dd>
              {report
                ? `${counted(totals(report).rows, "row")} in ${counted(totals(report).tables, "table")}`
                : "Not known: there is no preview"}
            </dd>
          </dl>
          {report && report.unmasked.length > 0 && (
            <Notice tone="warn">
              No mask is set for {counted(report.unmasked.length, "column")} that may hold personal data. The preview
              has the list, under Masks.
            </Notice>
          )}
          {in_place &&
            report?.notes.map((note) => (
              <Notice key={note} tone="warn">
                {note}
              </Notice>
            ))}
          {in_place && <Notice tone="warn">All other rows are deleted from {name}. This cannot be undone.</Notice>}
          {order.destinations.length > 0 && order.if_exists && order.if_exists !== "fail" && (
            <Notice tone="warn">
              <strong>{mode}.</strong> {consequence}
            </Notice>
          )}
          <ConfirmField order={order} name={name} onChange={setOrder} />
        </Dialog>
      )}
    </div>
  );
}
