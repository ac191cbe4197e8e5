// A session that is being filled in: its files, its launch, and what the compiler last said of them.

import { parse } from 'smol-toml';
import { answer, api } from '../api/client';
import type { Example, Kernels } from '../api/types';

export interface Launch {
  source?: string;
  kernel?: string;
  options?: string[];
  args: Record<string, unknown>;
  [key: string]: unknown;
}

const SOURCE = /\.(cu|cl)$/i;

/** What JSON cannot hold exactly goes as a string, which launches accept. */
function exact(_: string, value: unknown): unknown {
  if (typeof value === 'bigint') return String(value);
  return typeof value === 'number' && !Number.isFinite(value)
    ? String(value).replace('Infinity', 'inf').toLowerCase()
    : value;
}

function base64Of(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^[^,]*,/, ''));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

export const BLANK = { files: { 'kernel.cu': '' }, launch: { source: 'kernel.cu' } };

class Draft {
  texts = $state<Record<string, string>>({ ...BLANK.files });
  arrays = $state.raw<Record<string, { base64: string }>>({});
  launch = $state<Launch>({ ...BLANK.launch, args: {} });
  /** The file in the editor. */
  shown = $state(BLANK.launch.source);
  device = $state('');
  compiled = $state.raw<Kernels>();
  problem = $state.raw<Error>();
  /** Counts the times that the whole launch was replaced, so that its form starts afresh. */
  generation = $state(0);
  /** Its files and launch as they were when nothing in them was the person's own work. */
  #pristine = this.#contents();
  #isCompiling = false;
  /** What the last run was asked to compile. Its refusal says more than a compile of the same text can. */
  #submitted?: string;

  readonly isOpenCl = $derived(/\.cl$/i.test(this.launch.source ?? ''));
  readonly isBlank = $derived(!this.texts[this.launch.source ?? '']?.trim());
  readonly request = $derived(
    JSON.stringify({
      files: this.texts,
      source: this.launch.source,
      options: this.launch.options,
      device: this.device || undefined,
    }),
  );
  readonly kernel = $derived.by(() => {
    const [kernels, wanted] = [this.compiled?.kernels ?? [], this.launch.kernel?.replaceAll(' ', '')];
    return (
      kernels.find(({ name, symbol }) => wanted === symbol || wanted === name.replaceAll(' ', '')) ??
      (wanted && kernels.length > 1 ? undefined : kernels[0])
    );
  });

  /** Whether it holds work that would be lost with it. */
  get isChanged(): boolean {
    return this.#contents() !== this.#pristine;
  }

  #contents(): string {
    return JSON.stringify([this.texts, Object.keys(this.arrays), this.launch]);
  }

  #replaceLaunch(launch: object): void {
    this.launch = {
      args: {},
      source: this.launch.source,
      ...JSON.parse(JSON.stringify(launch, exact)),
      expect: undefined,
    };
    if (typeof this.launch.options === 'string') this.launch.options = [this.launch.options];
    this.generation += 1;
  }

  useExample({ files, launch }: Pick<Example, 'files' | 'launch'>): void {
    [this.texts, this.arrays, this.compiled, this.problem, this.device] = [{ ...files }, {}, undefined, undefined, ''];
    this.#replaceLaunch(launch);
    this.shown = this.launch.source ?? this.shown;
    this.#pristine = this.#contents();
  }

  /** Renames a lone source, to say which language it is in. */
  setLanguage(extension: string): void {
    const old = this.launch.source ?? '';
    const name = old.replace(SOURCE, `.${extension}`);
    this.texts = Object.fromEntries(Object.entries(this.texts).map(([own, text]) => [own === old ? name : own, text]));
    [this.shown, this.launch.source, this.device] = [name, name, ''];
  }

  remove(name: string): void {
    this.arrays = Object.fromEntries(Object.entries(this.arrays).filter(([own]) => own !== name));
    Reflect.deleteProperty(this.texts, name);
    if (this.shown === name) this.shown = this.launch.source ?? '';
  }

  async add(files: File[]): Promise<void> {
    const isLaunch = ({ name }: File): boolean => /\.(toml|json)$/i.test(name);
    for (const file of files.filter((own) => !isLaunch(own))) {
      if (/\.npy$/i.test(file.name)) {
        this.arrays = { ...this.arrays, [file.name]: { base64: await base64Of(file) } };
        continue;
      }
      const text = await file.text();
      if (SOURCE.test(file.name)) {
        if (this.isBlank) Reflect.deleteProperty(this.texts, this.launch.source ?? '');
        this.shown = this.launch.source = file.name;
      }
      this.texts[file.name] = text;
    }
    for (const file of files.filter(isLaunch)) {
      const text = await file.text();
      this.#replaceLaunch(
        /\.json$/i.test(file.name) ? JSON.parse(text) : parse(text, { integersAsBigInt: 'asNeeded' }),
      );
      this.texts[this.launch.source ?? this.shown] ??= '';
    }
  }

  /** One compile at a time, and an answer counts only if nothing has changed since it was asked for. */
  async compile(): Promise<void> {
    if (this.#isCompiling || this.isBlank) return;
    const asked = this.request;
    if (asked !== this.#submitted) this.#submitted = undefined;
    this.#isCompiling = true;
    const outcome = await answer(api.POST('/compile', { body: JSON.parse(asked) })).catch((error: Error) => error);
    this.#isCompiling = false;
    if (asked !== this.request) return this.compile();
    if (!(outcome instanceof Error)) this.compiled = outcome;
    if (asked !== this.#submitted) this.problem = outcome instanceof Error ? outcome : undefined;
  }

  /** The new session's id. */
  async submit(): Promise<number> {
    const { kernel, launch, isOpenCl } = this;
    this.#submitted = this.request;
    const [shape, otherShape] = isOpenCl
      ? [{ global: [256], local: [64] }, ['grid', 'block', 'shared_bytes']]
      : [{ grid: [4], block: [64] }, ['global', 'local', 'offset']];
    const args = kernel
      ? Object.fromEntries(kernel.parameters.map(({ name, example }) => [name, launch.args[name] ?? example]))
      : launch.args;
    const own = Object.entries(launch).filter(([key, value]) => !otherShape.includes(key) && value !== undefined);
    const body = {
      files: { ...this.texts, ...this.arrays },
      launch: { ...shape, ...Object.fromEntries(own), kernel: kernel?.symbol ?? launch.kernel, args },
      device: this.device || undefined,
    };
    const { id } = await answer(api.POST('/sessions', { body }));
    this.#pristine = this.#contents();
    return id;
  }
}

/** It outlives its page, so a link or Back loses nothing, and the next session can start from the last. */
export const draft = new Draft();

addEventListener('beforeunload', (event) => draft.isChanged && event.preventDefault());
