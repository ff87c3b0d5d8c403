import { Eye, EyeOff } from 'lucide-preact';
import type { JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { capitalized } from '../format.js';
import { useQuery } from '../queries.js';
import { Button, Panel } from './basics.js';
import { Loaded } from './states.js';

interface OnRequestProps {
  readonly noun: string;
  /** What to say if there is no value. */
  readonly gone: string;
  read(): Promise<unknown>;
}

function Value({ noun, gone, read }: OnRequestProps): JSX.Element {
  // A key of its own, and no cache, so that the value is gone from the page once it is hidden.
  const key = useMemo(() => crypto.randomUUID(), []);
  const query = useQuery({ queryKey: ['on-request', key], queryFn: async () => ({ value: await read() }), gcTime: 0 });
  return (
    <Loaded query={query} what={`the ${noun}`}>
      {({ value }) =>
        value === undefined ? (
          <p class="panel-footer muted">{gone}</p>
        ) : (
          // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it.
          <section class="json" aria-label={`The ${noun} as JSON`} tabIndex={0}>
            <pre>{JSON.stringify(value, undefined, 2)}</pre>
          </section>
        )
      }
    </Loaded>
  );
}

/** For what may be personal data: the server sends it only after a click. */
export function OnRequest(props: OnRequestProps): JSX.Element {
  const [shown, setShown] = useState(false);
  const toggle = (
    <Button icon={shown ? EyeOff : Eye} onClick={() => setShown(!shown)}>
      {shown ? 'Hide' : 'Show'} {props.noun}
    </Button>
  );
  return (
    <Panel title={capitalized(props.noun)} note={!shown && 'Fetched only when you ask.'} actions={toggle}>
      {shown && <Value {...props} />}
    </Panel>
  );
}
