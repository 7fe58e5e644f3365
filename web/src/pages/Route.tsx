import type { JSX } from "preact";
import { Icon } from "../ui/Icon";

interface Props {
  source: string;
  destinations: string[];
  download: boolean;
  in_place: boolean;
}

/** Where a run reads and writes. */
export function Route({ source, destinations, download, in_place }: Props): JSX.Element {
  return (
    <span class="route">
      {source}{" "}
      {in_place ? (
        <span class="badge warn">in place</span>
      ) : (
        <>
          <Icon name="arrow" /> {[...destinations, ...(download ? ["download"] : [])].join(", ")}
        </>
      )}
    </span>
  );
}
