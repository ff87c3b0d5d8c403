import type { JSX } from 'preact';
import { here, useParams } from '../address.js';
import { ScreenHeading } from '../components/basics.js';
import { AuditLog } from './audit.js';
import { Doctor } from './doctor.js';
import { type ScreenProps, Tabs } from './screen.js';
import { Verify } from './verify.js';

const VIEWS = [
  { name: 'doctor', label: 'Wiring', View: Doctor },
  { name: 'verify', label: 'Deliveries', View: Verify },
  { name: 'audit', label: 'Audit log', View: AuditLog },
] as const;

export function ChecksScreen({ about }: ScreenProps): JSX.Element {
  const { tab } = useParams();
  const shown = VIEWS.find(({ name }) => name === tab) ?? VIEWS[0];
  const tabs = VIEWS.map((each) => ({ label: each.label, address: here({ tab: each.name }), current: each === shown }));
  return (
    <>
      <ScreenHeading
        title="Checks"
        lead="Prove that the wiring works and that no event is missing, and see who changed what."
      />
      <Tabs label="Checks" tabs={tabs} />
      <shown.View about={about} />
    </>
  );
}
