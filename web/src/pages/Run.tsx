import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { api } from "../api";
import { bytes, count, counted, moment } from "../format";
import { useAction, useLoad } from "../hooks";
import { inRole, useConnections } from "../lists";
import { ReportView } from "../preview/ReportView";
import { navigate } from "../router";
import type { Progress, Run, Verification } from "../types";
import { Button, type Choices, Radios } from "../ui/controls";
import { Delete } from "../ui/Delete";
import { Failure, Heading, Notice, Pending, StatusBadge } from "../ui/feedback";
import { Icon } from "../ui/Icon";
import { Route } from "./Route";
import { took } from "./Runs";

type Tab = "Report" | "Log" | "Config";

const STAGES: Record<string, string> = {
  connect: "Connect",
  size: "Find the size",
  select: "Choose rows",
  copy: "Copy",
  finish: "Keys and commit",
};

export function RunPage({ id }: { id: number }): JSX.Element {
  const loaded = useLoad([id], (signal) => api.get<Run>(`/runs/${id}`, signal), {
    every: (run) => (run?.status === "running" ? 400 : undefined),
  });
  const connections = useConnections();
  const action = useAction();
  const [chosen, setChosen] = useState<Tab>();
  const run = loaded.value;
  if (!run) return <Pending of={[loaded]} />;

  const act = (verb: string) => (): void => action.run(() => api.post(`/runs/${id}/${verb}`).then(loaded.reload));
  const databases = inRole(connections.value ?? [], "destination").filter(({ kind }) => kind !== kind.toLowerCase());
  const wroteDatabase =
    run.in_place || databases.some((database) => run.destinations.some((it) => it.id === database.id));
  const again = [
    `ruleset=${run.ruleset.id}`,
    `source=${run.source.id}`,
    ...run.destinations.map((it) => `destination=${it.id}`),
    ...(run.download ? ["download"] : []),
    `if_exists=${run.if_exists}`,
  ];
  const tabs: Choices<Tab> = (["Report", "Log", "Config"] as const)
    .filter((tab) => run.report ?? tab !== "Report")
    .map((tab) => [tab, tab]);
  const tab = chosen ?? (run.report ? "Report" : "Log");
  const facts = (
    <span class="row wrap">
      <span aria-live="polite">
        <StatusBadge status={run.status} />
      </span>
      <Route {...run} source={run.source.name} destinations={run.destinations.map(({ name }) => name)} />
      <span>· {run.ruleset.name}</span>
      <span>· {moment(run.started_at)}</span>
      {(run.finished_at ?? run.status === "running") && <span>· {took(run)}</span>}
    </span>
  );
  return (
    <div class="page full">
      <Heading title={`Run ${id}`} text={facts}>
        {run.dumps.map((dump, index) =>
          dump.available ? (
            <a key={index} class="button primary" href={`/api/runs/${id}/dumps/${index}`} download>
              <Icon name="download" />
              {dump.name} ({bytes(dump.bytes)})
            </a>
          ) : (
            <span key={index} class="muted">
              {dump.name} has since been replaced
            </span>
          ),
        )}
        {run.status === "succeeded" && wroteDatabase && (
          <Button icon="check" busy={action.busy} onClick={act("verify")}>
            Verify links
          </Button>
        )}
        {run.status === "running" ? (
          <Button icon="close" busy={action.busy} onClick={act("cancel")}>
            Cancel run
          </Button>
        ) : (
          <>
            <a class="button" href={`/runs/new?${again.join("&")}`}>
              Run again…
            </a>
            <Delete
              name={`run ${id}`}
              path={`/runs/${id}`}
              text="Its report, its log and any dump made for download are deleted. Destinations are not touched."
              onDone={() => navigate("/runs")}
            />
          </>
        )}
      </Heading>
      <Failure problem={action.problem ?? loaded.problem ?? run.error} />
      {run.verification && <Verified verification={run.verification} />}
      {run.stages.length > 0 && <Stages stages={run.stages} />}
      <Radios label="View" value={tab} choices={tabs} onChange={setChosen} />
      <section class="card fill" aria-label={tab}>
        {tab === "Report" && run.report && <ReportView report={run.report} first="tables" />}
        {tab === "Log" && <Log lines={run.log} />}
        {tab === "Config" && (
          <ol class="listing code" tabIndex={0}>
            {run.config
              .trimEnd()
              .split("\n")
              .map((line, index) => (
                <li key={index} class={run.error?.location?.line === index + 1 ? "blamed" : ""}>
                  <span class="muted">{index + 1}</span>
                  {line}
                </li>
              ))}
          </ol>
        )}
      </section>
    </div>
  );
}

function Stages({ stages }: { stages: Progress[] }): JSX.Element {
  return (
    <ul class="card stages">
      {stages.map(({ stage, done, total, finished }) => {
        const name = STAGES[stage] ?? stage;
        const part = finished ? 1 : total ? done / total : undefined;
        return (
          <li key={stage} class={finished ? "finished" : ""}>
            {finished ? <Icon name="check" /> : <span class="spinner" />}
            {name}
            {part === undefined ? (
              <progress key="unknown" aria-label={name} />
            ) : (
              <progress aria-label={name} value={part} />
            )}
            <span class="number muted">
              {done > 0 && (total && !finished ? `${count(done)} of ${count(total)}` : count(done))}
            </span>
          </li>
        );
      })}
    </ul>
  );
}

function Log({ lines }: { lines: Run["log"] }): JSX.Element {
  const list = useRef<HTMLOListElement>(null);
  const following = useRef(true);
  useLayoutEffect(() => {
    if (following.current) list.current?.scrollTo(0, list.current.scrollHeight);
  }, [lines.length]);
  return (
    <ol
      ref={list}
      class="listing code"
      tabIndex={0}
      onScroll={({ currentTarget: it }) => (following.current = it.scrollHeight - it.scrollTop - it.clientHeight < 24)}
    >
      {lines.map(({ seconds, text }, index) => (
        <li key={index}>
          <span class="muted">{seconds.toFixed(2)} s</span>
          {text}
        </li>
      ))}
      {lines.length === 0 && <li class="muted">Nothing was logged.</li>}
    </ol>
  );
}

function Verified({ verification }: { verification: Verification }): JSX.Element {
  return (
    <>
      {verification.databases.map(({ name, links, broken }) => (
        <Notice key={name} tone={broken.length ? "bad" : "good"}>
          <p>
            {broken.length
              ? `${count(broken.length)} of ${counted(links, "link")} broken in ${name}.`
              : `Every link holds in ${name}.`}{" "}
            <span class="muted">
              Checked {counted(links, "link")} on {moment(verification.at)}.
            </span>
          </p>
          {broken.map(({ child, columns, parent, orphans }, index) => (
            <p key={index}>
              <code>
                {child}({columns.join(", ")})
              </code>
              : {counted(orphans, "row")} with no parent in <code>{parent}</code>
            </p>
          ))}
        </Notice>
      ))}
    </>
  );
}
