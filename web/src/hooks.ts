import { useEffect, useRef, useState } from "preact/hooks";
import { problemOf } from "./api";
import type { Problem } from "./types";

export interface Loaded<T> {
  /** The latest value. It stays while the next one loads, and if that fails. */
  value: T | undefined;
  problem: Problem | undefined;
  /** Whether `value` and `problem` are those of an earlier key. */
  busy: boolean;
  reload: () => void;
  set: (value: T) => void;
}

interface LoadOptions<T> {
  /** Milliseconds that the key must rest before a load, other than the first. */
  delay?: number;
  /** Milliseconds until the next load, if there is to be one. */
  every?: (value: T | undefined) => number | undefined;
}

/** Loads a value, and again whenever `key` changes. A load that is no longer wanted is aborted. */
export function useLoad<T>(
  key: unknown[],
  load: (signal: AbortSignal) => Promise<T>,
  options: LoadOptions<T> = {},
): Loaded<T> {
  const [round, setRound] = useState(0);
  const wanted = JSON.stringify([key, round]);
  const [state, setState] = useState<{ value?: T; problem?: Problem; key?: string }>({});
  useEffect(() => {
    const abort = new AbortController();
    let value = state.value;
    let timer = setTimeout(() => void attempt(), state.key === undefined ? 0 : (options.delay ?? 0));
    async function attempt(): Promise<void> {
      let problem: Problem | undefined;
      try {
        value = await load(abort.signal);
      } catch (error) {
        problem = problemOf(error);
      }
      if (abort.signal.aborted) return;
      setState({ value, problem, key: wanted });
      const pause = options.every?.(value);
      if (pause !== undefined) timer = setTimeout(() => void attempt(), pause);
    }
    return () => {
      clearTimeout(timer);
      abort.abort();
    };
  }, [wanted]);
  return {
    value: state.value,
    problem: state.problem,
    busy: state.key !== wanted,
    reload: () => setRound((last) => last + 1),
    set: (value) => setState({ value, key: wanted }),
  };
}

export interface Action {
  busy: boolean;
  problem: Problem | undefined;
  run: (work: () => Promise<unknown>) => void;
  clear: () => void;
}

/** Something that the user starts, one at a time, and that may fail. */
export function useAction(): Action {
  const [state, setState] = useState<{ busy: boolean; problem?: Problem }>({ busy: false });
  const running = useRef(false);
  async function run(work: () => Promise<unknown>): Promise<void> {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    const problem = await work().then(() => undefined, problemOf);
    running.current = false;
    setState({ busy: false, problem });
  }
  return {
    busy: state.busy,
    problem: state.problem,
    run: (work) => void run(work),
    clear: () => setState({ busy: running.current }),
  };
}

/** Listens on `window` for as long as the component lives. */
export function useWindowEvent(name: string, listener: (event: Event) => void): void {
  const latest = useRef(listener);
  latest.current = listener;
  useEffect(() => {
    const relay = (event: Event): void => latest.current(event);
    addEventListener(name, relay);
    return () => removeEventListener(name, relay);
  }, [name]);
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Offcut`;
  }, [title]);
}
