// Changes to a session's source and launch that have not been run. They outlive the session's page, so a link or Back
// loses nothing, and the browser asks before it drops them.

import { sessionApi } from '../../api/session';
import type { FileContent, SessionInfo } from '../../api/types';
import { LaunchDraft } from '../../create/launch.svelte';

export class Edit {
  isOpen = $state(false);
  /** The texts that differ from the session's, by file. */
  files = $state<Record<string, string>>({});
  /** Files for buffers to be read from, beside the session's own. */
  dataFiles = $state.raw<Record<string, FileContent>>({});
  /** A captured launch has none, until someone writes one in its place. */
  launch = $state.raw<LaunchDraft>();
  isRunning = $state(false);
  #refusal = $state.raw<Error>();
  /** The session's own texts of the files that have been typed in, and its own launch. */
  readonly #originals: Record<string, string> = {};
  #originalLaunch = $state<string>();

  constructor(private readonly session: number) {}

  get isChanged(): boolean {
    return Object.keys({ ...this.files, ...this.dataFiles }).length > 0 || this.launch?.json !== this.#originalLaunch;
  }

  /** Why the last run or compile was refused. */
  get problem(): Error | undefined {
    return this.launch ? this.launch.problem : this.#refusal;
  }

  open(info: SessionInfo): void {
    if (!this.isOpen && info.launch) {
      this.writeLaunch(info, info.launch);
      this.#originalLaunch = this.launch?.json;
    }
    this.isOpen = true;
  }

  writeLaunch({ device_id, kernel }: Pick<SessionInfo, 'device_id' | 'kernel'>, launch: object): void {
    this.launch = new LaunchDraft(() => ({ session: this.session, files: this.files }));
    this.launch.replace(launch, kernel);
    this.launch.device = device_id;
    void this.launch.compile();
  }

  set(file: string, text: string, original: string): void {
    this.#originals[file] = original;
    if (text === original) Reflect.deleteProperty(this.files, file);
    else this.files[file] = text;
  }

  close(): void {
    this.isOpen = false;
    this.files = {};
    this.dataFiles = {};
    this.launch = this.#originalLaunch = this.#refusal = undefined;
  }

  /** The fork's id, unless it was refused. */
  async run(): Promise<number | undefined> {
    if (this.isRunning) return undefined;
    const { launch, dataFiles } = this;
    const files = { ...this.files };
    const sentLaunch = launch?.json;
    const fork = (rest: object): Promise<{ id: number }> =>
      sessionApi(this.session).fork({ files: { ...files, ...dataFiles }, ...rest });
    this.isRunning = true;
    this.#refusal = undefined;
    const made = await (launch ? launch.run(fork) : fork({}).catch((error: Error) => void (this.#refusal = error)));
    this.isRunning = false;
    if (!made) return undefined;
    this.#carryOn(editOf(made.id), files, sentLaunch);
    this.close();
    return made.id;
  }

  /** What was typed while the fork was being made goes on as an edit of that fork. */
  #carryOn(next: Edit, sentFiles: Record<string, string>, sentLaunch: string | undefined): void {
    if (!this.isOpen) return;
    for (const [file, original] of Object.entries(this.#originals)) {
      next.set(file, this.files[file] ?? original, sentFiles[file] ?? original);
    }
    const { launch } = this;
    if (launch) {
      next.writeLaunch({ device_id: launch.device, kernel: launch.kernel?.name ?? '' }, JSON.parse(launch.json));
      next.#originalLaunch = sentLaunch;
    }
    if (!next.isChanged) return next.close();
    next.dataFiles = this.dataFiles;
    next.isOpen = true;
  }
}

const edits: Record<number, Edit> = {};

export function editOf(session: number): Edit {
  return (edits[session] ??= new Edit(session));
}

addEventListener('beforeunload', (event) => {
  if (Object.values(edits).some((edit) => edit.isChanged)) event.preventDefault();
});
