import { CircleAlert, CircleCheck, Info, type LucideIcon, TriangleAlert } from 'lucide-preact';
import type { ComponentChildren, JSX } from 'preact';
import type { Omission } from '../../../operator/index.js';
import type { Fault } from '../../protocol.js';
import { adviceText } from '../advice.js';
import { type Query, refresh, useOverview } from '../queries.js';
import { Button, type Children, type Tone } from './basics.js';

const ICONS: Record<Tone, LucideIcon> = {
  neutral: Info,
  info: Info,
  good: CircleCheck,
  warn: TriangleAlert,
  bad: CircleAlert,
};

interface NoticeProps extends Children {
  readonly tone: Tone;
  readonly title?: string;
  readonly action?: ComponentChildren;
  /** It is the first thing that its screen says. */
  readonly lead?: boolean;
}

export function Notice({ tone, title, action, lead, children }: NoticeProps): JSX.Element {
  const Icon = ICONS[tone];
  return (
    <div class={`notice ${tone}${lead ? ' leading' : ''}`} role={tone === 'bad' ? 'alert' : 'status'}>
      <Icon />
      <div>
        {title && <strong>{title}</strong>}
        <div>{children}</div>
      </div>
      {action}
    </div>
  );
}

const SIGN_IN =
  'Sign in again, as with aws sso login, then try again. If your keys are in variables or a credentials file, renew them and start outbox console again.';

/** A title and the next step, by the code of a fault or of its advice. */
const REMEDIES: Readonly<Record<string, readonly [title: string, next: string]>> = {
  SERVER_STOPPED: [
    'The console has stopped',
    'Run outbox console again, or the command that served it, and open the new address that it prints.',
  ],
  BAD_TOKEN: ['This tab is not signed in to the console', ''],
  AWAITS_RECOVERY: ['Nothing was changed', ''],
  READ_ONLY: ['Nothing was changed', ''],
  NOT_FOUND: ['Not found', ''],
  NO_SUCH_JOB: ['Not found', ''],
  'credentials-refused': ['Your AWS credentials have expired, or are not valid', SIGN_IN],
  'no-credentials': ['You are not signed in to AWS', SIGN_IN],
  'access-denied': ['AWS denied a call', 'To only look, grantInspect is enough.'],
  unreachable: ['AWS cannot be reached', ''],
  'resource-missing': ['A resource is gone', 'After a deploy, start outbox console again.'],
};

interface FaultProps {
  readonly fault: Fault;
  /** Offer to read again. Not for a change, or for a check that runs only when asked. */
  readonly retry?: boolean;
  /** It is the notice for the whole console. */
  readonly whole?: boolean;
}

export function FaultNotice({ fault, retry = true, whole }: FaultProps): JSX.Element {
  const general = useOverview().error?.fault;
  if (retry && !whole && general?.message === fault.message)
    return <p class="unread muted">This could not be read either.</p>;
  const { code, advice, message, hint } = fault;
  const [title, next] = REMEDIES[advice?.code ?? ''] ?? REMEDIES[code] ?? ['That did not work', ''];
  const fact = next === SIGN_IN ? '' : (advice && adviceText({ advice, detail: message, hint })) || message;
  return (
    <Notice tone="bad" title={title} action={retry && <Button onClick={refresh}>Try again</Button>}>
      {fact} {next}
    </Notice>
  );
}

export const isIncomplete = (omissions: readonly Omission[] = []): boolean =>
  omissions.some((each) => each.needsAttention);

/** A line for each statement, with all the places that it is true of. */
export function OmissionLines({ list }: { list: readonly Omission[] }): JSX.Element {
  const places = new Map<string, Set<string | undefined>>();
  for (const each of list) places.set(adviceText(each), new Set(places.get(adviceText(each))).add(each.where));
  return (
    <>
      {[...places].map(([text, where]) => (
        <p key={text}>{[[...where].filter(Boolean).join(', '), text].filter(Boolean).join(': ')}</p>
      ))}
    </>
  );
}

/** What a result leaves out, so that it does not pass for the whole. */
export function Omissions({ list = [] }: { list?: readonly Omission[] }): JSX.Element | null {
  if (list.length === 0) return null;
  const incomplete = isIncomplete(list);
  return (
    <Notice tone={incomplete ? 'warn' : 'neutral'} title={incomplete ? 'This is not the whole picture' : undefined}>
      <OmissionLines list={list} />
    </Notice>
  );
}

export function Empty({ icon: Icon = CircleCheck, title, children }: Children & { icon?: LucideIcon; title: string }) {
  return (
    <div class="empty">
      <Icon />
      <strong>{title}</strong>
      <p class="muted">{children}</p>
    </div>
  );
}

export function Loading({ what }: { what: string }): JSX.Element {
  return (
    <div class="loading" role="status">
      <span class="muted">Reading {what}…</span>
      <i />
      <i />
      <i />
    </div>
  );
}

interface LoadedProps<Data> {
  readonly query: Pick<Query<Data>, 'data' | 'error'>;
  readonly what: string;
  children(data: Data): ComponentChildren;
}

/** What was read before stays in view, under the error that says why it is not current. */
export function Loaded<Data>({ query: { data, error }, what, children }: LoadedProps<Data>): JSX.Element {
  return (
    <>
      {error && <FaultNotice fault={error.fault} />}
      {data === undefined ? !error && <Loading what={what} /> : children(data)}
    </>
  );
}
