import '../shared/peers.js';

import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join, sep } from 'node:path';
import { zipSync } from 'fflate';
import { OutboxError } from '../../base/errors.js';
import type { Subscription } from '../../events/subscription.js';
import type { Template } from './link.js';
import { misconfigured, type TemplateConfig } from './props.js';
import { GENERATED, type Synthesis, synthesize } from './synthesize.js';
import { BUNDLE_NAME } from './synthesizer.js';

export interface TemplateReport {
  readonly files: string[];
  /** What each template takes and gives, as descriptions by name. */
  readonly templates: {
    file: string;
    fitsInline: boolean;
    parameters: Record<string, string>;
    outputs: Record<string, string>;
  }[];
  readonly warnings: readonly string[];
}

/** The same bytes each time, and readable by Lambda's user. */
const ZIP_ENTRY = { mtime: new Date(2000, 0), os: 3, attrs: 0o100644 * 2 ** 16 };

/** What CloudFormation takes in a request, and from S3. */
const INLINE_BYTES = 51_200;
const MAX_BYTES = 1_000_000;

/** Indented, for a diff that can be read, unless only the compact form fits. */
function textOf(template: Template, file: string): string {
  const forms = [2, 0].map((indent) => `${JSON.stringify(template, undefined, indent)}\n`);
  const text = forms.find((form) => Buffer.byteLength(form) <= MAX_BYTES);
  if (text) return text;
  throw misconfigured(
    `${file} would be over CloudFormation's limit of 1 MB. Split the subscriptions between two modules.`,
  );
}

function zipFolder(folder: string): Uint8Array {
  const names = readdirSync(folder, { recursive: true, encoding: 'utf8' }).sort();
  const files = names.filter((name) => statSync(join(folder, name)).isFile());
  const entries = files.map((name) => [name.replaceAll(sep, '/'), readFileSync(join(folder, name))]);
  return zipSync(Object.fromEntries(entries), ZIP_ENTRY);
}

function descriptions(section: Template['Parameters'] | Template['Outputs'] = {}): Record<string, string> {
  const forUsers = Object.entries(section).filter(([name]) => !/Descriptor([0-9A-F]{8})?$/.test(name));
  return Object.fromEntries(forUsers.map(([name, { Description = '' }]) => [name, Description]));
}

function writeFiles({ outbox, consumers, bundles, warnings }: Synthesis, folder: string): TemplateReport {
  const wanted = Object.entries({ outbox, consumers }).map(([name, template]) => {
    const file = join(folder, `${name}.json`);
    return { file, template, text: template ? textOf(template, file) : '' };
  });
  for (const { file } of wanted) {
    if (existsSync(file) && !readFileSync(file, 'utf8').includes(GENERATED)) {
      const message = `${file} was not written by outbox template, and would be lost. Name another folder with --out.`;
      throw new OutboxError('INVALID_ARGUMENT', message);
    }
  }
  mkdirSync(folder, { recursive: true });
  for (const name of readdirSync(folder)) if (BUNDLE_NAME.test(name)) rmSync(join(folder, name));
  const report: TemplateReport = { files: [], templates: [], warnings };
  for (const { file, template, text } of wanted) {
    rmSync(file, { force: true });
    if (!template) continue;
    writeFileSync(file, text);
    report.files.push(file);
    report.templates.push({
      file,
      fitsInline: Buffer.byteLength(text) <= INLINE_BYTES,
      parameters: descriptions(template.Parameters),
      outputs: descriptions(template.Outputs),
    });
  }
  for (const [name, source] of bundles) {
    writeFileSync(join(folder, name), zipFolder(source));
    report.files.push(join(folder, name));
  }
  return report;
}

/** Writes the templates and their functions' code. It changes nothing unless they synthesize. */
export function writeTemplates(
  subscriptions: readonly Subscription[],
  config: unknown,
  folder: string,
): TemplateReport {
  const scratch = mkdtempSync(join(tmpdir(), 'outbox-template-'));
  try {
    return writeFiles(synthesize(subscriptions, config as TemplateConfig, scratch), folder);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
