// Places tables with parents first: from the top down or from left to right, whichever can be drawn larger.

import { type EdgeLabel, Graph, type GraphLabel, layout as layered, type NodeLabel, type Point } from "@dagrejs/dagre";

export interface Size {
  width: number;
  height: number;
}

export interface Edge {
  key: string;
  child: string;
  parent: string;
}

/** It runs from the child to the parent. */
interface Route {
  path: string;
  label: Point;
}

export interface Layout extends Size {
  isRouted: boolean;
  /** Each table's centre. */
  boxes: Map<string, Point>;
  routes: Map<string, Route>;
}

/** Beyond these, routing every link takes seconds and gives a tangle, so tables are packed in columns instead. */
export const MOST_ROUTED = { tables: 40, links: 90 };

const LABEL = { width: 50, height: 18 };
/** The shape of the space that a graph is usually shown in. */
const ASPECT = 1.8;
const ORIGIN = { x: 0, y: 0 };

/** All is worked out from left to right. A drawing from the top down is that, with x and y swapped. */
class Axes {
  constructor(readonly isDown: boolean) {}

  point({ x, y }: Point): Point {
    return this.isDown ? { x: y, y: x } : { x, y };
  }

  size({ width, height }: Size): Size {
    return this.isDown ? { width: height, height: width } : { width, height };
  }

  private text(point: Point): string {
    return Object.values(this.point(point)).join();
  }

  /** A curve that is level wherever it passes a point. */
  through(points: Point[], label: Point): Route {
    const pieces = points.map((point, index) => {
      const last = points[index - 1];
      if (!last) return `M${this.text(point)}`;
      const x = (last.x + point.x) / 2;
      return `C${[{ x, y: last.y }, { x, y: point.y }, point].map((it) => this.text(it)).join(" ")}`;
    });
    return { path: pieces.join(""), label: this.point(label) };
  }
}

/** The point on a box's side that faces `toward`, off the middle so that links stay apart. */
function port(centre: Point, box: Size, toward: Point): Point {
  const lean = 0.4 * box.height * Math.tanh((toward.y - centre.y) / 160);
  return { x: centre.x + (toward.x < centre.x ? -0.5 : 0.5) * box.width, y: centre.y + lean };
}

/** A link from a table to itself, on a side of its box that no other link uses. */
function loop(centre: Point, box: Size, nth: number, isDown: boolean): Route {
  if (isDown) {
    const [x, y, reach] = [centre.x + box.width / 2, centre.y, 30 + nth * LABEL.width];
    return {
      path: `M${x},${y + 17}C${x + reach * 1.3},${y + 22} ${x + reach * 1.3},${y - 22} ${x},${y - 17}`,
      label: { x: x + reach, y },
    };
  }
  const [x, y] = [centre.x + box.width / 2 - 30 - (nth % 3) * 44, centre.y - box.height / 2];
  return { path: `M${x + 20},${y}C${x + 20},${y - 22} ${x - 20},${y - 22} ${x - 20},${y}`, label: { x, y: y - 16 } };
}

function withLoops(layout: Layout, loops: Edge[], box: Size, isDown: boolean): Layout {
  for (const [index, { key, child }] of loops.entries()) {
    const nth = loops.slice(0, index).filter((other) => other.child === child).length;
    layout.routes.set(key, loop(layout.boxes.get(child) ?? ORIGIN, box, nth, isDown));
  }
  return layout;
}

function routed(tables: string[], edges: Edge[], loops: Edge[], drawn: Size, axes: Axes): Layout {
  const box = axes.size(drawn);
  // Numbers stand for names, as dagre keeps its nodes in plain objects.
  const id = (name: string): string => String(tables.indexOf(name));
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>({ multigraph: true });
  graph.setGraph({ rankdir: "LR", nodesep: 16, edgesep: 10, ranksep: axes.isDown ? 34 : 40 });
  for (const name of tables) {
    const own = loops.filter(({ child }) => child === name).length;
    const room = axes.isDown ? own * LABEL.width : Math.min(own, 1) * LABEL.height;
    graph.setNode(id(name), { width: box.width, height: box.height + 2 * room });
  }
  for (const [index, { child, parent }] of edges.entries()) {
    graph.setEdge(id(parent), id(child), { ...axes.size(LABEL), labelpos: "c" }, `e${index}`);
  }
  layered(graph);

  const centre = ({ x = 0, y = 0 }: Partial<Point>): Point => ({ x, y });
  const at = (name: string): Point => centre(graph.node(id(name)));
  const routes = edges.map(({ key, child, parent }, index) => {
    const edge = graph.edge(id(parent), id(child), `e${index}`);
    const [from, to, label] = [at(child), at(parent), centre(edge)];
    const reach = (Math.sign(to.x - from.x) * box.width) / 2;
    // Points alternate between the gaps and the ranks of boxes. A link stays level all across a rank.
    const bends = (edge.points ?? [])
      .slice(1, -1)
      .reverse()
      .flatMap(({ x, y }, nth) => {
        if (nth % 2)
          return [
            { x: x - reach, y },
            { x: x + reach, y },
          ];
        return x === label.x ? [label] : [];
      });
    const ends = [port(from, box, bends[0] ?? to), port(to, box, bends.at(-1) ?? from)];
    return [key, axes.through(ends.toSpliced(1, 0, ...bends), label)] as const;
  });
  const { width = 0, height = 0 } = graph.graph();
  const boxes = new Map(tables.map((name) => [name, axes.point(at(name))]));
  return withLoops(
    { isRouted: true, ...axes.size({ width, height }), boxes, routes: new Map(routes) },
    loops,
    drawn,
    axes.isDown,
  );
}

/** Each table's distance from the tables that have no parent. A cycle is entered wherever it is first met. */
function depths(tables: string[], edges: Edge[]): Map<string, number> {
  const parents = new Map(tables.map((name) => [name, [] as string[]]));
  for (const { child, parent } of edges) parents.get(child)?.push(parent);
  const known = new Map<string, number>();
  function depth(name: string): number {
    if (!known.has(name)) {
      known.set(name, -1);
      known.set(name, 1 + Math.max(-1, ...(parents.get(name) ?? []).map(depth)));
    }
    return known.get(name) ?? 0;
  }
  tables.forEach(depth);
  return known;
}

function packed(tables: string[], edges: Edge[], loops: Edge[], box: Size): Layout {
  const cell = { width: box.width + 72, height: box.height + 24 };
  const rows = Math.max(1, Math.ceil(Math.sqrt((tables.length * cell.width) / cell.height / ASPECT)));
  const depth = depths(tables, edges);
  const ordered = tables.toSorted((a, b) => (depth.get(a) ?? 0) - (depth.get(b) ?? 0));
  const place = (index: number): Point => ({
    x: (Math.floor(index / rows) + 0.5) * cell.width,
    y: ((index % rows) + 0.5) * cell.height,
  });
  const boxes = new Map(ordered.map((name, index) => [name, place(index)]));
  const leaving = new Map<string, number>();
  const routes = edges.map(({ key, child, parent }) => {
    const [from, to] = [boxes.get(child) ?? ORIGIN, boxes.get(parent) ?? ORIGIN];
    const nth = leaving.get(child) ?? 0;
    leaving.set(child, nth + 1);
    // A label sits in the gap beside the child, where no box can be.
    const label = { x: from.x + (to.x > from.x ? 0.5 : -0.5) * cell.width, y: from.y + ([0, -20, 20][nth % 3] ?? 0) };
    return [key, new Axes(false).through([port(from, box, label), label, port(to, box, label)], label)] as const;
  });
  const size = { width: Math.ceil(tables.length / rows) * cell.width, height: rows * cell.height };
  return withLoops({ isRouted: false, ...size, boxes, routes: new Map(routes) }, loops, box, false);
}

export function layOut(tables: string[], all: Edge[], box: Size): Layout {
  const edges = all.filter(({ child, parent }) => child !== parent);
  const loops = all.filter(({ child, parent }) => child === parent);
  if (tables.length === 0 || tables.length > MOST_ROUTED.tables || edges.length > MOST_ROUTED.links) {
    return packed(tables, edges, loops, box);
  }
  const turned = (isDown: boolean): Layout => routed(tables, edges, loops, box, new Axes(isDown));
  const [across, down] = [turned(false), turned(true)];
  const extent = ({ width, height }: Size): number => Math.max(width, height * ASPECT);
  return extent(down) < extent(across) ? down : across;
}
