import { resolve } from 'node:path';
import {
  CfnParameter,
  type FileAssetLocation,
  type FileAssetSource,
  type ISynthesisSession,
  StackSynthesizer,
  Stage,
} from 'aws-cdk-lib';
import { misconfigured } from './props.js';

/** The files in a folder that `outbox template` may remove. */
export const BUNDLE_NAME = /^outbox-[0-9a-f]{32}\.zip$/;

/** Takes functions' code from a bucket that is a parameter, where the CDK's own takes it from its bootstrap stack. */
export class ParameterSynthesizer extends StackSynthesizer {
  #place?: { readonly bucket: string; readonly prefix: string };

  /** `bundles` gets the folder of each function's code, by the name of its zip file. */
  constructor(private readonly bundles: Map<string, string>) {
    super();
  }

  addFileAsset({ sourceHash, fileName, packaging }: FileAssetSource): FileAssetLocation {
    if (!fileName || packaging !== 'zip') return this.addDockerImageAsset();
    const stack = this.boundStack;
    this.#place ??= {
      bucket: new CfnParameter(stack, 'CodeBucket', {
        description: "The bucket, in this stack's region, that has the zip files beside this template",
        minLength: 3,
      }).valueAsString,
      prefix: new CfnParameter(stack, 'CodePrefix', {
        description: 'What their keys start with',
        default: '',
        allowedPattern: '|[^/].*/|[^/]/',
        constraintDescription: 'must be empty, or a folder such as outbox/',
      }).valueAsString,
    };
    // Named by its content, so that an upgrade changes the template and a rollback finds the old code.
    const name = `outbox-${sourceHash.slice(0, 32)}.zip`;
    this.bundles.set(name, resolve(Stage.of(stack)?.outdir ?? '', fileName));
    const { bucket: bucketName, prefix } = this.#place;
    const objectKey = `${prefix}${name}`;
    const httpUrl = `https://s3.${stack.region}.${stack.urlSuffix}/${bucketName}/${objectKey}`;
    return { bucketName, objectKey, httpUrl, s3ObjectUrl: `s3://${bucketName}/${objectKey}` };
  }

  addDockerImageAsset(): never {
    throw misconfigured("The configuration adds an asset that is not a function's folder. Deploy that yourself.");
  }

  synthesize(session: ISynthesisSession): void {
    this.synthesizeTemplate(session);
    this.emitArtifact(session);
  }
}
