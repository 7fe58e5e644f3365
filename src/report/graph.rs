//! The subset as a drawing. Arrows point from child to parent.

use std::collections::HashMap;
use std::fmt::Write;

use super::model::{LinkReport, Report, Role, TableReport};
use super::text::{counted, printable, thousands};

/// A link between two tables, given by their indexes.
struct Edge {
    child: usize,
    parent: usize,
    label: Vec<String>,
    /// Whether it added no row.
    idle: bool,
}

impl Report {
    /// The tables and links in Graphviz's language.
    pub fn dot(&self) -> String {
        let label = |lines: &[String]| {
            let escape =
                |line: &String| printable(line).replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;");
            lines.iter().map(escape).collect::<Vec<_>>().join(r"\n")
        };
        let mut text = String::from("digraph subset {\n  rankdir=RL;\n  node [shape=box, style=\"rounded,filled\"];\n");
        for (id, table) in self.tables.iter().enumerate() {
            let _ =
                writeln!(text, "  t{id} [label=\"{}\", fillcolor=\"{}\"];", label(&caption(table)), fill(table.role));
        }
        for edge in self.edges() {
            let style = if edge.idle { ", style=dashed, color=gray50" } else { "" };
            let _ = writeln!(text, "  t{} -> t{} [label=\"{}\"{style}];", edge.child, edge.parent, label(&edge.label));
        }
        text + "}\n"
    }

    /// The tables and links as a Mermaid flowchart.
    pub fn mermaid(&self) -> String {
        let label = |lines: &[String]| {
            let escape = |c: char| if "\"#&<>`|\\$".contains(c) { format!("#{};", c as u32) } else { c.to_string() };
            let lines = lines.iter().map(|line| printable(line).chars().map(escape).collect::<String>());
            lines.collect::<Vec<_>>().join("<br>")
        };
        let mut text = String::from("flowchart RL\n");
        for (id, table) in self.tables.iter().enumerate() {
            let _ = writeln!(text, "  t{id}[\"{}\"]", label(&caption(table)));
            let _ = writeln!(text, "  style t{id} fill:{},color:#000", fill(table.role));
        }
        for edge in self.edges() {
            let arrow = if edge.idle { "-.->" } else { "-->" };
            let _ = writeln!(text, "  t{} {arrow}|\"{}\"| t{}", edge.child, label(&edge.label), edge.parent);
        }
        text
    }

    fn edges(&self) -> Vec<Edge> {
        let ids: HashMap<&str, usize> = self.tables.iter().map(|table| table.name.as_str()).zip(0..).collect();
        let edge = |link: &LinkReport| {
            let counts = [(link.gathered, "gathered"), (link.needed, "needed"), (link.cut, "cut")];
            let counts =
                counts.iter().filter(|(rows, _)| *rows > 0).map(|(rows, how)| format!("{} {how}", thousands(*rows)));
            Some(Edge {
                child: *ids.get(link.child.as_str())?,
                parent: *ids.get(link.parent.as_str())?,
                label: [link.columns.join(", ")].into_iter().chain(counts).collect(),
                idle: link.gathered + link.needed == 0,
            })
        };
        self.links.iter().filter_map(edge).collect()
    }
}

fn caption(table: &TableReport) -> [String; 2] {
    [table.name.clone(), counted(table.rows, "row")]
}

fn fill(role: Role) -> &'static str {
    match role {
        Role::Target => "#ffd166",
        Role::Gathered => "#b7e4c7",
        Role::Needed => "#bde0fe",
        Role::Whole | Role::Related => "#e2d4f7",
        Role::Empty | Role::Out => "#eeeeee",
    }
}
