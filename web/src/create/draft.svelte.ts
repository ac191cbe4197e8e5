// A session that is being filled in: its files and its launch.

import { answer, api } from '../api/client';
import type { Example, FileContent } from '../api/types';
import { listed } from '../lib/words';
import {
  contentOf,
  inProject,
  isCode,
  isKernelSource,
  launchAmong,
  readFile,
  type DraftFile,
  type Picked,
} from './files';
import { LaunchDraft } from './launch.svelte';

const CUDA_SHAPE = { grid: [4], block: [64] };
const OPENCL_SHAPE = { global: [256] };
const SHAPE_KEYS = ['grid', 'block', 'shared_bytes', 'global', 'local', 'offset'];

export const BLANK = { files: { 'kernel.cu': '' }, launch: { source: 'kernel.cu', ...CUDA_SHAPE } };

function mapped<From, To>(table: Record<string, From>, convert: (value: From) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(table).map(([name, value]) => [name, convert(value)]));
}

class Draft {
  files = $state.raw<Record<string, DraftFile>>({});
  /** The file in the editor. */
  shown = $state('');
  readonly form = new LaunchDraft(() => (this.isBlank ? undefined : { files: this.#sources() }));
  /** Its files and launch as they were when nothing in them was the person's own work. */
  #pristine = { files: this.files, launch: '' };

  constructor() {
    this.useExample(BLANK);
  }

  get source(): string {
    return this.form.launch.source ?? '';
  }

  get isBlank(): boolean {
    const main = this.files[this.source];
    return !main?.base64 && !main?.text?.trim();
  }

  /** Whether it holds work that would be lost with it. */
  get isChanged(): boolean {
    return this.files !== this.#pristine.files || this.form.json !== this.#pristine.launch;
  }

  #sources(): Record<string, FileContent> {
    const sources = Object.entries(this.files).filter(([name, { text }]) => text !== undefined || isCode(name));
    return mapped(Object.fromEntries(sources), contentOf);
  }

  useExample({ files, launch }: Pick<Example, 'files' | 'launch'>): void {
    this.files = mapped(files, (text) => ({ text }));
    this.form.replace(launch);
    this.form.device = '';
    this.shown = this.source;
    this.#pristine = { files: this.files, launch: this.form.json };
  }

  write(name: string, text: string): void {
    this.files = { ...this.files, [name]: { text } };
  }

  /** A source in the other language starts with a shape in that language's words. */
  setSource(name: string): void {
    const { form } = this;
    const wasOpenCl = form.isOpenCl;
    this.shown = form.launch.source = name;
    if (form.isOpenCl === wasOpenCl) return;
    const rest = Object.entries(form.launch).filter(([key]) => !SHAPE_KEYS.includes(key));
    form.replace({ ...Object.fromEntries(rest), ...(form.isOpenCl ? OPENCL_SHAPE : CUDA_SHAPE) });
    form.device = '';
  }

  /** With no `old` name, makes an empty file. */
  name(path: string, old?: string): void {
    if (!path) throw new Error('A file needs a name.');
    if (path !== old && Object.hasOwn(this.files, path)) throw new Error(`There is a file \`${path}\` already.`);
    if (old === undefined) this.write(path, '');
    this.files = Object.fromEntries(
      Object.entries(this.files).map(([known, file]) => [known === old ? path : known, file]),
    );
    if (old === this.source) this.setSource(path);
    this.shown = path;
  }

  remove(name: string): void {
    this.files = Object.fromEntries(Object.entries(this.files).filter(([known]) => known !== name));
    if (this.shown === name) this.shown = this.source;
  }

  async add(given: Picked[]): Promise<void> {
    const files = inProject(given);
    const launchFile = launchAmong(
      files,
      given.some(({ path }) => path.includes('/')),
    );
    const others = files.filter((file) => file !== launchFile);
    const added = await Promise.all(others.map(async ({ path, file }) => [path, await readFile(file)] as const));
    const edited = added.map(([path]) => path).filter((path) => this.files[path]?.text && !this.files[path].base64);
    const mayReplace = !edited.length || confirm(`Replace ${listed(edited)}? What was typed here would be lost.`);

    const before = this.source;
    const wasBlank = this.isBlank;
    this.files = {
      ...this.files,
      ...Object.fromEntries(added.filter(([path]) => mayReplace || !edited.includes(path))),
    };
    const sources = added.map(([path]) => path).filter(isKernelSource);
    if (sources[0] && !sources.includes(before)) this.setSource(sources[0]);
    try {
      if (launchFile) await this.#readLaunch(launchFile);
    } finally {
      if (wasBlank && before !== this.source && !this.files[before]?.base64) this.remove(before);
    }
  }

  async #readLaunch({ path, file }: Picked): Promise<void> {
    const body = { name: path, content: contentOf(await readFile(file)) };
    const { launch } = await answer(api.POST('/read-launch', { body }));
    this.form.replace({ source: this.source, ...launch });
    if (!this.files[this.source]) this.write(this.source, '');
    this.shown = this.source;
  }

  /** The new session's id, unless it was refused. */
  async submit(): Promise<number | undefined> {
    const sent = { files: this.files, launch: this.form.json };
    const files = mapped(sent.files, contentOf);
    const session = await this.form.run((placed) => answer(api.POST('/sessions', { body: { files, ...placed } })));
    if (session) this.#pristine = sent;
    return session?.id;
  }
}

/** It outlives its page, so a link or Back loses nothing, and the next session can start from the last. */
export const draft = new Draft();

addEventListener('beforeunload', (event) => draft.isChanged && event.preventDefault());
