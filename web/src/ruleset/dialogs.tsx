import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { api } from "../api";
import type { Ruleset } from "../types";
import { Checkbox, TextField } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { Notice } from "../ui/feedback";

interface SettingsProps {
  ruleset: Ruleset;
  onSubmit: (settings: { name: string; secret?: string }) => Promise<void>;
  onClose: () => void;
}

export function SettingsDialog({ ruleset, onSubmit, onClose }: SettingsProps): JSX.Element {
  const [name, setName] = useState(ruleset.name);
  const [secret, setSecret] = useState("");
  const [forget, setForget] = useState(false);
  const submit = (): Promise<void> => onSubmit({ name, secret: secret || (forget ? "" : undefined) });
  return (
    <Dialog title="Name and secret" verb="Save" onSubmit={submit} onClose={onClose}>
      <TextField label="Name" required value={name} onInput={setName} />
      <TextField
        label="Secret for masks"
        secret
        value={secret}
        onInput={setSecret}
        placeholder={ruleset.has_secret && !forget ? "Stored, and kept if left blank" : ""}
        help="With a secret, a value is masked alike in every run. Without one, each run masks differently. It is never shown again."
      />
      {ruleset.has_secret && <Checkbox label="Forget the stored secret" checked={forget} onChange={setForget} />}
    </Dialog>
  );
}

interface SuggestProps {
  source: number;
  replaces: boolean;
  onSuggested: (config: string) => void;
  onClose: () => void;
}

export function SuggestDialog({ source, replaces, onSuggested, onClose }: SuggestProps): JSX.Element {
  const [size, setSize] = useState("10%");
  const [abort] = useState(() => new AbortController());
  useEffect(() => () => abort.abort(), []);
  async function suggest(): Promise<void> {
    onSuggested((await api.post<{ config: string }>(`/connections/${source}/suggest`, { size }, abort.signal)).config);
  }
  return (
    <Dialog title="Suggest a ruleset" verb="Suggest" onSubmit={suggest} onClose={onClose}>
      <p>
        Offcut reads the source, chooses targets that give this size, and proposes masks and the links that the schema
        does not declare.
      </p>
      <TextField
        label="Size"
        required
        value={size}
        onInput={setSize}
        help="A share of all rows, such as 10%, or a size, such as 500MB"
      />
      {replaces && (
        <Notice tone="warn">It takes the place of the text in the editor. Nothing is stored until you save.</Notice>
      )}
    </Dialog>
  );
}
