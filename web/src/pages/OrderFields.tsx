import type { JSX } from "preact";
import { choicesOf, inRole } from "../lists";
import type { Connection, IfExists, Order, Ruleset } from "../types";
import { Checkbox, type Choices, Radios, SelectField, TextField } from "../ui/controls";
import { Empty } from "../ui/feedback";

export const IF_EXISTS: Choices<IfExists | null> = [
  [null, "As the ruleset says", "If the ruleset does not say, the run stops and changes nothing."],
  ["fail", "Stop", "The run stops and changes nothing."],
  ["replace", "Replace", "The tables that the source has are dropped and made anew. Files are overwritten."],
  ["truncate", "Swap the rows", "The tables keep their schema and lose their rows."],
  [
    "merge",
    "Merge",
    "The rows are added to those that are there. By default, a different row under the same key stops the run.",
  ],
];

/** An order with the likely choices made, or none if there is nothing to choose from. */
export function firstOrder(
  rulesets: Ruleset[],
  connections: Connection[],
  wish = new URLSearchParams(),
): Order | undefined {
  const wished = (name: string) => (record: { id: number }) => wish.getAll(name).includes(String(record.id));
  const ruleset = rulesets.find(wished("ruleset")) ?? rulesets[0];
  const sources = inRole(connections, "source");
  const source = sources.find(wished("source")) ?? sources.find(({ id }) => id === ruleset?.source) ?? sources[0];
  if (!ruleset || !source) return undefined;
  const destinations = inRole(connections, "destination")
    .filter(wished("destination"))
    .map(({ id }) => id);
  const download = wish.has("download");
  return {
    ruleset: ruleset.id,
    source: source.id,
    destinations,
    download,
    in_place: false,
    confirm: null,
    if_exists: IF_EXISTS.find(([mode]) => mode === wish.get("if_exists"))?.[0] ?? null,
  };
}

export function hasSomewhereToWrite(order: Order): boolean {
  return order.in_place || order.download || order.destinations.length > 0;
}

/** Stands in for the fields where there is no source or no ruleset. */
export function NothingToRun({ connections }: { connections: Connection[] }): JSX.Element {
  const lacks = inRole(connections, "source").length ? "ruleset" : "source";
  return (
    <Empty
      icon={lacks === "source" ? "database" : "sliders"}
      title={`First add a ${lacks}`}
      text="A run needs a source to read, and a ruleset that says what to keep."
    >
      <a class="button primary" href={lacks === "source" ? "/connections" : "/rulesets"}>
        Go to {lacks === "source" ? "connections" : "rulesets"}
      </a>
    </Empty>
  );
}

interface Props {
  order: Order;
  onChange: (order: Order) => void;
  rulesets: Ruleset[];
  connections: Connection[];
}

export function OrderFields({ order, onChange, rulesets, connections }: Props): JSX.Element {
  const change = (changes: Partial<Order>): void => onChange({ ...order, ...changes });
  const sources = inRole(connections, "source");
  const source = sources.find(({ id }) => id === order.source);
  // Engines' names have capitals. Files suit any source.
  const fits = ({ kind }: Connection): boolean => kind === kind.toLowerCase() || kind === source?.kind;
  const destinations = inRole(connections, "destination").filter(
    (it) => fits(it) || order.destinations.includes(it.id),
  );
  const toggle = (id: number, on: boolean): void =>
    change({ destinations: on ? [...order.destinations, id] : order.destinations.filter((other) => other !== id) });
  const nowhere = { destinations: [], download: false, in_place: false, confirm: null };
  return (
    <>
      <SelectField
        label="Source"
        value={order.source}
        choices={choicesOf(sources)}
        onChange={(source) => change({ ...nowhere, source })}
      />
      <SelectField
        label="Ruleset"
        value={order.ruleset}
        choices={choicesOf(rulesets)}
        onChange={(ruleset) => change({ ruleset })}
      />
      <fieldset>
        <legend>Write to</legend>
        {source?.shrinkable && (
          <Radios
            label="Kind of run"
            value={order.in_place}
            choices={[
              [false, "A copy"],
              [true, "In place"],
            ]}
            onChange={(in_place) => change({ ...nowhere, in_place })}
          />
        )}
        {order.in_place ? (
          <small>Every row that is not in the subset is deleted from {source?.name}.</small>
        ) : (
          <>
            {destinations.map(({ id, name, url }) => (
              <Checkbox
                key={id}
                label={name}
                help={url}
                checked={order.destinations.includes(id)}
                onChange={(on) => toggle(id, on)}
              />
            ))}
            <Checkbox
              label="A dump to download"
              help="Compressed SQL, kept with the run"
              checked={order.download}
              onChange={(download) => change({ download })}
            />
          </>
        )}
      </fieldset>
      {order.destinations.length > 0 && (
        <SelectField
          label="If a destination has these tables"
          value={order.if_exists}
          choices={IF_EXISTS}
          onChange={(if_exists) => change({ if_exists })}
        />
      )}
    </>
  );
}

/** A run in place is confirmed with its source's name. */
export function ConfirmField({
  order,
  name,
  onChange,
}: {
  order: Order;
  name: string;
  onChange: (order: Order) => void;
}): JSX.Element | null {
  if (!order.in_place) return null;
  return (
    <TextField
      label={`Type “${name}” to confirm`}
      required
      value={order.confirm ?? ""}
      onInput={(confirm) => onChange({ ...order, confirm })}
    />
  );
}
