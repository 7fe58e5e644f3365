import { api } from "./api";
import { type Loaded, useLoad } from "./hooks";
import type { Connection, Named, Ruleset } from "./types";
import type { Choices } from "./ui/controls";

export function useConnections(): Loaded<Connection[]> {
  return useLoad([], (signal) => api.get("/connections", signal));
}

export function useRulesets(): Loaded<Ruleset[]> {
  return useLoad([], (signal) => api.get("/rulesets", signal));
}

export function inRole(connections: Connection[], role: Connection["role"]): Connection[] {
  return connections.filter((connection) => connection.role === role);
}

export function choicesOf(records: Named[]): Choices<number> {
  return records.map(({ id, name }) => [id, name]);
}

export function nameOf(records: Named[], id: number | null): string {
  return records.find((record) => record.id === id)?.name ?? "–";
}
