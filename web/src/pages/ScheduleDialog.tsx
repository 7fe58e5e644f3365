import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { api } from "../api";
import { wallClock } from "../format";
import { useLoad } from "../hooks";
import { nameOf } from "../lists";
import type { Connection, Ruleset, Schedule, Times } from "../types";
import { TextField } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { Failure, Notice, toast } from "../ui/feedback";
import { ConfirmField, hasSomewhereToWrite, OrderFields } from "./OrderFields";

/** A schedule to edit, or just the order of a new one. */
export type Subject = Pick<Schedule, "run"> & Partial<Schedule>;

interface Props {
  subject: Subject;
  rulesets: Ruleset[];
  connections: Connection[];
  onSaved: () => void;
  onClose: () => void;
}

const ZONES = [...new Set(["UTC", ...Intl.supportedValuesOf("timeZone")])];

export function ScheduleDialog({ subject, rulesets, connections, onSaved, onClose }: Props): JSX.Element {
  const { id, paused } = subject;
  const [name, setName] = useState(subject.name ?? "");
  const [cron, setCron] = useState(subject.cron ?? "0 3 * * *");
  const [time_zone, setZone] = useState(subject.time_zone ?? Intl.DateTimeFormat().resolvedOptions().timeZone);
  const [run, setRun] = useState(subject.run);
  const times = useLoad(
    [cron, time_zone],
    (signal) => api.post<Times>("/schedules/times", { cron, time_zone }, signal),
    { delay: 200 },
  );
  async function save(): Promise<void> {
    const schedule = { name, cron, time_zone, paused, run };
    await (id ? api.put(`/schedules/${id}`, schedule) : api.post("/schedules", schedule));
    toast(`Saved ${name}`);
    onSaved();
  }
  return (
    <Dialog
      title={id ? "Edit schedule" : "New schedule"}
      verb="Save"
      wide
      disabled={!hasSomewhereToWrite(run)}
      onSubmit={save}
      onClose={onClose}
    >
      <div class="pair">
        <div class="stack">
          <TextField label="Name" required value={name} onInput={setName} />
          <TextField
            label="Cron expression"
            code
            required
            value={cron}
            onInput={setCron}
            help="Minute, hour, day, month, weekday"
          />
          <TextField label="Time zone" required value={time_zone} onInput={setZone} suggestions={ZONES} />
          <Failure problem={times.problem} />
          {!times.problem && times.value && (
            <div class="times" aria-live="polite">
              <strong>{times.value.description}</strong>
              <ol class="muted" aria-label="Next times">
                {times.value.next.map((time) => (
                  <li key={time}>{wallClock(time)}</li>
                ))}
              </ol>
            </div>
          )}
        </div>
        <div class="stack">
          <OrderFields order={run} onChange={setRun} rulesets={rulesets} connections={connections} />
          {run.destinations.length > 0 && (run.if_exists ?? "fail") === "fail" && (
            <Notice>After the first run the tables are there. Choose “Replace” to refresh them each time.</Notice>
          )}
          <ConfirmField order={run} name={nameOf(connections, run.source)} onChange={setRun} />
        </div>
      </div>
    </Dialog>
  );
}
