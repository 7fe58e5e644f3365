import type { JSX } from "preact";
import { count, matches } from "../format";
import type { MergeReport } from "../types";

const COLUMNS = [
  ["inserted", "Inserted"],
  ["skipped", "Skipped"],
  ["updated", "Updated"],
  ["renumbered", "Renumbered"],
] as const;

/** What a merge did with each table's rows, grouped by destination. */
export function Merges({ merges, query }: { merges: MergeReport[]; query: string }): JSX.Element {
  return (
    <table class="compact">
      <thead>
        <tr>
          <th>Table</th>
          {COLUMNS.map(([key, heading]) => (
            <th key={key} class="number">
              {heading}
            </th>
          ))}
        </tr>
      </thead>
      {merges.map(({ destination, tables }) => (
        <tbody key={destination}>
          <tr class="group">
            <th colSpan={COLUMNS.length + 1} scope="rowgroup">
              {destination}
            </th>
          </tr>
          {tables
            .filter(({ name }) => matches(name, query))
            .map((table) => (
              <tr key={table.name}>
                <td>{table.name}</td>
                {COLUMNS.map(([key]) => (
                  <td key={key} class="number">
                    {count(table[key])}
                  </td>
                ))}
              </tr>
            ))}
        </tbody>
      ))}
    </table>
  );
}
