import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { api, ApiError, SIGNED_OUT } from "./api";
import { useAction, useLoad, useWindowEvent } from "./hooks";
import { Connections } from "./pages/Connections";
import { NewRun } from "./pages/NewRun";
import { Rulesets } from "./pages/Rulesets";
import { RunPage } from "./pages/Run";
import { Runs } from "./pages/Runs";
import { Schedules } from "./pages/Schedules";
import { SignIn } from "./pages/SignIn";
import { usePath } from "./router";
import { Workspace } from "./ruleset/Workspace";
import { Button } from "./ui/controls";
import { Empty, Pending, Toasts } from "./ui/feedback";

const SECTIONS = ["Connections", "Rulesets", "Runs", "Schedules"];

/** Whether we are signed in, perhaps by the token in the start-up link. */
async function enter(): Promise<boolean> {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token !== null) history.replaceState(null, "", location.pathname + location.search);
  try {
    await (token === null ? api.get("/server") : api.signIn(token));
    return true;
  } catch (error) {
    if (error instanceof ApiError && error.status === 401) return false;
    throw error;
  }
}

export function App(): JSX.Element {
  const session = useLoad([], enter);
  useWindowEvent(SIGNED_OUT, () => session.set(false));
  useWindowEvent("hashchange", session.reload);
  const [section = "connections", id, tab] = usePath();
  const leaving = useAction();
  const signOut = (): void => leaving.run(() => api.delete("/session").then(() => session.set(false)));

  if (session.value === undefined) return <Pending of={[session]} />;
  if (!session.value) return <SignIn onDone={() => session.set(true)} />;
  return (
    <>
      <button class="skip" onClick={() => document.querySelector("main")?.focus()}>
        Skip to content
      </button>
      <header class="top">
        <a class="brand" href="/">
          <img src="/icon.svg" alt="" width="20" height="20" />
          Offcut
        </a>
        <nav aria-label="Sections">
          {SECTIONS.map((name) => (
            <a key={name} href={`/${name.toLowerCase()}`} aria-current={section === name.toLowerCase() && "page"}>
              {name}
            </a>
          ))}
        </nav>
        <ThemeSwitch />
        <Button kind="quiet" icon="leave" label="Sign out" onClick={signOut} />
      </header>
      <main tabIndex={-1}>
        <Page key={`${section}/${id ?? ""}`} section={section} id={id} tab={tab} />
      </main>
      <Toasts />
    </>
  );
}

function Page({ section, id, tab }: { section: string; id?: string; tab?: string }): JSX.Element {
  const isNumber = /^\d+$/.test(id ?? "");
  if (section === "connections" && !id) return <Connections />;
  if (section === "rulesets" && !id) return <Rulesets />;
  if (section === "rulesets" && isNumber) return <Workspace id={Number(id)} tab={tab ?? "tables"} />;
  if (section === "runs" && !id) return <Runs />;
  if (section === "runs" && id === "new") return <NewRun />;
  if (section === "runs" && isNumber) return <RunPage id={Number(id)} />;
  if (section === "schedules" && !id) return <Schedules />;
  return <Empty icon="search" title="There is no such page" />;
}

function ThemeSwitch(): JSX.Element {
  const [chosen, setChosen] = useState(localStorage.getItem("theme"));
  useEffect(() => {
    document.documentElement.style.colorScheme = chosen ?? "";
  }, [chosen]);
  // Switching back to the system's theme follows the system again.
  function toggle(): void {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (chosen ?? system) === "dark" ? "light" : "dark";
    if (next === system) localStorage.removeItem("theme");
    else localStorage.setItem("theme", next);
    setChosen(localStorage.getItem("theme"));
  }
  return <Button kind="quiet" icon="theme" label="Switch between light and dark" onClick={toggle} />;
}
