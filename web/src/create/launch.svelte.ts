// A launch that is being filled in, for a new session or an edit, and what the compiler last said of its kernel.

import { answer, api } from '../api/client';
import type { FileContent, Kernels, Signature } from '../api/types';
import { fitTable, noting, type Seen } from './fit';
import { isTable } from './typed';

export interface Launch {
  source?: string;
  kernel?: string;
  options?: string[];
  /** By name, or else in order. */
  args?: unknown;
  [key: string]: unknown;
}

/** The files to compile, which may be changes to a session's. */
export interface Sources {
  files: Record<string, FileContent>;
  session?: number;
}

export class LaunchDraft {
  launch = $state<Launch>({});
  device = $state('');
  compiled = $state.raw<Kernels>();
  problem = $state.raw<Error>();
  /** Counts the times that the whole launch was replaced, so that its form starts afresh. */
  generation = $state(0);
  #seen = $state.raw<Seen>({});
  /** The kernel's name in the source, which outlasts a mangled one. */
  #kernelName = $state<string>();
  /** Compiles go one at a time, and this is the last. */
  #last?: { request: string; outcome: Promise<Kernels> };
  /** What the last run was asked to compile. Its refusal says more than a compile of the same text can. */
  #submitted?: string;

  /** `sources` gives undefined while there is nothing to compile. */
  constructor(private readonly sources: () => Sources | undefined) {}

  readonly json = $derived(JSON.stringify(this.launch));
  readonly isOpenCl = $derived(/\.(cl|ocl)$/i.test(this.launch.source ?? ''));
  readonly request = $derived.by(() => {
    const sources = this.sources();
    const { source, kernel, options } = this.launch;
    return sources && JSON.stringify({ ...sources, source, kernel, options, device: this.device || undefined });
  });
  readonly kernel = $derived(this.compiled && this.#kernelIn(this.compiled, this.launch.kernel));
  readonly args = $derived(this.#argsFor(this.kernel, this.launch.args));

  replace(launch: object, kernelName?: string): void {
    this.launch = JSON.parse(JSON.stringify(launch));
    this.compiled = this.problem = this.#last = undefined;
    this.#seen = {};
    this.#kernelName = kernelName;
    this.generation += 1;
  }

  /** A mangled name changes with the parameters' types, so it serves only where it tells overloads apart. */
  nameFor({ name, symbol }: Signature, kernels = this.compiled?.kernels ?? []): string {
    return kernels.filter((other) => other.name === name).length > 1 ? symbol : name;
  }

  async compile(): Promise<void> {
    const { request } = this;
    if (!request) return;
    if (request !== this.#submitted) this.#submitted = undefined;
    // One that waited behind another is not worth starting if the text has moved on.
    await this.#last?.outcome.catch(() => undefined);
    if (request !== this.request) return;
    const outcome = await this.#compiled(request).catch((error: Error) => error);
    if (request === this.request && request !== this.#submitted)
      this.problem = outcome instanceof Error ? outcome : undefined;
  }

  /** Gives `send` the launch for the sources as they are now, however lately they changed. A refusal becomes the problem. */
  async run<T>(send: (placed: { launch: Launch; device?: string }) => Promise<T>): Promise<T | undefined> {
    const { request } = this;
    const device = this.device || undefined;
    const launch: Launch = JSON.parse(this.json);
    if (!request) return undefined;
    this.#submitted = request;
    this.problem = undefined;
    try {
      await this.#last?.outcome.catch(() => undefined);
      const compiled = await this.#compiled(request);
      const kernel = this.#kernelIn(compiled, launch.kernel);
      const name = kernel && launch.kernel ? this.nameFor(kernel, compiled.kernels) : launch.kernel;
      return await send({ launch: { ...launch, kernel: name, args: this.#argsFor(kernel, launch.args) }, device });
    } catch (error) {
      this.problem = error as Error;
      return undefined;
    }
  }

  #compiled(request: string): Promise<Kernels> {
    if (this.#last?.request === request) return this.#last.outcome;
    const { generation } = this;
    const outcome = answer(api.POST('/compile', { body: JSON.parse(request) })).then((compiled) => {
      if (generation === this.generation) this.#learn(compiled);
      return compiled;
    });
    this.#last = { request, outcome };
    // The daemon may only have been away.
    outcome.catch(() => this.#last?.outcome === outcome && (this.#last = undefined));
    return outcome;
  }

  #learn(compiled: Kernels): void {
    this.compiled = compiled;
    this.#seen = compiled.kernels.reduce((seen, { parameters }) => noting(seen, parameters), this.#seen);
    this.#kernelName = this.kernel?.name ?? this.#kernelName;
  }

  #kernelIn({ kernels, chosen }: Kernels, wanted: string | undefined): Signature | undefined {
    const only = (isWanted: (kernel: Signature) => boolean): Signature | undefined =>
      kernels.filter(isWanted).length === 1 ? kernels.find(isWanted) : undefined;
    return (
      only(({ name, symbol }) => wanted === symbol || wanted === name) ??
      only(({ symbol }) => symbol === chosen) ??
      only(({ name }) => Boolean(wanted?.startsWith('_Z')) && name === this.#kernelName)
    );
  }

  #argsFor(kernel: Signature | undefined, args: unknown = {}): unknown {
    return kernel && isTable(args) ? fitTable(args, kernel.parameters, this.#seen) : args;
  }
}
