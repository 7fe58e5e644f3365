import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { api } from "../api";
import { count, duration, moment } from "../format";
import { useLoad } from "../hooks";
import type { RunSummary } from "../types";
import { Button } from "../ui/controls";
import { Empty, Failure, Heading, Pending, Prose, StatusBadge } from "../ui/feedback";
import { Icon } from "../ui/Icon";
import { Route } from "./Route";

const PAGE = 50;

export function took({ status, started_at, finished_at }: RunSummary): string {
  if (status !== "running" && !finished_at) return "–";
  return duration(((finished_at ? Date.parse(finished_at) : Date.now()) - Date.parse(started_at)) / 1000);
}

export function Runs(): JSX.Element {
  const [befores, setBefores] = useState<number[]>([]);
  const before = befores.length ? `&before=${befores.at(-1) ?? 0}` : "";
  const runs = useLoad([before], (signal) => api.get<RunSummary[]>(`/runs?limit=${PAGE + 1}${before}`, signal), {
    every: () => 2000,
  });
  if (!runs.value) return <Pending of={[runs]} />;
  const shown = runs.value.slice(0, PAGE);
  const hasOlder = runs.value.length > PAGE;
  const add = (
    <a class="button primary" href="/runs/new">
      <Icon name="plus" />
      New run
    </a>
  );
  return (
    <div class="page">
      <Heading title="Runs">{shown.length > 0 && add}</Heading>
      <Failure problem={runs.problem} />
      <div class="card">
        {shown.length === 0 ? (
          <Empty
            icon="play"
            title="No runs yet"
            text="A run takes a source and a ruleset, and writes the subset to your destinations or to a dump that you download."
          >
            {add}
          </Empty>
        ) : (
          <table>
            <thead>
              <tr>
                <th>Run</th>
                <th>Status</th>
                <th>Ruleset</th>
                <th>From and to</th>
                <th class="number">Rows</th>
                <th class="number">Took</th>
                <th class="number">Started</th>
              </tr>
            </thead>
            <tbody>
              {shown.map((run) => (
                <tr key={run.id}>
                  <td class="tight">
                    <a class="name" href={`/runs/${run.id}`}>
                      Run {run.id}
                    </a>{" "}
                    {run.schedule !== null && <span class="badge">scheduled</span>}
                  </td>
                  <td title={run.error?.message}>
                    <StatusBadge status={run.status} />
                    {run.status === "failed" && run.error && (
                      <small class="clip reason">
                        <Prose text={run.error.message} />
                      </small>
                    )}
                  </td>
                  <td>{run.ruleset.name}</td>
                  <td>
                    <Route {...run} source={run.source.name} destinations={run.destinations.map(({ name }) => name)} />
                  </td>
                  <td class="number">{run.rows === null ? "–" : count(run.rows)}</td>
                  <td class="number">{took(run)}</td>
                  <td class="number muted">{moment(run.started_at)}</td>
                </tr>
              ))}
            </tbody>
          </table>
        )}
      </div>
      {(hasOlder || before) && (
        <nav class="row" aria-label="Pages">
          <Button disabled={!before} onClick={() => setBefores(befores.slice(0, -1))}>
            Newer
          </Button>
          <Button disabled={!hasOlder} onClick={() => setBefores([...befores, shown.at(-1)?.id ?? 0])}>
            Older
          </Button>
        </nav>
      )}
    </div>
  );
}
