import {
  Activity,
  Archive,
  CircleAlert,
  Compass,
  Hourglass,
  Inbox,
  type LucideIcon,
  Search,
  ShieldCheck,
  Workflow,
} from 'lucide-preact';
import type { FunctionComponent, JSX } from 'preact';
import type { Status } from '../../operator/index.js';
import { ScreenHeading } from './components/basics.js';
import { Empty } from './components/states.js';
import { ChecksScreen } from './screens/checks.js';
import { ConsumersScreen } from './screens/consumers.js';
import { DeadLetters } from './screens/dead-letters.js';
import { Effects } from './screens/effects.js';
import { EventScreen } from './screens/event.js';
import { FailuresScreen } from './screens/failures.js';
import { type Family, MOVES_BY_ITSELF, NEEDS_YOU, startOf, totalOf } from './screens/families.js';
import { Held } from './screens/held.js';
import { HistoryScreen } from './screens/history.js';
import { Parked, Pending, Scheduled, Schedules } from './screens/outbox-lists.js';
import { OverviewScreen } from './screens/overview.js';
import { SagaScreen } from './screens/saga.js';
import { SagasScreen } from './screens/sagas.js';
import { CountBadge, FamilyHeading, type ScreenProps } from './screens/screen.js';
import { SearchScreen } from './screens/search.js';
import { Jobs, Waiting } from './screens/waiting.js';

type Screen = FunctionComponent<ScreenProps>;

function listOf(family: Family, List: FunctionComponent): Screen {
  return ({ about }) => (
    <>
      <FamilyHeading about={about} family={family} />
      <List />
    </>
  );
}

const SCREENS: Readonly<Record<string, Screen>> = {
  '/': OverviewScreen,
  '/failures': FailuresScreen,
  '/parked': listOf(NEEDS_YOU, Parked),
  '/effects': listOf(NEEDS_YOU, Effects),
  '/dead-letters': listOf(NEEDS_YOU, DeadLetters),
  '/waiting': listOf(MOVES_BY_ITSELF, Waiting),
  '/held': listOf(MOVES_BY_ITSELF, Held),
  '/pending': listOf(MOVES_BY_ITSELF, Pending),
  '/scheduled': listOf(MOVES_BY_ITSELF, Scheduled),
  '/jobs': listOf(MOVES_BY_ITSELF, Jobs),
  '/schedules': listOf(MOVES_BY_ITSELF, Schedules),
  '/consumers': ConsumersScreen,
  '/sagas': SagasScreen,
  '/saga': SagaScreen,
  '/search': SearchScreen,
  '/event': EventScreen,
  '/history': HistoryScreen,
  '/checks': ChecksScreen,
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

export const screenAt = (path: string): Screen => SCREENS[path] ?? NoSuchScreen;

interface Entry {
  readonly label: string;
  readonly icon: LucideIcon;
  /** Where it leads, and then the other screens that belong to it. */
  readonly paths: readonly string[];
  readonly family?: Family;
}

function entryOf(family: Family, icon: LucideIcon): Entry {
  return { label: family.label, icon, paths: family.lists.map(({ path }) => path), family };
}

const MENU: readonly Entry[] = [
  { label: 'Overview', icon: Activity, paths: ['/'] },
  entryOf(NEEDS_YOU, CircleAlert),
  entryOf(MOVES_BY_ITSELF, Hourglass),
  { label: 'Consumers', icon: Inbox, paths: ['/consumers'] },
  { label: 'Sagas', icon: Workflow, paths: ['/sagas', '/saga'] },
  { label: 'Search', icon: Search, paths: ['/search'] },
  { label: 'History', icon: Archive, paths: ['/history'] },
  { label: 'Checks', icon: ShieldCheck, paths: ['/checks'] },
];

export function Menu({ path, status }: { path: string; status?: Status }): JSX.Element {
  return (
    <nav aria-label="Screens">
      {MENU.map(({ label, icon: Icon, paths, family }) => {
        const to = family ? startOf(family, status) : paths[0];
        return (
          <a key={label} href={to} aria-current={to === path ? 'page' : paths.includes(path) || undefined}>
            <Icon />
            {label}
            {family?.urgent && status && <CountBadge amount={totalOf(family, status)} urgent />}
          </a>
        );
      })}
    </nav>
  );
}
