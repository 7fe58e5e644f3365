import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { api } from "../api";
import { moment, wallClock } from "../format";
import { useAction, useLoad } from "../hooks";
import { nameOf, useConnections, useRulesets } from "../lists";
import { navigate } from "../router";
import type { Connection, Ruleset, Run, Schedule } from "../types";
import { Button } from "../ui/controls";
import { Delete } from "../ui/Delete";
import { Empty, Failure, Heading, Notice, Pending, StatusBadge } from "../ui/feedback";
import { firstOrder, NothingToRun } from "./OrderFields";
import { Route } from "./Route";
import { ScheduleDialog, type Subject } from "./ScheduleDialog";

export function Schedules(): JSX.Element {
  const schedules = useLoad([], (signal) => api.get<Schedule[]>("/schedules", signal), { every: () => 2000 });
  const [rulesets, connections] = [useRulesets(), useConnections()];
  const [subject, setSubject] = useState<Subject>();
  if (!schedules.value || !rulesets.value || !connections.value)
    return <Pending of={[schedules, rulesets, connections]} />;
  const known = { rulesets: rulesets.value, connections: connections.value };
  const run = firstOrder(known.rulesets, known.connections);
  const add = run && (
    <Button kind="primary" icon="plus" onClick={() => setSubject({ run })}>
      New schedule
    </Button>
  );
  return (
    <div class="page">
      <Heading title="Schedules">{schedules.value.length > 0 && add}</Heading>
      <Failure problem={schedules.problem} />
      <div class="card">
        {schedules.value.length > 0 ? (
          <ul class="items">
            {schedules.value.map((schedule) => (
              <Item
                key={schedule.id}
                schedule={schedule}
                {...known}
                onEdit={() => setSubject(schedule)}
                onChanged={schedules.reload}
              />
            ))}
          </ul>
        ) : run ? (
          <Empty
            icon="clock"
            title="No schedules yet"
            text="A schedule starts a run on time, so that a development database is fresh every morning."
          >
            {add}
          </Empty>
        ) : (
          <NothingToRun connections={known.connections} />
        )}
      </div>
      {subject && (
        <ScheduleDialog subject={subject} {...known} onSaved={schedules.reload} onClose={() => setSubject(undefined)} />
      )}
    </div>
  );
}

interface ItemProps {
  schedule: Schedule;
  rulesets: Ruleset[];
  connections: Connection[];
  onEdit: () => void;
  onChanged: () => void;
}

function Item({ schedule, rulesets, connections, onEdit, onChanged }: ItemProps): JSX.Element {
  const { id, name, run, paused, next, last_run, skipped } = schedule;
  const action = useAction();
  const toggle = (): Promise<void> => api.post(`/schedules/${id}/${paused ? "resume" : "pause"}`).then(onChanged);
  const runNow = async (): Promise<void> => navigate(`/runs/${(await api.post<Run>(`/schedules/${id}/run`)).id}`);
  return (
    <li>
      <div class="row">
        <div class="grow row">
          <strong>{name}</strong>
          {paused && <span class="badge warn">Paused</span>}
        </div>
        <Button icon="play" label={`Run now: ${name}`} onClick={() => action.run(runNow)}>
          Run now
        </Button>
        <Button
          icon={paused ? "clock" : "pause"}
          label={`${paused ? "Resume" : "Pause"} ${name}`}
          onClick={() => action.run(toggle)}
        >
          {paused ? "Resume" : "Pause"}
        </Button>
        <Button kind="quiet" icon="edit" label={`Edit ${name}`} onClick={onEdit} />
        <Delete name={name} path={`/schedules/${id}`} text="Its past runs stay in the history." onDone={onChanged} />
      </div>
      <dl class="columns">
        <div>
          <dt>What</dt>
          <dd>{nameOf(rulesets, run.ruleset)}</dd>
          <dd class="muted">
            <Route
              {...run}
              source={nameOf(connections, run.source)}
              destinations={run.destinations.map((it) => nameOf(connections, it))}
            />
          </dd>
        </div>
        <div>
          <dt>When</dt>
          <dd>{schedule.description}</dd>
          <dd class="muted">
            <code>{schedule.cron}</code> in {schedule.time_zone}
          </dd>
        </div>
        <div>
          <dt>Next</dt>
          {next.length === 0 && <dd class="muted">{paused ? "Not while paused" : "Never"}</dd>}
          {next.slice(0, 2).map((time, index) => (
            <dd key={time} class={index ? "muted" : ""}>
              {wallClock(time)}
            </dd>
          ))}
        </div>
        <div>
          <dt>Last run</dt>
          {last_run && (
            <dd>
              <a href={`/runs/${last_run.id}`}>Run {last_run.id}</a> <StatusBadge status={last_run.status} />
            </dd>
          )}
          <dd class="muted">{last_run ? moment(last_run.started_at) : "None yet"}</dd>
        </div>
      </dl>
      {skipped && (
        <Notice tone="warn">
          Skipped on {moment(skipped.at)}: {skipped.reason}
        </Notice>
      )}
      <Failure problem={action.problem} />
    </li>
  );
}
