import {
  Activity,
  Archive,
  CircleAlert,
  Compass,
  Hourglass,
  type LucideIcon,
  RefreshCw,
  Search,
  ShieldCheck,
  Workflow,
} from 'lucide-preact';
import type { FunctionComponent, JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Status } from '../../operator/index.js';
import type { Job } from '../protocol.js';
import type { Action } from './actions/catalog.js';
import { ConfirmDialog, Propose, READ_ONLY } from './actions/confirm.js';
import { RunDialog } from './actions/run.js';
import { address, here, navigate, useParams, usePathname } from './address.js';
import { type Amount, amountOf, amountText, together } from './amount.js';
import { Badge, Button, Facts, ScreenHeading } from './components/basics.js';
import { Empty, FaultNotice, Loading, Notice } from './components/states.js';
import { refresh, useAbout, useOverview } from './queries.js';
import { ChecksScreen } from './screens/checks.js';
import { EventScreen } from './screens/event.js';
import { FailuresScreen } from './screens/failures.js';
import { HistoryScreen } from './screens/history.js';
import { OverviewScreen } from './screens/overview.js';
import { SagaScreen } from './screens/saga.js';
import { SagasScreen } from './screens/sagas.js';
import type { ScreenProps } from './screens/screen.js';
import { SearchScreen } from './screens/search.js';
import { WaitingScreen } from './screens/waiting.js';
import { ThemeButton } from './theme.js';

interface Route {
  readonly Screen: FunctionComponent<ScreenProps>;
  /** Absent for a screen that only links lead to. */
  readonly menu?: readonly [label: string, icon: LucideIcon];
  /** The entry of the menu that such a screen belongs to. */
  readonly under?: string;
  /** How much there needs a person. */
  count?(status: Status): Amount;
}

const ROUTES: Readonly<Record<string, Route>> = {
  '/': { Screen: OverviewScreen, menu: ['Overview', Activity] },
  '/failures': {
    Screen: FailuresScreen,
    menu: ['Failures', CircleAlert],
    count: ({ subscriptions }) => amountOf(subscriptions, (each) => each.failed),
  },
  '/waiting': {
    Screen: WaitingScreen,
    menu: ['Waiting', Hourglass],
    count: ({ outboxes, subscriptions }) =>
      together(
        amountOf(outboxes, (each) => each.parked),
        amountOf(subscriptions, (each) => (each.held ?? 0) + (each.unknownEffects ?? 0)),
      ),
  },
  '/sagas': { Screen: SagasScreen, menu: ['Sagas', Workflow] },
  '/search': { Screen: SearchScreen, menu: ['Search', Search] },
  '/history': { Screen: HistoryScreen, menu: ['History', Archive] },
  '/checks': { Screen: ChecksScreen, menu: ['Checks', ShieldCheck] },
  '/event': { Screen: EventScreen },
  '/saga': { Screen: SagaScreen, under: '/sagas' },
};

function NoSuchScreen(): JSX.Element {
  return (
    <>
      <ScreenHeading title="No such page" />
      <Empty icon={Compass} title="The console has nothing at this address">
        Go to the <a href="/">overview</a>.
      </Empty>
    </>
  );
}

function Menu({ path, status }: { path: string; status?: Status }): JSX.Element {
  return (
    <nav aria-label="Screens">
      {Object.entries(ROUTES).map(([to, { menu, count }]) => {
        if (!menu) return null;
        const [label, Icon] = menu;
        const waiting = status && count?.(status);
        return (
          <a key={to} href={to} aria-current={to === path ? 'page' : to === ROUTES[path]?.under || undefined}>
            <Icon />
            {label}
            {waiting?.count ? <span class="count">{amountText(waiting)}</span> : null}
          </a>
        );
      })}
    </nav>
  );
}

function SearchBox({ text = '' }: { text?: string }): JSX.Element {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const focusOnSlash = (event: KeyboardEvent): void => {
      if (event.key !== '/' || (event.target as Element).closest('input, textarea, select, dialog')) return;
      event.preventDefault();
      input.current?.focus();
      input.current?.select();
    };
    addEventListener('keydown', focusOnSlash);
    return () => removeEventListener('keydown', focusOnSlash);
  }, []);
  useEffect(() => void Object.assign(input.current ?? {}, { value: text }), [text]);
  const submit = (event: Event): void => {
    event.preventDefault();
    navigate(address('/search', { q: input.current?.value.trim() }));
  };
  return (
    <search>
      <form onSubmit={submit}>
        <Search />
        <input
          ref={input}
          type="search"
          aria-label="Search"
          placeholder="Event id, workflow, aggregate or saga key"
          spellcheck={false}
        />
        <kbd aria-hidden>/</kbd>
      </form>
    </search>
  );
}

function Deployment({ about: { topology, allowChanges, local } }: ScreenProps): JSX.Element {
  const { accounts, regions, stacks } = topology;
  return (
    <div class="deployment">
      <Facts
        of={{
          Account: accounts.join(', '),
          Region: regions.join(', '),
          [stacks.length > 1 ? 'Stacks' : 'Stack']: stacks.join(', '),
        }}
      />
      {local && <Badge tone="info">Local</Badge>}
      {allowChanges && !local && <Badge tone="warn">Changes allowed</Badge>}
      {!allowChanges && (
        <span title={READ_ONLY}>
          <Badge>Read-only</Badge>
        </span>
      )}
    </div>
  );
}

function RefreshButton(): JSX.Element {
  const [busy, setBusy] = useState(false);
  const run = (): void => {
    setBusy(true);
    refresh().then(() => setBusy(false));
  };
  return <Button look="quiet" icon={RefreshCw} aria-label="Refresh" title="Refresh" aria-busy={busy} onClick={run} />;
}

function RunningNotice({ job }: { job: Job }): JSX.Element {
  const show = (
    <a class="button plain" href={here({ run: job.id })}>
      Show progress
    </a>
  );
  return (
    <Notice tone="info" action={show}>
      Running: {job.title ?? job.operation}
    </Notice>
  );
}

export function Shell(): JSX.Element {
  const path = usePathname();
  const { run, q, id, group } = useParams();
  const about = useAbout({ poll: true });
  const overview = useOverview({ poll: true });
  const [action, propose] = useState<Action>();
  const main = useRef<HTMLElement>(null);
  const view = JSON.stringify([path, q, id, group]);
  const firstView = useRef(view);
  useEffect(() => {
    if (view === firstView.current) return;
    firstView.current = '';
    // As a page load would, so that the keyboard and a screen reader start at the new screen.
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [view]);
  const running = overview.data?.running.length ?? 0;
  const wasRunning = useRef(0);
  useEffect(() => {
    // A change has ended out of sight. One whose dialog is open refreshes the screen when that closes.
    if (running < wasRunning.current && !run) refresh();
    wasRunning.current = running;
  }, [running]);
  const Screen = ROUTES[path]?.Screen ?? NoSuchScreen;
  const error = about.error ?? overview.error;
  return (
    <Propose.Provider value={propose}>
      <aside class="sidebar" aria-label="Menu">
        <div>
          <a class="skip" href="#main">
            Skip to the content
          </a>
          <div class="brand">
            <img src="/icon.svg" alt="" width={26} height={26} />
            Outbox <span class="muted">console</span>
          </div>
          <Menu path={path} status={overview.data?.status} />
        </div>
      </aside>
      <header class="topbar">
        <SearchBox text={q} />
        {about.data && <Deployment about={about.data} />}
        <div class="tools">
          <RefreshButton />
          <ThemeButton />
        </div>
      </header>
      <main id="main" ref={main} tabIndex={-1}>
        {!about.data && <h1 class="unseen">Outbox console</h1>}
        {error && <FaultNotice fault={error.fault} whole />}
        {overview.data?.running.map((job) => job.id !== run && <RunningNotice key={job.id} job={job} />)}
        {about.data ? <Screen key={view} about={about.data} /> : !error && <Loading what="the stacks" />}
        {action && <ConfirmDialog action={action} onClose={() => propose(undefined)} />}
        {run && <RunDialog key={run} id={run} />}
      </main>
    </Propose.Provider>
  );
}
