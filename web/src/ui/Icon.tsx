import type { JSX } from "preact";

const PATHS = {
  alert: "M8 1.5a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM8 4.8v3.7M8 11v.2",
  arrow: "M3 8h10M9.5 4.5 13 8l-3.5 3.5",
  back: "M10 3.5 5.5 8l4.5 4.5",
  check: "m3 8.5 3.2 3.2L13 4.5",
  clock: "M8 1.5a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM8 4.5V8l2.3 1.5",
  close: "m4 4 8 8M12 4l-8 8",
  database: "M2.5 4c0-2.9 11-2.9 11 0s-11 2.9-11 0zv8c0 2.9 11 2.9 11 0V4M2.5 8c0 2.9 11 2.9 11 0",
  download: "M8 2v8M4.5 7 8 10.5 11.5 7M3 13.5h10",
  edit: "m10.5 2.8 2.7 2.7-7.7 7.7-3.2.5.5-3.2z",
  file: "M3.5 1.8h5.5l3.5 3.5v9h-9zM6 8.5h4M6 11h4",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  info: "M8 1.5a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM8 7.5v3.7M8 4.8V5",
  leave: "M6.5 2.5h-4v11h4M6.5 8H14M11 5l3 3-3 3",
  minus: "M3.5 8h9",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  play: "M4.5 3v10l8-5z",
  plus: "M3.5 8h9M8 3.5v9",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.3 10.3l3.5 3.5",
  sliders: "M2.5 5h11M2.5 11h11M6 3v4M10 9v4",
  spark: "M8 2c.5 3.5 2.5 5.5 6 6-3.5.5-5.5 2.5-6 6-.5-3.5-2.5-5.5-6-6 3.5-.5 5.5-2.5 6-6z",
  theme: "M13.5 9.5a5.8 5.8 0 1 1-7-7 5.5 5.5 0 0 0 7 7z",
  trash: "M2.5 4.5h11M6 4.5V2.5h4v2M4 4.5l.6 9h6.8l.6-9",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): JSX.Element {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
