import type { Point } from "@dagrejs/dagre";
import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Button } from "../ui/controls";

const MARGIN = 28;
/** The room for the controls above and below. */
const BARS = 46;
const READABLE = 0.8;

interface Props {
  /** The drawing is fitted anew whenever this is another object. */
  size: { width: number; height: number };
  /** A point to keep in sight, at a size that can be read. */
  focus: Point | undefined;
  /** Whether even a focus that is in sight is zoomed in on. */
  closeUp: boolean;
  onBackground: () => void;
  children: ComponentChildren;
}

/** A drawing that pans and zooms, by pointer and by keyboard. Neither renders anything again. */
export function Canvas({ size, focus, closeUp, onBackground, children }: Props): JSX.Element {
  const svg = useRef<SVGSVGElement>(null);
  const drawing = useRef<SVGGElement>(null);
  const view = useRef({ x: 0, y: 0, scale: 1 });
  const dragged = useRef(0);
  const frame = (): DOMRect => svg.current?.getBoundingClientRect() ?? new DOMRect();

  function show(x: number, y: number, scale = view.current.scale): void {
    view.current = { x, y, scale };
    drawing.current?.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    drawing.current?.classList.toggle("far", scale < 0.3);
  }
  function centre({ x, y }: Point, scale: number): void {
    show(frame().width / 2 - x * scale, frame().height / 2 - y * scale, scale);
  }
  function fit(): void {
    const { width, height } = frame();
    const scale = Math.min((width - 2 * MARGIN) / size.width, (height - 2 * BARS) / size.height, 1.15);
    centre({ x: size.width / 2, y: size.height / 2 }, Math.max(scale, 0.02));
  }
  function zoom(factor: number, about = { x: frame().width / 2, y: frame().height / 2 }): void {
    const { x, y, scale } = view.current;
    const next = Math.max(0.02, Math.min(2.5, scale * factor));
    show(about.x - ((about.x - x) * next) / scale, about.y - ((about.y - y) * next) / scale, next);
  }
  const pan = (x: number, y: number): void => show(view.current.x + x, view.current.y + y);

  useLayoutEffect(fit, [size]);
  useLayoutEffect(() => {
    if (!focus) return;
    const { x, y, scale } = view.current;
    const [left, top] = [x + focus.x * scale, y + focus.y * scale];
    const isInSight = left > MARGIN && top > MARGIN && left < frame().width - MARGIN && top < frame().height - MARGIN;
    if (!isInSight || (closeUp && scale < READABLE / 2)) centre(focus, Math.max(scale, READABLE));
  }, [size, focus]);

  const keys: Record<string, () => void> = {
    ArrowLeft: () => pan(80, 0),
    ArrowRight: () => pan(-80, 0),
    ArrowUp: () => pan(0, 80),
    ArrowDown: () => pan(0, -80),
    "+": () => zoom(1.3),
    "=": () => zoom(1.3),
    "-": () => zoom(1 / 1.3),
    "0": fit,
  };
  const last = useRef({ x: 0, y: 0 });
  return (
    <>
      <svg
        ref={svg}
        class="canvas"
        tabindex={0}
        role="group"
        aria-label="Schema graph. Arrow keys move it, plus and minus zoom. The list beside it has the same tables and links."
        onKeyDown={(event) => {
          const act = event.ctrlKey || event.metaKey ? undefined : keys[event.key];
          if (act) event.preventDefault();
          act?.();
        }}
        onWheel={(event) => {
          event.preventDefault();
          const pixels = event.deltaY * (event.deltaMode ? 24 : 1) * (event.ctrlKey ? 4 : 1);
          zoom(Math.exp(-pixels / 500), { x: event.clientX - frame().left, y: event.clientY - frame().top });
        }}
        onPointerDown={({ clientX, clientY }) => {
          dragged.current = 0;
          last.current = { x: clientX, y: clientY };
        }}
        onPointerMove={({ buttons, clientX, clientY, pointerId, currentTarget }) => {
          if (buttons !== 1) return;
          const [x, y] = [clientX - last.current.x, clientY - last.current.y];
          last.current = { x: clientX, y: clientY };
          dragged.current += Math.hypot(x, y);
          // Once captured, the click that ends a drag goes to the background and not to a table.
          if (dragged.current > 4) currentTarget.setPointerCapture(pointerId);
          pan(x, y);
        }}
        onClick={({ target, currentTarget }) => {
          if (target === currentTarget && dragged.current <= 4) onBackground();
        }}
      >
        <g ref={drawing}>{children}</g>
      </svg>
      <div class="zoom">
        <Button icon="plus" label="Zoom in" onClick={() => zoom(1.3)} />
        <Button icon="minus" label="Zoom out" onClick={() => zoom(1 / 1.3)} />
        <Button icon="fit" label="Fit the graph" onClick={fit} />
      </div>
    </>
  );
}
