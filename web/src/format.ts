const numbers = new Intl.NumberFormat("en");
const moments: Intl.DateTimeFormatOptions = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" };

export function count(value: number): string {
  return numbers.format(value);
}

export function counted(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** Never rounds a part up to all, nor down to none. */
export function share(part: number, whole: number): string {
  if (whole === 0) return "–";
  if (part === 0 || part >= whole) return part === 0 ? "0%" : "100%";
  const percent = (100 * part) / whole;
  return percent < 0.1 ? "<0.1%" : `${Math.min(percent, 99.9).toFixed(1)}%`;
}

export function duration(seconds: number): string {
  if (seconds < 1) return `${Math.round(Math.max(seconds, 0) * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60
    ? `${minutes} min ${Math.floor(seconds % 60)} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function bytes(size: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(size, 1)) / 3), 4);
  return `${(size / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power] ?? ""}`;
}

export function moment(time: string): string {
  return new Date(time).toLocaleString(undefined, moments);
}

/** A time as the clock shows it where its offset holds. */
export function wallClock(time: string): string {
  return new Date(`${time.slice(0, 19)}Z`).toLocaleString(undefined, { ...moments, weekday: "short", timeZone: "UTC" });
}

/** The server's messages start in lower case, as a terminal shows them. Names keep their spelling. */
export function sentence(text: string): string {
  const isWord = /^(a|an|the|this|that|there|to|give|use|write|check|did|start|add|run|someone|expected|[a-z]+ing) /;
  return isWord.test(text) ? text.charAt(0).toUpperCase() + text.slice(1) : text;
}

export function matches(text: string, query: string): boolean {
  return text.toLowerCase().includes(query.trim().toLowerCase());
}

/** The library's hints name flags of the command line. Here, each is the ruleset's key of the same name. */
export function withKeysForFlags(hint: string): string {
  const flags =
    /(pass )?--(if-exists|allow-empty|visible-rows-only|max-rows|on-conflict|no-constraints|allow-subscribers|lock-timeout)/g;
  return hint.replace(
    flags,
    (_, verb: string | undefined, name: string) => `${verb ? "set " : ""}\`${name.replaceAll("-", "_")}\``,
  );
}
