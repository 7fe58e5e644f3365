import type { Problem } from "./types";

export class ApiError extends Error {
  constructor(
    readonly problem: Problem,
    readonly status = 0,
  ) {
    super(problem.message);
  }
}

export function plainProblem(message: string, hint: string | null = null): Problem {
  return { message, hint, place: null, location: null };
}

export function problemOf(error: unknown): Problem {
  return error instanceof ApiError
    ? error.problem
    : plainProblem(error instanceof Error ? error.message : String(error));
}

/** Fired on `window` when the server no longer takes the cookie. */
export const SIGNED_OUT = "offcut-signed-out";

async function send<T>(path: string, init: RequestInit): Promise<T> {
  const response = await fetch(`/api${path}`, init).catch(() => {
    throw new ApiError(plainProblem("the server does not answer", "check that `offcut serve` is running"));
  });
  const isJson = response.headers.get("content-type") === "application/json";
  const body: unknown = isJson ? await response.json() : undefined;
  if (response.ok) return body as T;
  if (response.status === 401) dispatchEvent(new Event(SIGNED_OUT));
  const problem = (body as { error?: Problem } | undefined)?.error;
  throw new ApiError(problem ?? plainProblem(`the server answered with status ${response.status}`), response.status);
}

function withBody(method: string) {
  return <T>(path: string, body: object = {}, signal?: AbortSignal): Promise<T> =>
    send(path, { method, signal, headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
}

export const api = {
  get: <T>(path: string, signal?: AbortSignal): Promise<T> => send(path, { signal }),
  post: withBody("POST"),
  put: withBody("PUT"),
  delete: (path: string): Promise<void> => send(path, { method: "DELETE" }),
  /** Trades the token for a cookie that scripts cannot read. */
  signIn: (token: string): Promise<void> =>
    send("/session", { method: "POST", headers: { authorization: `Bearer ${token.replace(/[^!-~]/g, "")}` } }),
};
