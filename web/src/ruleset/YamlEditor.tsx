import { autocompletion } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { yaml } from "@codemirror/lang-yaml";
import { bracketMatching, HighlightStyle, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { type Diagnostic, lintGutter, lintKeymap, setDiagnostics } from "@codemirror/lint";
import type { Text } from "@codemirror/state";
import {
  EditorView,
  highlightActiveLine,
  highlightSpecialChars,
  keymap,
  lineNumbers,
  placeholder,
} from "@codemirror/view";
import { tags } from "@lezer/highlight";
import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { JsonSchema, Problem, Table } from "../types";
import { complete } from "./complete";

const colours = HighlightStyle.define([
  { tag: tags.definition(tags.propertyName), color: "var(--accent)" },
  { tag: tags.string, color: "var(--good)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
  { tag: [tags.labelName, tags.typeName], color: "var(--needed)" },
  { tag: [tags.separator, tags.punctuation, tags.bracket], color: "var(--muted)" },
]);

const theme = EditorView.theme({
  "&": { height: "100%", fontSize: "13px" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.65" },
  ".cm-content": { padding: "12px 0", caretColor: "var(--ink)" },
  ".cm-gutters": { background: "var(--surface)", color: "var(--muted)", border: "none", paddingLeft: "8px" },
  ".cm-activeLine": { background: "transparent" },
  "&.cm-focused .cm-activeLine": { background: "var(--hover)" },
  ".cm-placeholder": { color: "var(--muted)" },
  ".cm-panels": { background: "var(--surface)", color: "var(--ink)" },
  ".cm-tooltip": {
    background: "var(--surface)",
    border: "1px solid var(--line)",
    borderRadius: "6px",
    boxShadow: "var(--shadow)",
  },
  ".cm-tooltip.cm-tooltip-autocomplete > ul": { fontFamily: "var(--mono)", padding: "4px" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul > li": { padding: "3px 8px", borderRadius: "4px" },
  ".cm-tooltip-autocomplete ul li[aria-selected]": { background: "var(--chosen)", color: "var(--ink)" },
  ".cm-completionDetail": { color: "var(--muted)", fontStyle: "normal" },
  ".cm-completionMatchedText": { textDecoration: "none", fontWeight: "700" },
  // The usual marks are data: images, which the content security policy forbids.
  ".cm-lintRange-error": {
    backgroundImage: "none",
    textDecoration: "underline wavy var(--bad)",
    textUnderlineOffset: "3px",
  },
  ".cm-lint-marker-error": {
    content: "normal",
    background: "var(--bad)",
    borderRadius: "50%",
    width: "8px",
    height: "8px",
    marginTop: "4px",
  },
  ".cm-lintPoint-error:after": { borderBottomColor: "var(--bad)" },
});

/** Left to itself, Chromium gives such text an inline style, which the policy reports. */
const typeOverSelection = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    if (inputType !== "insertText" || data === null || view.state.selection.main.empty) return false;
    view.dispatch(view.state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
    return true;
  },
});

function diagnostics(doc: Text, problem: Problem | undefined): Diagnostic[] {
  if (!problem?.location) return [];
  const line = doc.line(Math.min(problem.location.line, doc.lines));
  // The server counts characters, and the editor UTF-16 units.
  const offset = (column: number): number =>
    line.from +
    Array.from(line.text)
      .slice(0, column - 1)
      .join("").length;
  const message = [problem.message, problem.hint].filter(Boolean).join("\n");
  return [
    { from: offset(problem.location.column), to: offset(problem.location.end_column), severity: "error", message },
  ];
}

interface Props {
  text: string;
  onChange: (text: string) => void;
  problem: Problem | undefined;
  schema: JsonSchema;
  tables: Table[];
}

export function YamlEditor(props: Props): JSX.Element {
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const latest = useRef(props);
  latest.current = props;

  useLayoutEffect(() => {
    // In a shadow root the editor's styles are constructed sheets, so the policy need not allow inline ones.
    const root = host.current?.attachShadow({ mode: "open" });
    view.current = new EditorView({
      root,
      parent: root,
      doc: latest.current.text,
      extensions: [
        [lineNumbers(), lintGutter(), highlightActiveLine(), highlightSpecialChars(), bracketMatching(), history()],
        [yaml(), indentUnit.of("  "), syntaxHighlighting(colours), theme],
        keymap.of([...defaultKeymap, ...historyKeymap, ...lintKeymap]),
        placeholder(
          "Write a ruleset, or paste a config of Condenser, TDK, DataMasque, Neosync or Tonic. Ctrl-Space completes.",
        ),
        autocompletion({
          icons: false,
          override: [(context) => complete(context, latest.current.schema, latest.current.tables)],
        }),
        typeOverSelection,
        EditorView.contentAttributes.of({ "aria-label": "Ruleset as YAML" }),
        EditorView.updateListener.of(({ docChanged, state, transactions }) => {
          if (docChanged && !transactions.some((it) => it.isUserEvent("outside")))
            latest.current.onChange(state.doc.toString());
        }),
      ],
    });
    return () => view.current?.destroy();
  }, []);

  useLayoutEffect(() => {
    const doc = view.current?.state.doc;
    if (doc && doc.toString() !== props.text) {
      view.current?.dispatch({ changes: { from: 0, to: doc.length, insert: props.text }, userEvent: "outside" });
    }
  }, [props.text]);

  useLayoutEffect(() => {
    view.current?.dispatch(setDiagnostics(view.current.state, diagnostics(view.current.state.doc, props.problem)));
  }, [props.problem]);

  return <div ref={host} class="editor" />;
}
