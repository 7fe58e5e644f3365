import { useState } from "preact/hooks";
import { useWindowEvent } from "./hooks";

export function navigate(path: string, how: "push" | "replace" = "push"): void {
  history[how === "push" ? "pushState" : "replaceState"](null, "", path);
  dispatchEvent(new Event("popstate"));
}

/** The parts of the current path. Plain clicks on the page's own links change it with no reload. */
export function usePath(): string[] {
  const [, setAddress] = useState(location.href);
  useWindowEvent("popstate", () => setAddress(location.href));
  useWindowEvent("click", (event) => {
    const { target, button, ctrlKey, metaKey, shiftKey, altKey } = event as MouseEvent;
    const link = target instanceof Element ? target.closest("a[href^='/']:not([download], [target])") : null;
    if (!link || button !== 0 || ctrlKey || metaKey || shiftKey || altKey) return;
    event.preventDefault();
    navigate(link.getAttribute("href") ?? "/");
  });
  return location.pathname.split("/").filter(Boolean);
}
