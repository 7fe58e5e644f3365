import type { ComponentChildren, JSX } from "preact";
import { useId, useState } from "preact/hooks";
import { Icon, type IconName } from "./Icon";

export function classes(...names: (string | false | undefined)[]): string {
  return names.filter(Boolean).join(" ");
}

interface ButtonProps {
  kind?: "primary" | "danger" | "quiet";
  icon?: IconName;
  /** What is read out, where the button shows only an icon or too few words. */
  label?: string;
  busy?: boolean;
  disabled?: boolean;
  submit?: boolean;
  onClick?: () => void;
  children?: ComponentChildren;
}

export function Button({ kind, icon, label, busy, disabled, submit, onClick, children }: ButtonProps): JSX.Element {
  return (
    <button
      type={submit ? "submit" : "button"}
      class={classes("button", kind, !children && "square")}
      aria-label={label}
      title={children ? undefined : label}
      aria-busy={busy}
      disabled={disabled}
      onClick={onClick}
    >
      {busy ? <span class="spinner" /> : icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

interface FieldProps {
  label: string;
  help?: ComponentChildren;
  children: (ids: { id: string; "aria-describedby": string }) => ComponentChildren;
}

function Field({ label, help, children }: FieldProps): JSX.Element {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({ id, "aria-describedby": `${id}-help` })}
      {help && <small id={`${id}-help`}>{help}</small>}
    </div>
  );
}

interface TextProps {
  label: string;
  value: string;
  onInput: (value: string) => void;
  help?: ComponentChildren;
  placeholder?: string;
  code?: boolean;
  secret?: boolean;
  required?: boolean;
  autofocus?: boolean;
  suggestions?: string[];
}

/** While it has the focus it shows what was typed, so the owner may tidy or refuse the value. */
export function TextField({ label, value, onInput, help, code, secret, suggestions, ...rest }: TextProps): JSX.Element {
  const [typed, setTyped] = useState<string>();
  return (
    <Field label={label} help={help}>
      {(ids) => (
        <>
          <input
            {...ids}
            {...rest}
            {...(secret ? { type: "password" } : { type: "text", list: suggestions && `${ids.id}-list` })}
            class={classes(code && "code")}
            autocomplete={secret ? "new-password" : "off"}
            spellcheck={false}
            value={typed ?? value}
            onBlur={() => setTyped(undefined)}
            onInput={({ currentTarget }) => {
              setTyped(currentTarget.value);
              onInput(currentTarget.value);
            }}
          />
          {suggestions && (
            <datalist id={`${ids.id}-list`}>
              {suggestions.map((text) => (
                <option key={text} value={text} />
              ))}
            </datalist>
          )}
        </>
      )}
    </Field>
  );
}

export type Choices<T> = readonly (readonly [value: T, text: string, help?: string])[];

interface ChoiceProps<T> {
  label: string;
  value: T;
  choices: Choices<T>;
  onChange: (value: T) => void;
}

export function Select<T>({ label, value, choices, onChange, id }: ChoiceProps<T> & { id?: string }): JSX.Element {
  const chosen = choices.findIndex(([choice]) => choice === value);
  return (
    <select
      id={id}
      aria-label={id ? undefined : label}
      class={classes(!value && "unset")}
      value={chosen}
      onChange={({ currentTarget }) => {
        const choice = choices[Number(currentTarget.value)];
        if (choice) onChange(choice[0]);
      }}
    >
      {chosen < 0 && (
        <option value={-1} disabled>
          Choose…
        </option>
      )}
      {choices.map(([, text, help], index) => (
        <option key={index} value={index} title={help}>
          {text}
        </option>
      ))}
    </select>
  );
}

export function SelectField<T>(props: ChoiceProps<T>): JSX.Element {
  const help = props.choices.find(([choice]) => choice === props.value)?.[2];
  return (
    <Field label={props.label} help={help}>
      {({ id }) => <Select {...props} id={id} />}
    </Field>
  );
}

/** Radio buttons: side by side, or `stacked` with each one's help. */
export function Radios<T>({
  label,
  value,
  choices,
  onChange,
  stacked,
}: ChoiceProps<T> & { stacked?: boolean }): JSX.Element {
  const name = useId();
  return (
    <div role="radiogroup" aria-label={label} class={stacked ? "stacked" : "segments"}>
      {choices.map(([choice, text, help]) => (
        <label key={text} class={classes(stacked && "choice")}>
          <input type="radio" name={name} checked={choice === value} onChange={() => onChange(choice)} />
          <span>
            {text}
            {stacked && help && <small>{help}</small>}
          </span>
        </label>
      ))}
    </div>
  );
}

interface CheckboxProps {
  label: string;
  help?: ComponentChildren;
  checked: boolean;
  onChange: (checked: boolean) => void;
}

export function Checkbox({ label, help, checked, onChange }: CheckboxProps): JSX.Element {
  return (
    <label class="choice">
      <input type="checkbox" checked={checked} onChange={({ currentTarget }) => onChange(currentTarget.checked)} />
      <span>
        {label}
        {help && <small>{help}</small>}
      </span>
    </label>
  );
}

interface SearchProps {
  value: string;
  onInput: (value: string) => void;
  onEnter?: () => void;
}

export function Search({ value, onInput, onEnter }: SearchProps): JSX.Element {
  return (
    <label class="search">
      <Icon name="search" />
      <input
        type="search"
        aria-label="Find a table"
        placeholder="Find a table"
        spellcheck={false}
        value={value}
        onInput={({ currentTarget }) => onInput(currentTarget.value)}
        onKeyDown={({ key }) => {
          if (key === "Enter") onEnter?.();
        }}
      />
    </label>
  );
}

/** For a list of buttons that is one stop for Tab: the arrow keys move within it. */
export function moveFocus(event: KeyboardEvent): void {
  const buttons = [...(event.currentTarget as HTMLElement).querySelectorAll("button")];
  const at = buttons.findIndex((button) => button === event.target);
  const next = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: buttons.length - 1 }[event.key];
  if (next === undefined) return;
  event.preventDefault();
  buttons[next]?.focus();
}
