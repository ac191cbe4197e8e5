// Changes to a session's source that have not been run. They outlive the session's page, so a link or Back loses
// nothing, and the browser asks before it drops them.

import type { SessionApi } from '../../api/session';

export class Edit {
  isOpen = $state(false);
  /** The texts that differ from the session's, by file. */
  files = $state<Record<string, string>>({});
  /** Why the last run was refused. */
  problem = $state.raw<Error>();
  isRunning = $state(false);

  get isChanged(): boolean {
    return Object.keys(this.files).length > 0;
  }

  set(file: string, text: string, original: string): void {
    if (text === original) Reflect.deleteProperty(this.files, file);
    else this.files[file] = text;
  }

  close(): void {
    [this.isOpen, this.files, this.problem] = [false, {}, undefined];
  }

  /** The fork's id, unless it was refused. */
  async run(api: SessionApi): Promise<number | undefined> {
    if (!this.isOpen || this.isRunning) return undefined;
    [this.isRunning, this.problem] = [true, undefined];
    const fork = await api.fork({ files: this.files }).catch((error: Error) => void (this.problem = error));
    this.isRunning = false;
    if (fork) this.close();
    return fork?.id;
  }
}

const edits: Record<number, Edit> = {};

export function editOf(session: number): Edit {
  return (edits[session] ??= new Edit());
}

addEventListener('beforeunload', (event) => {
  if (Object.values(edits).some((edit) => edit.isChanged)) event.preventDefault();
});
