import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { OutboxError } from '../base/errors.js';
import { externalFor, isExternal, isFromBus } from '../events/arrivals.js';
import { type EventDefinition, lineage } from '../events/definition.js';
import { readEnvelope } from '../events/envelope.js';
import { withoutFields } from '../events/erased.js';
import { decodePayload } from '../events/payload.js';
import { compareSchemas } from './compatibility.js';
import { contractName } from './definitions.js';
import { filesUnder, fixturesFolder, readJson, schemaFiles, schemaPath, sourceFolder, writeJson } from './files.js';
import { jsonSchemaOf, type Schema } from './json-schema.js';
import { comparePersonal, PERSONAL } from './personal.js';
import { type ContractsReport, EXPORT, problemOf, unguarded } from './report.js';
import { checkSubscriptions, exportSubscriptions, type Subscribers } from './subscriptions.js';

const FIX = 'Undo that, and make the change in a new schemaVersion.';

/** Hands over a schema that is new or compatible, with the allowed changes that its file lacks. */
type Accept = (accepted: { name: string; path: string; schema: object; unexported: string[] }) => void;

function review(
  definition: EventDefinition,
  path: string,
  force: boolean,
  report: ContractsReport,
  accept: Accept,
): void {
  const name = contractName(definition);
  const published = !force && existsSync(path) ? readJson(path, 'Restore it from version control.') : undefined;
  const current = jsonSchemaOf(definition);
  if ('why' in current) {
    (published ? report.problems : report.warnings).push(
      `${name} has no JSON Schema, so only fixtures can check it: ${current.why}.`,
    );
    return;
  }
  if (current.opaque.length > 0) {
    report.warnings.push(
      `${name} has rules that JSON Schema cannot describe (${current.opaque.join(', ')}). ` +
        'Only fixtures can check a change inside one.',
    );
  }
  const { [PERSONAL]: recorded, ...before } = (published ?? current.schema) as Schema;
  const { breaking, allowed } = compareSchemas(before, current.schema);
  const personal = comparePersonal(published ? recorded : definition.personal, definition.personal, current.schema);
  const problems = [...breaking.map((change) => `${change}. ${FIX}`), ...personal.problems];
  report.problems.push(...problems.map((problem) => `${name}: ${problem}`));
  const schema = { ...current.schema, ...(definition.personal && { [PERSONAL]: definition.personal.toSorted() }) };
  if (problems.length === 0) accept({ name, path, schema, unexported: [...allowed, ...personal.added] });
}

/** Compares each definition with its published file. An external event has none: its schema is not ours to publish. */
function reviewAll(
  definitions: readonly EventDefinition[],
  directory: string,
  force: boolean,
  report: ContractsReport,
  accept: Accept,
): void {
  for (const definition of definitions.filter((each) => !isExternal(each))) {
    try {
      review(definition, schemaPath(directory, definition), force, report, accept);
    } catch (error) {
      report.problems.push(problemOf(error));
    }
  }
}

/** Writes each version's JSON Schema, and records subscriptions. It does not overwrite either with an incompatible change, unless forced. */
export function exportContracts(
  definitions: readonly EventDefinition[],
  directory: string,
  force = false,
  subscribers?: Subscribers,
): ContractsReport {
  const report: ContractsReport = { files: [], problems: [], warnings: [] };
  reviewAll(definitions, directory, force, report, ({ path, schema }) => {
    writeJson(path, schema);
    report.files.push(path);
  });
  if (subscribers) exportSubscriptions(subscribers, directory, force, report);
  return report;
}

/** Reads a fixture as a consumer would: under its own version, and upcast to each later one. */
async function readFixture(path: string, definitions: readonly EventDefinition[]): Promise<void> {
  const file = readJson(path, 'Save one event in it.');
  const wrapped = isFromBus(file) && externalFor(definitions, file.source, file['detail-type'])?.external.wrap(file);
  const { source, eventType, schemaVersion, data } = wrapped || readEnvelope(file.detail ?? file);
  const ofType = definitions.filter((definition) => definition.source === source && definition.type === eventType);
  const routes = ofType.map(lineage).flatMap((versions) => {
    const start = versions.findIndex((version) => version.schemaVersion === schemaVersion);
    return start < 0 ? [] : [versions.slice(start)];
  });
  if (routes.length === 0) {
    throw new OutboxError(
      'UNKNOWN_VERSION',
      `nothing defines ${contractName({ source, type: eventType, schemaVersion })}. Keep its definition.`,
    );
  }
  for (const versions of routes) {
    await decodePayload(versions, structuredClone(data));
    const personal = versions[0]?.personal;
    if (personal) await decodePayload(versions, withoutFields(structuredClone(data), personal), 'data (redacted)');
  }
}

async function checkFixtures(
  folder: string,
  definitions: readonly EventDefinition[],
  report: ContractsReport,
): Promise<void> {
  for (const path of filesUnder(folder)) {
    if (!/\.json$/i.test(path)) {
      report.warnings.push(`${path} was not checked. A fixture is one event, in a file that ends in .json.`);
      continue;
    }
    try {
      await readFixture(path, definitions);
      report.files.push(path);
    } catch (error) {
      const problem = problemOf(error);
      report.problems.push(problem.startsWith(path) ? problem : `${path} no longer reads: ${problem}`);
    }
  }
}

/** Checks the definitions against their published schemas and fixtures. It writes nothing. */
export async function checkContracts(
  definitions: readonly EventDefinition[],
  directory: string,
  subscribers?: Subscribers,
): Promise<ContractsReport> {
  const report: ContractsReport = { files: [], problems: [], warnings: [] };
  const { files, problems, warnings } = report;
  reviewAll(definitions, directory, false, report, ({ name, path, unexported }) => {
    if (existsSync(path)) files.push(path);
    else warnings.push(`${path} does not exist, so nothing guards that version. ${EXPORT}`);
    for (const change of unexported) warnings.push(unguarded(`${name}: ${change}`));
  });

  const sources = [...new Set(definitions.map((definition) => definition.source))];
  for (const source of sources) await checkFixtures(fixturesFolder(directory, source), definitions, report);

  const defined = new Set(definitions.map((definition) => schemaPath(directory, definition)));
  const folders = sources.map((source) => sourceFolder(directory, source));
  const others = new Set<string>();
  for (const path of schemaFiles(directory).filter((file) => !defined.has(file))) {
    if (folders.includes(dirname(path))) {
      problems.push(
        `${path} is published, but no longer defined. Keep its definition, or delete the file once no such event can arrive.`,
      );
    } else others.add(dirname(path));
  }
  // Several modules can share a folder, so another source is no failure. But it may be one that was renamed.
  for (const folder of others)
    warnings.push(`${folder} was not checked, since this module has no event of that source.`);

  if (subscribers) checkSubscriptions(subscribers, directory, report);
  if (files.length + problems.length === 0) {
    problems.push(`${directory} has no schema or fixture of these events, so nothing was checked. ${EXPORT}`);
  }
  return report;
}
