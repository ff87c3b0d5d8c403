import { ArrowRight, Check, Copy, type LucideIcon } from 'lucide-preact';
import type { ButtonHTMLAttributes, ComponentChildren, JSX } from 'preact';
import { useEffect, useId, useState } from 'preact/hooks';
import { exactTime, relativeTime } from '../format.js';

export type Tone = 'neutral' | 'good' | 'warn' | 'bad' | 'info';
export type Children = { readonly children?: ComponentChildren };

export function Badge({ tone = 'neutral', children }: Children & { tone?: Tone }): JSX.Element {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export interface ButtonProps extends Omit<ButtonHTMLAttributes<HTMLButtonElement>, 'icon'> {
  readonly look?: 'plain' | 'primary' | 'danger' | 'quiet';
  readonly icon?: LucideIcon;
}

export function Button({ look = 'plain', icon: Icon, children, ...rest }: ButtonProps): JSX.Element {
  return (
    <button type="button" class={`button ${look}`} {...rest}>
      {Icon && <Icon />}
      {children}
    </button>
  );
}

/** The link to where the next step is taken. */
export function Onward({ to, children }: Children & { to: string }): JSX.Element {
  return (
    <a class="onward" href={to}>
      {children} <ArrowRight />
    </a>
  );
}

/** A state that holds only for as long as its reading is current. */
export function LiveBadge({ current, tone, children }: { current: boolean; tone: Tone; children: string }) {
  return current ? <Badge tone={tone}>{children}</Badge> : <Badge>Was {children.toLowerCase()}</Badge>;
}

export function Time({ at, exact }: { at?: string; exact?: boolean }): JSX.Element | null {
  if (!at) return null;
  const [shown, other] = exact ? [exactTime, relativeTime] : [relativeTime, exactTime];
  return (
    <time dateTime={at} title={other(at)}>
      {shown(at)}
    </time>
  );
}

export function CopyButton({ text, what }: { text: string; what: string }): JSX.Element {
  const [copied, setCopied] = useState<string>();
  const done = copied === text;
  const copy = () => navigator.clipboard.writeText(text).then(() => setCopied(text));
  return (
    <Button look="quiet" icon={done ? Check : Copy} aria-label={done ? 'Copied' : `Copy ${what}`} onClick={copy} />
  );
}

/** A next step that only the command can take. */
export function CommandLine({ command }: { command: string }): JSX.Element {
  return (
    <span class="line tight">
      <code>{command}</code> <CopyButton text={command} what="the command" />
    </span>
  );
}

interface HeadingProps extends Children {
  readonly title: string;
  readonly lead?: ComponentChildren;
  readonly back?: readonly [label: string, address: string];
}

/** Names the screen and the browser's tab. Its children are the screen's actions. */
export function ScreenHeading({ title, lead, back, children }: HeadingProps): JSX.Element {
  useEffect(() => {
    document.title = `${title} · Outbox console`;
  }, [title]);
  return (
    <div class="screen-heading">
      <div>
        {back && (
          <a class="back" href={back[1]}>
            ← {back[0]}
          </a>
        )}
        <h1>{title}</h1>
        {lead && <div class="lead">{lead}</div>}
      </div>
      {children && <div class="actions">{children}</div>}
    </div>
  );
}

interface PanelProps extends Children {
  readonly title: string;
  readonly note?: ComponentChildren;
  readonly actions?: ComponentChildren;
}

export function Panel({ title, note, actions, children }: PanelProps): JSX.Element {
  const id = useId();
  return (
    <section class="panel" aria-labelledby={id}>
      <div class="panel-heading">
        <div>
          <h2 id={id}>{title}</h2>
          {note && <p class="muted">{note}</p>}
        </div>
        {actions && <div class="actions">{actions}</div>}
      </div>
      {children}
    </section>
  );
}

/** Leaves out the facts that have no value. */
export function Facts({ of, wide }: { of: Record<string, ComponentChildren>; wide?: boolean }): JSX.Element {
  const known = Object.entries(of).filter(([, value]) => value || value === 0);
  return (
    <dl class={wide ? 'facts wide' : 'facts'}>
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Choice({ name, children }: Children & { name: string }): JSX.Element {
  return (
    <label class="choice">
      <input name={name} type="checkbox" /> {children}
    </label>
  );
}

interface SelectProps {
  readonly label: string;
  readonly value?: string;
  /** The label of no choice. */
  readonly any: string;
  readonly choices: readonly (string | readonly [value: string, label: string])[];
  onChoose(value: string): void;
}

export function Select({ label, value = '', any, choices, onChoose }: SelectProps): JSX.Element {
  const pairs = choices.map((choice) => (typeof choice === 'string' ? [choice, choice] : choice));
  // An address may name a choice that has since gone, and the filter must still show it.
  const stale = value && !pairs.some(([each]) => each === value) ? [[value, value]] : [];
  return (
    <select aria-label={label} value={value} onChange={(event) => onChoose(event.currentTarget.value)}>
      {[['', any], ...pairs, ...stale].map(([each, text]) => (
        <option key={each} value={each}>
          {text}
        </option>
      ))}
    </select>
  );
}

export function ProgressBar({ label, value, total }: { label: string; value?: number; total?: number }): JSX.Element {
  // Two elements, since one that has had a value cannot become indeterminate again.
  if (!total) return <progress key="unknown" aria-label={label} />;
  return <progress key="known" aria-label={label} max={total} value={value} />;
}
