import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { count, counted, matches, share } from "../format";
import type { Gather, LinkReport, Report, TableReport } from "../types";
import { Button, Checkbox, type Choices, moveFocus, Radios, Search } from "../ui/controls";
import { added, busiestFirst, type ChangeLink, keyOf, labelOf, ROLES, touches } from "./facts";

export interface Selection {
  table?: string;
  link?: string;
}

interface Common {
  short: (name: string) => string;
  onSelect: (selection: Selection) => void;
}

interface Props extends Common {
  report: Report;
  link: LinkReport | undefined;
  table: TableReport | undefined;
  query: string;
  onQuery: (query: string) => void;
  changeLink: ChangeLink | undefined;
}

const GATHER: Choices<Gather | undefined> = [
  [undefined, "As usual", "Children of picked and gathered rows come along."],
  ["never", "Never", "No children come along. Kept rows still get their parent."],
  ["targets", "Also into the target", "As usual, and back into the table that gathering began at."],
  ["always", "Always", "Children of every kept row come along, however it was kept."],
];

/** The list beside the graph. All that a pointer can do there, the keyboard can do here. */
export function Inspector({ report, link, table, query, onQuery, changeLink, ...common }: Props): JSX.Element {
  const { short, onSelect } = common;
  const panel = useRef<HTMLDivElement>(null);
  const subject = link ? keyOf(link) : table?.name;
  const shownSubject = useRef(subject);
  // The button that was pressed is gone, so the focus moves to what took its place.
  useLayoutEffect(() => {
    if (shownSubject.current !== subject) panel.current?.focus();
    shownSubject.current = subject;
  }, [subject]);
  const found = report.tables
    .filter(({ name }) => matches(name, query))
    .toSorted((a, b) => a.name.length - b.name.length);
  const back = <Button kind="quiet" icon="close" label="Back to all links" onClick={() => onSelect({})} />;
  return (
    <aside class="inspector" aria-label="Details">
      <Search value={query} onInput={onQuery} onEnter={() => onSelect({ table: found[0]?.name })} />
      <div ref={panel} key={subject} class="panel" tabIndex={-1}>
        {query.trim() ? (
          <ul class="picks" aria-label="Tables found" onKeyDown={moveFocus}>
            {found.map(({ name, role, rows }, index) => (
              <li key={name} class={`role-${role}`}>
                <button tabIndex={index ? -1 : 0} onClick={() => onSelect({ table: name })}>
                  <span class="dot" />
                  <span class="clip grow">{short(name)}</span>
                  <span class="number muted">{count(rows)}</span>
                </button>
              </li>
            ))}
            {found.length === 0 && <li class="none">No table matches.</li>}
          </ul>
        ) : link ? (
          <>
            <header>
              <h2>Link</h2>
              {back}
            </header>
            <LinkDetails link={link} report={report} changeLink={changeLink} {...common} />
          </>
        ) : table ? (
          <>
            <header>
              <h2>{table.name}</h2>
              {back}
            </header>
            <dl class="facts">
              <dt>Role</dt>
              <dd class={`role-${table.role}`}>
                <span class="dot" /> {ROLES[table.role]}
              </dd>
              <dt>Why</dt>
              <dd>{table.why}</dd>
              <dt>Keeps</dt>
              <dd>
                {count(table.rows)} of {count(table.source_rows)}{" "}
                <span class="muted">{table.rows > 0 && share(table.rows, table.source_rows)}</span>
              </dd>
            </dl>
            <h3>Its links</h3>
            <Links links={report.links.filter((it) => touches(it, table.name))} {...common} />
          </>
        ) : (
          <>
            <header>
              <h2>Links, by the rows they add</h2>
            </header>
            {changeLink && <p class="muted">Choose one to change how it is followed.</p>}
            <Links links={report.links} {...common} />
          </>
        )}
      </div>
    </aside>
  );
}

function Links({ links, short, onSelect }: Common & { links: LinkReport[] }): JSX.Element {
  return (
    <ul class="picks" aria-label="Links" onKeyDown={moveFocus}>
      {busiestFirst(links).map((link, index) => (
        <li key={keyOf(link)}>
          <button tabIndex={index ? -1 : 0} title={labelOf(link)} onClick={() => onSelect({ link: keyOf(link) })}>
            <span class="grow">
              <span class="clip">
                {short(link.child)} → {short(link.parent)}
              </span>
              <small class="clip">{link.columns.join(", ")}</small>
            </span>
            {link.gather && <span class="badge">{link.gather}</span>}
            <span class={added(link) ? "number" : "number muted"}>{added(link) ? `+${count(added(link))}` : "0"}</span>
          </button>
        </li>
      ))}
      {links.length === 0 && <li class="none">There are none.</li>}
    </ul>
  );
}

function LinkDetails({
  link,
  report,
  changeLink,
  short,
  onSelect,
}: Common & { link: LinkReport; report: Report; changeLink?: ChangeLink }): JSX.Element {
  // A choice shows at once, while the preview that it starts may take a while.
  const [wish, setWish] = useState<{ report: Report; gather: Gather | undefined; optional: boolean }>();
  const now = wish?.report === report ? wish : { report, gather: link.gather ?? undefined, optional: link.optional };
  const end = (table: string, columns: string[]): JSX.Element => (
    <dd>
      <button class="text" onClick={() => onSelect({ table })}>
        {short(table)}
      </button>{" "}
      <span class="muted">({columns.join(", ")})</span>
    </dd>
  );
  const extras = [
    ["When", link.when],
    ["Set to NULL", link.cut > 0 && counted(link.cut, "row")],
    ["Orphans", link.orphans > 0 && counted(link.orphans, "row")],
    ["Declared", !link.declared && (link.evidence ? `Inferred: ${link.evidence}` : "In the ruleset")],
    ["Gather", !changeLink && link.gather],
  ].filter(([, value]) => value);
  return (
    <>
      <dl class="facts">
        <dt>Child</dt>
        {end(link.child, link.columns)}
        <dt>Parent</dt>
        {end(link.parent, link.references)}
        <dt>Gathered</dt>
        <dd>{counted(link.gathered, "child row")}</dd>
        <dt>Needed</dt>
        <dd>{counted(link.needed, "parent row")}</dd>
        {extras.flatMap(([name, value]) => [<dt>{name}</dt>, <dd>{value}</dd>])}
      </dl>
      {changeLink && (
        <>
          <h3>Gather children</h3>
          <Radios
            stacked
            label="Gather children"
            value={now.gather}
            choices={GATHER}
            onChange={(gather) => {
              setWish({ ...now, gather });
              changeLink(link, { gather });
            }}
          />
          <h3>Parents</h3>
          <Checkbox
            label="Optional"
            help="Adds no parents. Where the parent is not kept, the key becomes NULL."
            checked={now.optional}
            onChange={(optional) => {
              setWish({ ...now, optional });
              changeLink(link, { optional: optional || undefined });
            }}
          />
        </>
      )}
    </>
  );
}
