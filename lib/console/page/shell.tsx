import { RefreshCw, Search } from 'lucide-preact';
import type { JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Job } from '../protocol.js';
import type { Action } from './actions/catalog.js';
import { ConfirmDialog, Propose } from './actions/confirm.js';
import { RunDialog } from './actions/run.js';
import { go, here, searchAddress, useParams, usePathname, useSearch } from './address.js';
import { Badge, Button, CommandLine, Facts, Time } from './components/basics.js';
import { FaultNotice, Loading, Notice } from './components/states.js';
import { refresh, useAbout, useIsCurrent, useOverview } from './queries.js';
import { Menu, screenAt } from './routes.js';
import type { ScreenProps } from './screens/screen.js';
import { ThemeButton } from './theme.js';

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
    go(searchAddress(input.current?.value.trim()));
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
      {!allowChanges && <Badge>Read-only</Badge>}
    </div>
  );
}

/** In the top bar, which stays in view however far the page is scrolled. */
function Liveness({ current, at }: { current: boolean; at: string }): JSX.Element {
  return (
    <span class={current ? 'live' : 'live off'} role="status">
      {current ? (
        'Live'
      ) : (
        <>
          Not current: read <Time at={at} />
        </>
      )}
    </span>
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
  }, [view]);
  // A dialog belongs to the view that opened it, which Back leaves.
  const search = useSearch();
  useEffect(() => propose(undefined), [path, search]);
  const running = overview.data?.running.length ?? 0;
  const wasRunning = useRef(0);
  useEffect(() => {
    // A change has ended out of sight. One whose dialog is open refreshes the screen when that closes.
    if (running < wasRunning.current && !run) refresh();
    wasRunning.current = running;
  }, [running]);
  const Screen = screenAt(path);
  const current = useIsCurrent(overview) && !about.error;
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
          {overview.data && <Liveness current={current} at={overview.data.status.at} />}
          <RefreshButton />
          <ThemeButton />
        </div>
      </header>
      <main id="main" ref={main} tabIndex={-1} class={current ? undefined : 'stale'}>
        {!about.data && <h1 class="unseen">Outbox console</h1>}
        {error && <FaultNotice fault={error.fault} whole />}
        {overview.data && !current && !error && (
          <Notice tone="warn" title="AWS is slow to answer">
            This is how things were <Time at={overview.data.status.at} />. The console goes on asking.
          </Notice>
        )}
        {about.data?.allowChanges === false && (
          <p class="muted">
            This console only looks. To repair from here, start it again with <code>--allow-changes</code>.
          </p>
        )}
        {path !== '/' &&
          overview.data?.status.awaitingRecovery.map(({ table, kind }) => (
            <Notice
              key={table}
              tone="bad"
              title={`The ${kind} table ${table} awaits recovery`}
              action={<CommandLine command="outbox recover" />}
            >
              Until then, nothing in it moves or can be repaired, and what it shows may be out of date.
            </Notice>
          ))}
        {overview.data?.running.map((job) => job.id !== run && <RunningNotice key={job.id} job={job} />)}
        {about.data ? <Screen key={view} about={about.data} /> : !error && <Loading what="the stacks" />}
        {action && <ConfirmDialog action={action} onClose={() => propose(undefined)} />}
        {run && <RunDialog key={run} id={run} />}
      </main>
    </Propose.Provider>
  );
}
